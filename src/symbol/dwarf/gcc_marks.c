/*
 * GCC marks where each statement or inlined call begins with a row of the line table, also where
 * its code has moved or gone. Such a row does not say which inlined call it is in.
 */
#include "symbol/dwarf/dwarf_internal.h"

#include "base/sort.h"

struct scope_choice {
	const struct source_unit *unit;
	const struct line_row *mark;
	uint32_t best; /* an index plus 1, or 0 */
};

/* NULL if the address has fewer rows. */
static const struct line_row *row_in_view(const struct line_table *lines, uint64_t address,
					  uint64_t view)
{
	size_t at = array_search(row, &lines->rows, row->address < address);

	/* The code before may end here. */
	while (at < lines->rows.count && !lines->rows.items[at].line)
		at++;
	return view < lines->rows.count - at && lines->rows.items[at + view].address == address
		       ? &lines->rows.items[at + view]
		       : NULL;
}

static void declare_at(struct source_scope *scope, const struct line_row *row)
{
	if (row) {
		scope->file = row->file;
		scope->line = row->line;
	}
}

/* GCC gives no line to what it takes for its own work: closures, and the bodies of coroutines. */
void marks_find_declarations(struct scope_marks *marks, struct source_unit *unit,
			     const struct line_table *lines)
{
	array_sort_by_key(&marks->entries, scope);
	array_each(entry, &marks->entries) {
		struct source_scope *scope = &unit->scopes.items[entry->scope - 1];

		if (!scope->line)
			declare_at(scope, row_in_view(lines, entry->address, entry->view));
	}
	array_each(scope, &unit->scopes)
		if (!scope->line && !scope->caller)
			declare_at(scope,
				   row_in_view(lines, unit->ranges.items[scope->first_range].start,
					       0));
}

/* The body of a coroutine begins with its last line, but counts from its first. */
void declare_coroutine_bodies(struct source_unit *unit)
{
	struct source_scope *scopes = unit->scopes.items;

	array_each(row, &unit->rows) {
		struct source_scope *scope = row->scope ? &scopes[row->scope - 1] : NULL;

		if (scope && row->line && row->line < scope->line && row->file == scope->file &&
		    scope_is_gcc_coroutine(scope))
			scope->line = row->line;
	}
}

/* Without marks, GCC calls every row with a new line a statement. */
static bool has_marks(const struct line_table *lines)
{
	for (size_t i = 1; i < lines->rows.count; i++) {
		const struct line_row *row = &lines->rows.items[i];

		if (row->file && !row->is_statement && row->line != row[-1].line)
			return true;
	}
	return false;
}

/* A line belongs to the last function that is declared before it. Of equals, the first stays. */
static void consider(struct scope_choice *choice, uint32_t number)
{
	const struct source_scope *scopes = choice->unit->scopes.items;

	for (; number; number = scopes[number - 1].caller) {
		const struct source_scope *scope = &scopes[number - 1];

		if (scope->file == choice->mark->file && scope->line <= choice->mark->line &&
		    (!choice->best || scope->line > scopes[choice->best - 1].line))
			choice->best = number;
	}
}

/* The scope of a mark at an address that `row` holds, or 0. */
static uint32_t scope_of_mark(const struct scope_marks *marks, const struct source_unit *unit,
			      const struct source_row *row, const struct line_row *mark,
			      uint64_t view)
{
	struct scope_choice choice = { unit, mark, 0 };
	size_t entered =
		array_search(entry, &marks->entries,
			     entry->address < mark->address ||
				     (entry->address == mark->address && entry->view <= view));
	const struct entry_mark *entry = entered ? &marks->entries.items[entered - 1] : NULL;

	if (entry && entry->address == mark->address && entry->view == view)
		return (uint32_t)entry->scope;
	if (entry && entry->address == mark->address)
		consider(&choice, (uint32_t)entry->scope);
	for (size_t i = array_search(span, &marks->empty, span->start < mark->address);
	     i < marks->empty.count && marks->empty.items[i].start == mark->address; i++)
		consider(&choice, marks->empty.items[i].value);
	consider(&choice, row->scope);
	if (row > unit->rows.items && row->address == mark->address)
		consider(&choice, row[-1].scope);
	return choice.best;
}

bool marks_find_statements(struct scope_marks *marks, struct source_unit *unit,
			   const struct line_table *lines)
{
	const struct source_scope *scopes = unit->scopes.items;
	const struct source_row *row = unit->rows.items;
	uint64_t view = 0;

	if (!unit->rows.count || !has_marks(lines))
		return true;
	spans_index(&marks->empty);
	array_each(mark, &lines->rows) {
		bool follows = mark > lines->rows.items && mark[-1].line &&
			       mark[-1].address == mark->address;
		uint32_t scope = 0;

		view = follows ? view + 1 : 0;
		while (row < array_last(&unit->rows) && row[1].address <= mark->address)
			row++;
		if (mark->is_statement && row->scope)
			scope = scope_of_mark(marks, unit, row, mark, view);
		if (scope && scopes[scope - 1].root == scopes[row->scope - 1].root &&
		    !array_push(&unit->statements,
				(struct source_statement){ mark->address, scope, mark->line,
							   mark->discriminator, mark->column }))
			return false;
	}
	return true;
}
