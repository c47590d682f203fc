/* GCC's reader loses some of a true profile, in other ways in each version. */
#include "analysis/compiler/count_summary.h"
#include "analysis/compiler/flat/flat_internal.h"

static struct source_line *line_at(const struct source_profile *profile, size_t index)
{
	return table_at(&profile->lines, index);
}

/* An inlined call was entered as often as its first line ran. */
static void count_inlined_entries(struct source_profile *profile)
{
	location_t *firsts = calloc(profile->nodes.count + 1, sizeof(*firsts)); /* plus 1 */

	profile->failed |= !firsts;
	for (size_t i = 0; firsts && i < profile->lines.count; i++) {
		const struct source_line *line = line_at(profile, i);
		struct source_node *node = source_node(profile, (uint32_t)line->node);

		if (node->parent && line->count && line->location <= firsts[line->node] - 1) {
			firsts[line->node] = line->location + 1;
			node->entries = line->coldest ? line->coldest : line->count;
		}
	}
	free(firsts);
}

static const struct source_node *function_of(const struct source_profile *profile, uint32_t name)
{
	return table_find(&profile->nodes, &(struct source_node){ .name = name });
}

/*
 * Sums each node's lines with those inlined into it. Returns the least sum that GCC takes for hot.
 */
static uint64_t find_heats(struct source_profile *profile, uint64_t *heats)
{
	for (size_t i = 0; i < profile->lines.count; i++) {
		const struct source_line *line = line_at(profile, i);

		heats[line->node] = saturated_sum(heats[line->node], line->count);
	}
	for (uint32_t number = (uint32_t)profile->nodes.count; number; number--) {
		uint32_t parent = source_node(profile, number)->parent;

		heats[parent] = saturated_sum(heats[parent], heats[number]);
	}
	return source_profile_summary(profile, false).cutoffs[SUMMARY_HOT].least;
}

/*
 * Moves some inlined calls into their function's own profile:
 * - Those of a function's start, which calls a part that holds the rest. With a profile GCC would
 *   inline all of it there, and find no counts for the rest.
 * - The cold ones. GCC 16 would merge them itself, and lose the function's entries on the way, and
 *   every call that is inlined into only one of the two.
 */
static void merge_inlined_calls(struct source_profile *profile, unsigned version)
{
	uint64_t *heats = calloc(profile->nodes.count + 1, sizeof(*heats));
	uint64_t least = heats && version >= GCC_WITH_COPY_NUMBERS ? find_heats(profile, heats) : 0;
	ARRAY(struct node_copy) copies = { 0 };

	profile->failed |= !heats;
	for (uint32_t number = 1; heats && number <= profile->nodes.count; number++) {
		struct source_node *node = source_node(profile, number);
		const struct source_node *function = function_of(profile, node->name);
		struct source_line *call;

		if (!node->parent || !function ||
		    (!function->part_entries && heats[number] >= least))
			continue;
		profile->failed |= !array_push(&copies, (struct node_copy){ number, node->name });
		node->dropped = true;
		call = source_profile_line(profile, node->parent, node->call);
		if (call) {
			call->count = MAX(call->count, node->entries);
			call->coldest = MAX(call->coldest, node->entries);
			call->dropped = false;
			call->is_certain = true;
		}
	}
	source_profile_copy_nodes(profile, copies.items, copies.count);
	array_free(&copies);
	free(heats);
}

struct origin_total {
	uint32_t name, origin;
	uint64_t total;
};

/*
 * All closures are called operator(). Their sum would suit none of them, so each name is left to
 * the function that ran most. `hottest` is by name.
 */
static void find_hottest_origins(struct source_profile *profile, struct origin_total *hottest)
{
	struct table totals = TABLE_OF(struct origin_total, total);

	for (uint32_t number = 1; !profile->failed && number <= profile->nodes.count; number++) {
		const struct source_node *node = source_node(profile, number);
		struct origin_total *own =
			table_add(&totals, &(struct origin_total){ node->name, node->origin, 0 },
				  &profile->failed);

		if (!own)
			break;
		own->total = saturated_sum(own->total, node->total);
		if (own->total > hottest[node->name].total)
			hottest[node->name] = *own;
	}
	table_free(&totals);
}

/*
 * Before version 16, GCC reads the counts of an inlined call only if it inlines that call early.
 * Otherwise it looks for a profile of the function on its own.
 */
static void copy_inlined_calls(struct source_profile *profile)
{
	bool *has_calls = calloc(profile->nodes.count + 1, sizeof(*has_calls));
	struct origin_total *hottest = calloc(profile->files.count + 1, sizeof(*hottest));
	ARRAY(struct node_copy) copies = { 0 };

	profile->failed |= !has_calls || !hottest;
	find_hottest_origins(profile, hottest);
	for (uint32_t number = 1; !profile->failed && number <= profile->nodes.count; number++)
		has_calls[source_node(profile, number)->parent] |=
			source_node(profile, number)->total > 0;
	for (uint32_t number = 1; !profile->failed && number <= profile->nodes.count; number++) {
		const struct source_node *node = source_node(profile, number);

		if (node->parent && !node->dropped && node->total &&
		    !function_of(profile, node->name) &&
		    (node->lacks_symbol ? node->origin == hottest[node->name].origin
					: has_calls[number]))
			profile->failed |=
				!array_push(&copies, (struct node_copy){ number, node->name });
	}
	source_profile_copy_nodes(profile, copies.items, copies.count);
	array_free(&copies);
	free(hottest);
	free(has_calls);
}

/*
 * Before version 13, GCC gives all blocks of a line one count. If they differ much, any count would
 * mislead about some of them, and it does better to infer them all from their neighbours.
 */
static void drop_uneven_lines(struct source_profile *profile)
{
	for (size_t i = 0; i < profile->lines.count; i++) {
		struct source_line *line = line_at(profile, i);

		line->dropped |= line->count / 2 > line->coldest;
	}
}

struct line_tests {
	uint64_t node, line;
	uint64_t most;
};

/*
 * GCC merges the like arms of different conditions, and keeps the line of one. Its reader would
 * then raise all the blocks before that arm to the count of them all.
 */
static void drop_merged_arms(struct source_profile *profile)
{
	struct table tests = TABLE_OF(struct line_tests, most);

	for (size_t i = 0; i < profile->lines.count; i++) {
		const struct source_line *line = line_at(profile, i);
		struct line_tests *own =
			line->is_test
				? table_intern(&tests,
					       &(struct line_tests){ line->node,
								     location_line(line->location),
								     0 })
				: NULL;

		profile->failed |= line->is_test && !own;
		if (own)
			own->most = MAX(own->most, line->count);
	}
	for (size_t i = 0; i < profile->lines.count; i++) {
		struct source_line *line = line_at(profile, i);
		const struct line_tests *own = table_find(
			&tests,
			&(struct line_tests){ line->node, location_line(line->location), 0 });

		line->dropped |=
			own && own->most && (uint32_t)line->location && line->count / 2 > own->most;
	}
	table_free(&tests);
}

/* A part goes on with the same call, so a line that is on both sides of the cut ran only once. */
static void join_parts(struct source_profile *profile)
{
	for (size_t i = 0; i < profile->lines.count; i++) {
		struct source_line *line = line_at(profile, i);

		line->count = MAX(line->in_part, line->count - MIN(line->in_part, line->count));
		line->coldest = MIN(line->coldest, line->count);
	}
}

/* Before version 16, a function with no entries never ran. But samples easily miss them. */
static void enter_all_that_ran(struct source_profile *profile)
{
	for (uint32_t number = 1; number <= profile->nodes.count; number++) {
		struct source_node *node = source_node(profile, number);

		node->entries = MAX(node->entries, node->total > 0);
	}
}

void fit_to_gcc(struct source_profile *profile, unsigned version)
{
	drop_merged_arms(profile);
	count_inlined_entries(profile);
	merge_inlined_calls(profile, version);
	if (version < GCC_WITH_COPY_NUMBERS)
		copy_inlined_calls(profile);
	join_parts(profile);
	if (version < GCC_WITH_DISCRIMINATORS)
		drop_uneven_lines(profile);
	mark_cold_lines(profile);
	enter_all_that_ran(profile);
}
