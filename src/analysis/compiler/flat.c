#include "analysis/compiler/flat.h"

#include "analysis/compiler/address_counts.h"

struct function_that_ran {
	const struct source_scope *scope;
	const struct source_unit *unit;
};

static void find_functions(struct placer *placer, const struct address_counts *coverage,
			   struct table *functions)
{
	struct source_profile *profile = placer->profile;
	struct function_that_ran latest = { 0 };

	for (size_t i = 0; i + 1 < coverage->count; i++) {
		const struct address_counts_step *step = &coverage->items[i];
		uint64_t end = step[1].address;

		profile->code_bytes = saturated_sum(
			profile->code_bytes, saturated_product(step->count, end - step->address));
		for (uint64_t at = step->address, next; step->count && at < end; at = next) {
			struct source_point point;
			bool found = placer_find(placer, at, &point) && point.row;
			const struct source_scope *scopes = found ? point.unit->scopes.items : NULL;

			next = point.row ? point.row[1].address : (at | 3) + 1;
			if (next <= at)
				break;
			if (!found || &scopes[scopes[point.row->scope - 1].root] == latest.scope)
				continue;
			latest = (struct function_that_ran){
				&scopes[scopes[point.row->scope - 1].root], point.unit
			};
			profile->failed |= !table_intern(functions, &latest);
		}
	}
}

static void add_stretch(struct placer *placer, uint64_t start, uint64_t end, uint64_t copy,
			uint64_t count)
{
	struct source_profile *profile = placer->profile;

	for (struct placed_code code; start < end && !profile->failed; start = code.end) {
		uint64_t bytes;
		struct source_node *node;

		code = placer_place_code(placer, start, end);
		if (!code.site.node)
			continue;
		bytes = saturated_product(count, code.end - start);
		node = source_node(profile, code.site.node);
		node->total = saturated_sum(node->total, bytes);
		profile->placed_bytes = saturated_sum(profile->placed_bytes, bytes);
		source_profile_raise(profile, code.site.node, code.site.location, copy,
				     saturated_product(count, code.duplication));
	}
}

/* All of it, since a compiler takes a count of 0 for cold code, and a missing one for unknown. */
static void add_function(struct placer *placer, const struct address_counts *coverage,
			 const struct function_that_ran *function, uint64_t copy)
{
	const struct source_range *range =
		&function->unit->ranges.items[function->scope->first_range];

	for (size_t i = 0; i < function->scope->range_count; i++, range++) {
		size_t next = address_counts_after(coverage, range->start);

		for (uint64_t at = range->start, end; at < range->end; at = end, next++) {
			end = next < coverage->count
				      ? MIN(coverage->items[next].address, range->end)
				      : range->end;
			add_stretch(placer, at, end, copy,
				    next ? coverage->items[next - 1].count : 0);
		}
	}
}

/*
 * Gives a line one count for all its blocks. If they differ much, any count would mislead about
 * some of them, and the compiler does better to infer them all from their neighbours.
 */
static void merge_unread_blocks(struct source_profile *profile)
{
	struct table blocks = profile->lines;
	size_t count;

	profile->lines = TABLE_OF(struct source_line, count);
	for (size_t i = 0; i < blocks.count; i++) {
		const struct source_line *block = table_at(&blocks, i);
		location_t location = block->location & UNREAD_BLOCK
					      ? location_of(location_line(block->location), 0)
					      : block->location;
		struct source_line *line =
			source_profile_line(profile, (uint32_t)block->node, location);

		/* Here `copy` counts the blocks, and `copy_count` is of the coldest. */
		if (line) {
			line->copy_count =
				line->copy++ ? MIN(line->copy_count, block->count) : block->count;
			line->count = MAX(line->count, block->count);
		}
	}
	table_free(&blocks);
	/* The table is filled again in place: an entry only ever moves down. */
	count = profile->lines.count;
	table_clear(&profile->lines);
	for (size_t i = 0; i < count; i++) {
		struct source_line line = *(struct source_line *)table_at(&profile->lines, i);

		if (line.count <= 2 * line.copy_count)
			source_profile_raise(profile, (uint32_t)line.node, line.location, 0,
					     line.count);
	}
}

static void add_code(struct placer *placer, const struct binary_counts *counts)
{
	struct table functions = SET_OF(struct function_that_ran);
	struct source_profile *profile = placer->profile;
	struct address_counts coverage = { 0 };

	profile->failed |= !address_counts_add_counts(&coverage, placer->image, counts);
	if (!profile->failed) {
		profile->overflowed |= !address_counts_sum(&coverage);
		find_functions(placer, &coverage, &functions);
	}
	/* Clones share their original's calls. llvm-profgen takes only the hottest. */
	for (size_t i = 0; i < functions.count; i++)
		add_function(placer, &coverage, table_at(&functions, i),
			     placer->dialect == DIALECT_GCC ? i : 0);
	table_free(&functions);
	array_free(&coverage);
}

static void add_branch(struct placer *placer, const struct branch_count *branch)
{
	struct placed_call call =
		placer_place_branch(placer, branch->from, branch->to, (unsigned)branch->kind);
	struct source_profile *profile = placer->profile;
	uint32_t callee =
		call.kind == ENTRY_NONE ? 0 : source_profile_child(profile, 0, 0, call.callee);
	uint64_t count = count_rounded(branch->count), *entries;

	if (!callee)
		return;
	entries = call.kind == ENTRY_PART ? &source_node(profile, callee)->part_entries
					  : &source_node(profile, callee)->entries;
	*entries = saturated_sum(*entries, count);
	/* GCC has a use only for the targets of indirect calls. */
	if (call.caller.node &&
	    (placer->dialect != DIALECT_GCC || !kind_is_direct((unsigned)branch->kind)))
		source_profile_add_target(profile, call.caller.node, call.caller.location,
					  call.callee, count);
}

static void add_branches(struct placer *placer, const struct binary_counts *counts)
{
	for (size_t i = 0; i < counts->branch_count; i++)
		if (place_image(counts->branches[i].to) == image_id(placer->image))
			add_branch(placer, &counts->branches[i]);
	for (size_t i = 0; i < counts->entry_count; i++)
		add_branch(placer, counts->entries[i].branch);
}

void source_profile_from_counts(struct source_profile *profile, struct image *image,
				enum source_dialect dialect, const struct binary_counts *counts,
				size_t threads)
{
	struct placer placer = { .dialect = dialect };

	if (placer_init(&placer, profile, image, counts, threads)) {
		add_code(&placer, counts);
		if (dialect == DIALECT_GCC)
			merge_unread_blocks(profile);
		add_branches(&placer, counts);
		source_profile_merge_calls(profile);
	}
	placer_free(&placer);
	for (uint32_t number = (uint32_t)profile->nodes.count; number; number--) {
		const struct source_node *node = source_node(profile, number);
		struct source_node *parent =
			node->parent ? source_node(profile, node->parent) : NULL;

		if (parent)
			parent->total = saturated_sum(parent->total, node->total);
	}
}
