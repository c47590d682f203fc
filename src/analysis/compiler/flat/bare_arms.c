/*
 * LLVM gives line 0 to code that it merges or sinks, which can be all that is left of an arm of a
 * condition. Clang would then take the condition for even. The arm's count is known, and its lines
 * are those just after the test that have no code.
 */
#include "analysis/compiler/flat/flat_internal.h"

enum {
	ARM_LINES = 3,
	/* A line with any code has it under one of its first few discriminators. */
	DISCRIMINATORS_TRIED = 4,
};

static bool has_line(struct placer *placer, uint64_t start, uint64_t end)
{
	struct source_point point;

	for (uint64_t at = start; at < end; at = point.row[1].address)
		if (!placer_find(placer, at, &point) || point.row->line)
			return true;
	return false;
}

static bool has_code(const struct source_profile *profile, uint32_t node, uint32_t offset)
{
	for (uint32_t i = 0; i < DISCRIMINATORS_TRIED; i++) {
		struct source_line key = { .node = node, .location = location_of(offset, i) };
		const struct source_line *line = table_find(&profile->lines, &key);

		if (line && !line->is_bare_arm)
			return true;
	}
	return false;
}

static void count_arm(struct source_profile *profile, struct site test, uint64_t count)
{
	for (uint32_t i = 1; test.node && i <= ARM_LINES; i++) {
		uint32_t offset = (location_line(test.location) + i) & 0xffff;
		struct source_line *line =
			has_code(profile, test.node, offset)
				? NULL
				: source_profile_line(profile, test.node, location_of(offset, 0));

		if (!line)
			return;
		line->is_bare_arm = true;
		line->count = saturated_sum(line->count, count);
	}
}

void count_bare_arms(struct placer *placer, const struct block_graph *graph)
{
	for (size_t i = 1; i < graph->blocks.count; i++) {
		const struct flow_block *arm = &graph->blocks.items[i], *test = arm - 1;

		/* The branch skips it, mostly. What runs on most passes may be no arm at all. */
		if (test->exit != BRANCH_CONDITIONAL || !arm->fallen_in ||
		    arm->fallen_in > test->count / 2 || arm->exit != BRANCH_NONE ||
		    has_line(placer, arm->start, arm->end) ||
		    !has_line(placer, test->end - 1, test->end))
			continue;
		count_arm(placer->profile, placer_place_code(placer, test->end - 1, test->end).site,
			  arm->fallen_in);
	}
}
