#include "analysis/compiler/flat/flat.h"

#include "analysis/compiler/flat/flat_internal.h"
#include "base/sort.h"
#include "symbol/symbols.h"

enum {
	/* With more symbols than this, the copies would distort what a compiler takes for hot. */
	FOLDED_LIMIT = 16
};

struct function_that_ran {
	const struct source_scope *scope;
	const struct source_unit *unit;
	uint64_t bytes;
};

/* Adds up what ran, and notes the functions that it is in. */
static void survey(struct placer *placer, uint64_t start, uint64_t end, uint64_t count,
		   struct table *functions)
{
	struct source_profile *profile = placer->profile;

	for (uint64_t at = start, next; at < end; at = next) {
		struct source_point point;
		bool found = placer_find(placer, at, &point) && point.row;
		const struct source_scope *scopes = found ? point.unit->scopes.items : NULL;
		struct function_that_ran *function;
		uint64_t bytes;

		next = MIN(found ? point.row[1].address : (at | 3) + 1, end);
		if (next <= at)
			break;
		if (!found && placer_is_stub(placer, at))
			continue;
		bytes = saturated_product(count, next - at);
		profile->code_bytes = saturated_sum(profile->code_bytes, bytes);
		if (!found)
			continue;
		function = table_add(
			functions,
			&(struct function_that_ran){ &scopes[scopes[point.row->scope - 1].root],
						     point.unit, 0 },
			&profile->failed);
		if (function)
			function->bytes = saturated_sum(function->bytes, bytes);
		profile->placed_bytes = saturated_sum(profile->placed_bytes, bytes);
	}
}

static unsigned main_gcc_version(const struct table *functions)
{
	uint64_t bytes[64] = { 0 };
	unsigned best = 0;

	table_each(const struct function_that_ran, function, functions) {
		unsigned version = MIN(function->unit->gcc_version, (unsigned)COUNT_OF(bytes) - 1);

		bytes[version] = saturated_sum(bytes[version], function->bytes);
		best = bytes[version] > bytes[best] ? version : best;
	}
	return best;
}

static void add_code(struct placer *placer, const struct binary_counts *counts,
		     struct table *functions)
{
	struct source_profile *profile = placer->profile;
	struct counted_code code = { placer->image, .counts = counts };
	struct block_graph graph = { 0 };

	profile->failed |= !coverage_by_address(&code.executions, placer->image, counts->ranges,
						counts->range_count);
	profile->overflowed |= code.executions.overflowed;
	array_each(span, &code.executions.spans)
		survey(placer, span->start, span->end, span->count, functions);
	profile->gcc_version = main_gcc_version(functions);
	table_each(const struct function_that_ran, function, functions)
		profile_names_meet(&placer->names, function->unit, function->scope);
	/* All of each, since a compiler takes a count of 0 for cold code, and a missing one for
	 * unknown. */
	for (size_t i = 0; !profile->failed && i < functions->count; i++) {
		const struct function_that_ran *function = table_at(functions, i);

		profile->failed |= !block_graph_build(
			&graph, &code, &function->unit->ranges.items[function->scope->first_range],
			function->scope->range_count);
		if (!profile->failed)
			line_counts_add(placer, function->unit, &graph);
	}
	block_graph_free(&graph);
	array_free(&code.executions.spans);
}

static void add_branch(struct placer *placer, const struct branch_count *branch)
{
	struct placed_call call =
		placer_place_branch(placer, branch->from, branch->to, (unsigned)branch->kind);
	struct source_profile *profile = placer->profile;
	uint64_t count = count_rounded(branch->count), *entries;
	uint32_t callee = call.kind == ENTRY_FUNCTION || call.kind == ENTRY_PART
				  ? source_profile_child(profile, 0, 0, call.callee)
				  : 0;

	if (callee) {
		entries = call.kind == ENTRY_PART ? &source_node(profile, callee)->part_entries
						  : &source_node(profile, callee)->entries;
		*entries = saturated_sum(*entries, count);
	}
	/* GCC has a use only for the targets of indirect calls. */
	if (call.caller.node &&
	    (placer->dialect != DIALECT_GCC || !kind_is_direct((unsigned)branch->kind)))
		source_profile_add_target(profile, call.caller.node, call.caller.location,
					  call.callee, count);
}

/* A branch list has no targets of indirect calls, but shows the ranges that they have entered. */
static void add_unlisted_calls(struct placer *placer, const struct binary_counts *counts)
{
	const struct range_count *range = counts->ranges, *end = range + counts->range_count;
	size_t entry = 0;

	while (range < end) {
		struct branch_count call = { .to = range->start, .kind = BRANCH_INDIRECT_CALL };

		for (; range < end && range->start == call.to; range++)
			call.count +=
				range->from_outside && !range->after_return ? range->count : 0;
		for (; entry < counts->entry_count && counts->entries[entry].to <= call.to; entry++)
			if (counts->entries[entry].to == call.to)
				call.count -= MIN(call.count, counts->entries[entry].branch->count);
		if (call.count >= COUNT_ONE)
			add_branch(placer, &call);
	}
}

static void add_branches(struct placer *placer, const struct binary_counts *counts)
{
	struct inward_branches branches = { 0 };

	placer->profile->failed |= !stubs_bypass(&placer->stubs, counts, &branches);
	array_each(branch, &branches)
		add_branch(placer, branch);
	array_free(&branches);
	add_unlisted_calls(placer, counts);
}

/* A node's total includes what is inlined into it. */
static void add_up_totals(struct source_profile *profile)
{
	for (uint32_t number = (uint32_t)profile->nodes.count; number; number--) {
		const struct source_node *node = source_node(profile, number);
		struct source_node *parent =
			node->parent ? source_node(profile, node->parent) : NULL;

		if (parent)
			parent->total = saturated_sum(parent->total, node->total);
	}
}

/*
 * Nothing tells which of the functions that were folded into one has run. Each gets the profile,
 * or a compiler would take all but one for cold.
 */
static void copy_to_folded(struct placer *placer, const struct table *functions)
{
	struct source_profile *profile = placer->profile;
	struct table served = SET_OF(uint64_t);
	ARRAY(struct node_copy) copies = { 0 };

	for (size_t i = 0; !profile->failed && i < functions->count; i++) {
		const struct function_that_ran *own = table_at(functions, i);
		const struct function_alias *aliases = NULL;
		const struct function *function = NULL;
		uint64_t offset,
			node = source_profile_child(
				profile, 0, 0,
				profile_name_of_scope(&placer->names, own->unit, own->scope));
		size_t count;

		if (image_offset(placer->image,
				 own->unit->ranges.items[own->scope->first_range].start, &offset))
			function = image_function(placer->image, offset);
		count = function ? function_aliases(placer->image, function, &aliases) : 0;
		for (size_t j = 0; count <= FOLDED_LIMIT && j < count; j++) {
			uint64_t name = profile_name_of_symbol(&placer->names, own->unit,
							       aliases[j].symbol);

			if (aliases[j].symbol != function->symbol && !table_find(&served, &name) &&
			    !table_find(&profile->nodes,
					&(struct source_node){ .name = (uint32_t)name }))
				profile->failed |=
					!table_intern(&served, &name) ||
					!array_push(&copies, (struct node_copy){ node, name });
		}
	}
	sort_records(copies.items, copies.count, 2, 2);
	source_profile_copy_nodes(profile, copies.items, copies.count);
	table_free(&served);
	array_free(&copies);
}

void flat_add_lines(struct placer *placer, const struct binary_counts *counts)
{
	struct table functions = TABLE_OF(struct function_that_ran, bytes);

	add_code(placer, counts, &functions);
	table_free(&functions);
}

void source_profile_from_counts(struct source_profile *profile, struct image *image,
				enum source_dialect dialect, const struct binary_counts *counts,
				size_t threads)
{
	struct table functions = TABLE_OF(struct function_that_ran, bytes);
	struct placer placer = { .dialect = dialect };

	if (placer_init(&placer, profile, image, counts, threads)) {
		add_code(&placer, counts, &functions);
		add_branches(&placer, counts);
		add_up_totals(profile);
		copy_to_folded(&placer, &functions);
		if (dialect == DIALECT_GCC && !profile->failed)
			fit_to_gcc(profile, profile->gcc_version);
		source_profile_merge_calls(profile);
	}
	placer_free(&placer);
	table_free(&functions);
}
