/*
 * In one copy of a function, a line ran as often as its busiest instruction; the copies add up.
 * Where GCC marks the start of each statement, the marks are asked instead, since an optimiser
 * moves instructions to where their statement did not run. Braces are treated as gcov treats them.
 */
#include "analysis/source_coverage.h"

#include "base/sort.h"
#include "base/text.h"
#include "code/blocks.h"
#include "isa/a64_stack.h"
#include "symbol/clones.h"
#include "symbol/dwarf/debug_info.h"
#include "symbol/symbols.h"

#include <unistd.h>

enum {
	MAKES_FRAME = 1 << 16, /* beside the bits of branches */
	READ_AHEAD_STEP = 256  /* bytes of code. A smaller unit is read when the walk gets there */
};

/* What tells of a line in one copy. The first kind that it has decides. */
enum witness_kind {
	WITNESS_STATEMENT,
	WITNESS_BRANCH,
	WITNESS_BRACE, /* the line opens or closes a function, and is left out */
	WITNESS_CODE,
	WITNESS_CALL, /* of a function that is declared, or inlined, there */
};

struct line_witness {
	uint64_t file, line;
	const struct source_scope *copy;
	uint64_t witness;
	uint64_t column; /* of a statement: marks in one column are copies of it */
	uint64_t count;
};

/* A function's own code, or an inlined call of it. */
struct function_copy {
	const struct source_scope *scope;
	const struct source_unit *unit;
	uint64_t entries; /* the count of its first instruction that ran */
	uint64_t loops;	  /* jumps back to its start, which are no calls */
};

struct spelt_file {
	const char *spelling;
	uint32_t index; /* plus 1 */
};

struct code_walk {
	struct source_coverage *covered;
	struct image *image;
	struct images *images;
	const struct counts *counts;
	const struct coverage *spans;
	struct table files, copies;
	ARRAY(struct line_witness) sightings;

	/* Of the row at hand. */
	const struct source_unit *unit;
	const struct source_row *row;
	place_t start, end;
};

/* So that each file has one name, and none leads genhtml out of its folder. */
static void add_plain_path(struct text *path, const char *spelling)
{
	size_t root = *spelling == '/';

	text_add_bytes(path, "/", root);
	for (const char *at = spelling, *end; *at; at = end + (*end == '/')) {
		end = strchrnul(at, '/');
		if (end - at == 2 && !memcmp(at, "..", 2)) {
			while (path->count > root && path->items[--path->count] != '/')
				;
		} else if (end - at > 1 || (end > at && *at != '.')) {
			text_add(path, path->count > root ? "/" : "");
			text_add_bytes(path, at, (size_t)(end - at));
		}
	}
}

static bool leaves_its_folder(const char *path)
{
	int depth = 0;

	for (const char *at = path, *end; *at && *path != '/' && depth >= 0;
	     at = end + (*end == '/')) {
		end = strchrnul(at, '/');
		depth += strncmp(at, "../", 3) == 0 ? -1 : end > at && strncmp(at, "./", 2) != 0;
	}
	return depth < 0;
}

static uint32_t file_of(struct code_walk *walk, const struct source_unit *unit, uint32_t number)
{
	const char *spelling = names_at(&unit->files, number);
	struct spelt_file *known = table_intern(&walk->files, &spelling);
	struct text whole = { 0 }, plain = { 0 };
	char *folder;

	if (known && !known->index) {
		folder = leaves_its_folder(spelling) ? getcwd(NULL, 0) : NULL;
		text_printf(&whole, "%s%s%s", folder ? folder : "", folder ? "/" : "", spelling);
		add_plain_path(&plain, text_string(&whole));
		walk->covered->failed |=
			whole.failed || plain.failed ||
			!names_index(&walk->covered->files, text_string(&plain), &known->index);
		known->index++;
		free(folder);
		text_free(&whole);
		text_free(&plain);
	}
	walk->covered->failed |= !known;
	return known ? known->index - 1 : 0;
}

static void add_sighting(struct code_walk *walk, const struct source_unit *unit,
			 struct line_witness seen)
{
	if (!seen.file || !seen.line || (seen.copy && seen.copy->is_implicit))
		return;
	seen.file = file_of(walk, unit, (uint32_t)seen.file);
	walk->covered->failed |= !array_push(&walk->sightings, seen);
}

static const struct source_scope *scope_at(const struct source_unit *unit, uint32_t number)
{
	return number ? &unit->scopes.items[number - 1] : NULL;
}

/* NULL when memory runs out. */
static struct function_copy *copy_of(struct code_walk *walk, const struct source_scope *scope)
{
	struct function_copy *copy = table_add(&walk->copies, &scope, &walk->covered->failed);

	if (copy)
		copy->unit = walk->unit;
	return copy;
}

static uint64_t entry_of(const struct source_unit *unit, const struct source_scope *root)
{
	return unit->ranges.items[root->first_range].start;
}

/* A function's cold part may lie before its entry, which then has the last word. */
static void enter_scopes(struct code_walk *walk, uint32_t number, uint64_t address, uint64_t count)
{
	const struct source_scope *scope;
	struct function_copy *copy;

	for (; (scope = scope_at(walk->unit, number)) && (copy = copy_of(walk, scope));
	     number = scope->caller)
		if (count &&
		    (!copy->entries || (!scope->caller && address == entry_of(walk->unit, scope))))
			copy->entries = count;
}

static uint64_t times_taken(const struct counts *counts, place_t place)
{
	uint64_t taken = 0;

	for (size_t i = array_search(branch, &counts->branches, branch->from < place);
	     i < counts->branches.count && counts->branches.items[i].from == place; i++)
		taken = saturated_sum(taken, counts->branches.items[i].count);
	return taken;
}

static void add_branch(struct code_walk *walk, place_t place, uint64_t taken)
{
	const struct counted_span *span = coverage_span(walk->spans, place);
	struct source_coverage *covered = walk->covered;

	covered->failed |= !array_push(
		&covered->branches,
		(struct covered_branch){ file_of(walk, walk->unit, walk->row->file),
					 walk->row->line, covered->branches.count,
					 !span ? 0
					       : span->count - (span->end == place + isa_a64.size
									? span->ending
									: 0),
					 taken });
}

/* Notes the row's branches. Returns a bit for each kind of them. */
static unsigned read_branches(struct code_walk *walk, const struct source_scope *scope)
{
	const struct source_scope *root = scope ? &walk->unit->scopes.items[scope->root] : NULL;
	unsigned kinds = 0;

	for (place_t at = walk->start; image_isa(walk->image) == &isa_a64 && at < walk->end;
	     at += isa_a64.size) {
		uint32_t instruction = instruction_at(walk->images, at);
		struct a64_flow flow = a64_classify(instruction);
		uint64_t target = walk->row->address + (at - walk->start) + (uint64_t)flow.offset;
		struct function_copy *copy;

		kinds |= 1U << flow.kind | (a64_makes_frame(instruction) ? MAKES_FRAME : 0U);
		if (flow.kind != BRANCH_CONDITIONAL && flow.kind != BRANCH_JUMP)
			continue;
		if (root && target == entry_of(walk->unit, root) && (copy = copy_of(walk, root)))
			copy->loops = saturated_sum(copy->loops, times_taken(walk->counts, at));
		if (flow.kind == BRANCH_CONDITIONAL && !(scope && scope->is_implicit))
			add_branch(walk, at, times_taken(walk->counts, at));
	}
	return kinds;
}

/* Whether the row is only a prologue or an epilogue, which GCC gives the lines of the braces. */
static bool is_only_brace(const struct code_walk *walk, const struct source_scope *scope,
			  unsigned kinds)
{
	if (!scope || scope->caller || !walk->unit->gcc_version ||
	    kinds & (1U << BRANCH_CALL | 1U << BRANCH_INDIRECT_CALL | 1U << BRANCH_CONDITIONAL))
		return false;
	/* A function that returns nothing has a NOP there, which stands for its return. */
	return (kinds & MAKES_FRAME && walk->row->address == entry_of(walk->unit, scope)) ||
	       (kinds & 1U << BRANCH_RETURN &&
		instruction_at(walk->images, walk->start) != A64_NOP);
}

static void add_statements(struct code_walk *walk)
{
	const struct source_unit *unit = walk->unit;
	uint64_t address = walk->row->address;
	size_t first = array_search(mark, &unit->statements, mark->address < address);
	uint64_t count = coverage_highest(walk->spans, walk->start, walk->start + 1);

	for (size_t i = first;
	     i < unit->statements.count && unit->statements.items[i].address == address; i++) {
		const struct source_statement *mark = &unit->statements.items[i];
		const struct source_scope *scope = scope_at(unit, mark->scope);
		bool opens = i == first && !scope->caller && address == entry_of(unit, scope);

		enter_scopes(walk, mark->scope, address, count);
		if (!opens || mark->line != scope->line)
			add_sighting(
				walk, unit,
				(struct line_witness){ scope->file, mark->line, scope,
						       opens ? WITNESS_BRACE : WITNESS_STATEMENT,
						       mark->column, count });
	}
}

static void add_row(struct code_walk *walk)
{
	const struct source_row *row = walk->row;
	const struct source_scope *scope = scope_at(walk->unit, row->scope);
	uint64_t count = coverage_highest(walk->spans, walk->start, walk->end);
	uint64_t first = coverage_highest(walk->spans, walk->start, walk->start + 1);
	struct line_witness seen = { row->file, row->line, scope, WITNESS_CODE, .count = count };
	unsigned kinds = read_branches(walk, scope);

	enter_scopes(walk, row->scope, row->address, first ? first : count);
	add_statements(walk);
	if (is_only_brace(walk, scope, kinds))
		seen.witness = WITNESS_BRACE;
	else if (kinds & 1U << BRANCH_CONDITIONAL && walk->unit->statements.count)
		seen.witness = WITNESS_BRANCH;
	/* Without optimisation, all other code on a brace's line is a statement or a destructor. */
	if (seen.witness != WITNESS_BRACE || walk->unit->statements.count)
		add_sighting(walk, walk->unit, seen);
}

static void walk_segment(struct code_walk *walk, const struct image_segment *segment,
			 size_t threads)
{
	struct debug_info *source = image_source(walk->image);
	ARRAY(uint64_t) addresses = { 0 };

	for (uint64_t at = 0; at < segment->size && !walk->covered->failed; at += READ_AHEAD_STEP)
		walk->covered->failed = !array_push(&addresses, segment->address + at);
	source_read_ahead(source, addresses.items, addresses.count, threads);
	array_free(&addresses);
	for (uint64_t at = 0, size; at < segment->size && !walk->covered->failed; at += size) {
		const struct source_row *row =
			source_row_at(source, segment->address + at, &walk->unit);

		size = image_isa(walk->image)->shortest_call;
		if (!row || !row->file || !row->line || row->address != segment->address + at)
			continue;
		size = MIN(row[1].address - row->address, segment->size - at);
		walk->row = row;
		walk->start = place_of(image_id(walk->image), segment->offset + at);
		walk->end = walk->start + size;
		/* The padding after a function has its last line. Assembly has no functions. */
		if (row->scope || !walk->unit->scopes.count)
			add_row(walk);
	}
}

static void add_function(struct code_walk *walk, const struct function_copy *copy)
{
	const struct source_scope *scope = copy->scope,
				  *caller = scope_at(copy->unit, scope->caller);
	uint64_t calls = copy->entries > copy->loops ? copy->entries - copy->loops
						     : MIN(copy->entries, 1),
		 offset;
	struct source_coverage *covered = walk->covered;
	const struct function *function = NULL;
	uint32_t name, symbol = UINT32_MAX;

	if (caller)
		add_sighting(walk, copy->unit,
			     (struct line_witness){ scope->call_file, scope->call_line, caller,
						    WITNESS_CALL, .count = calls });
	else if (image_offset(walk->image, entry_of(copy->unit, scope), &offset))
		function = image_function(walk->image, offset);
	/* The call that leads to a split-off part is counted where the rest was inlined. */
	if (function && function->clones & CLONE_PART)
		calls = MIN(calls, 1);
	if (!scope->name || !scope->file || !scope->line || scope->is_implicit)
		return;
	if (!caller)
		add_sighting(walk, copy->unit,
			     (struct line_witness){ scope->file, scope->line, scope, WITNESS_CALL,
						    .count = calls });
	covered->failed |=
		!names_index(&covered->symbols, scope->name, &name) ||
		(function && !function->clones && copy->unit->is_cxx &&
		 strncmp(scope->name, "_Z", 2) != 0 &&
		 !names_index(&covered->symbols, function->symbol, &symbol)) ||
		!array_push(&covered->functions,
			    (struct covered_function){ file_of(walk, copy->unit, scope->file), name,
						       scope->line, calls, symbol + 1 });
}

/* Leaves a line for each copy of a function. */
static void add_lines(struct code_walk *walk)
{
	struct source_coverage *covered = walk->covered;
	const struct line_witness *first = NULL;
	uint64_t count = 0;

	array_sort_by_key(&walk->sightings, count);
	array_each(seen, &walk->sightings) {
		bool is_new =
			!first || memcmp(first, seen, offsetof(struct line_witness, witness)) != 0;

		first = is_new ? seen : first;
		if (seen->witness != first->witness || seen->witness == WITNESS_BRACE)
			continue;
		covered->failed |=
			is_new && !array_push(&covered->lines,
					      (struct covered_line){ seen->file, seen->line, 0 });
		if (covered->failed)
			return;
		count = !is_new && seen->column && seen->column == seen[-1].column
				? saturated_sum(count, seen->count)
				: seen->count;
		array_last(&covered->lines)->count = MAX(array_last(&covered->lines)->count, count);
	}
}

void source_coverage_add(struct source_coverage *covered, struct images *images,
			 struct image *image, const struct counts *counts,
			 const struct coverage *spans, size_t threads)
{
	struct code_walk walk = { covered,
				  image,
				  images,
				  counts,
				  spans,
				  TABLE_OF(struct spelt_file, index),
				  .copies = TABLE_OF(struct function_copy, unit) };
	const struct image_segment *segments;
	size_t count = image_segments(image, &segments);

	source_keep_details(image_source(image));
	for (size_t i = 0; i < count; i++)
		walk_segment(&walk, &segments[i], threads);
	for (size_t i = 0; i < walk.copies.count; i++)
		add_function(&walk, table_at(&walk.copies, i));
	add_lines(&walk);
	table_free(&walk.files);
	table_free(&walk.copies);
	array_free(&walk.sightings);
}

void source_coverage_finish(struct source_coverage *covered)
{
	array_add_up_by_key(&covered->lines, count, sum, line,
			    sum->count = saturated_sum(sum->count, line->count));
	array_add_up_by_key(&covered->functions, calls, sum, copy,
			    (sum->calls = saturated_sum(sum->calls, copy->calls),
			     sum->symbol = MAX(sum->symbol, copy->symbol)));
	array_sort_by_key(&covered->branches, not_taken);
}

void source_coverage_free(struct source_coverage *covered)
{
	names_free(&covered->files);
	names_free(&covered->symbols);
	array_free(&covered->lines);
	array_free(&covered->functions);
	array_free(&covered->branches);
}
