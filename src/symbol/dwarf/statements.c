/*
 * GCC marks where each statement begins with a row of the line table, also where the statement's
 * code has moved or gone. Such a row does not say which inlined call it is in.
 */
#include "symbol/dwarf/dwarf_internal.h"

struct scope_choice {
	const struct source_unit *unit;
	const struct line_row *mark;
	uint32_t best; /* an index plus 1, or 0 */
};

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

bool statements_find(struct source_unit *unit, const struct line_table *lines,
		     const struct spans *empty)
{
	const struct source_row *rows = unit->rows.items;
	size_t row = 0, first_empty = 0;

	if (!unit->rows.count || !has_marks(lines))
		return true;
	array_each(mark, &lines->rows) {
		struct scope_choice choice = { unit, mark, 0 };
		uint32_t around;

		while (row + 1 < unit->rows.count && rows[row + 1].address <= mark->address)
			row++;
		while (first_empty < empty->count &&
		       empty->items[first_empty].start < mark->address)
			first_empty++;
		around = rows[row].scope;
		if (!mark->is_statement || !around)
			continue;
		for (size_t i = first_empty;
		     i < empty->count && empty->items[i].start == mark->address; i++)
			consider(&choice, empty->items[i].value);
		consider(&choice, around);
		if (row && rows[row].address == mark->address)
			consider(&choice, rows[row - 1].scope);
		if (choice.best &&
		    unit->scopes.items[choice.best - 1].root ==
			    unit->scopes.items[around - 1].root &&
		    !array_push(&unit->statements,
				(struct source_statement){ mark->address, choice.best, mark->line,
							   mark->discriminator, mark->column }))
			return false;
	}
	return true;
}
