/*
 * GCC takes a count of 0 for unknown, so a line that never ran gets 1. But that is a hard fact to
 * GCC, and the optimiser may have threaded the hot path past a line, leaving only its cold copies.
 * So a line is left out, to be inferred, unless something shows that it was not reached.
 */
#include "analysis/compiler/flat/flat_internal.h"

#include "base/sort.h"

enum {
	/* The last blocks of a line may have no code. */
	UNSEEN_BLOCKS = 3,
	/* GCC 16 has no more discriminators. */
	MOST_BLOCKS = 255,
};

struct sorted_line {
	uint64_t node;
	location_t location;
	uint64_t index;
};

static struct source_line *line_of(const struct source_profile *profile,
				   const struct sorted_line *own)
{
	return table_at(&profile->lines, own->index);
}

/* GCC's guess for a loop with no counts can be far above all that surrounds it. */
static bool is_loop_part(const struct source_line *line)
{
	return (uint32_t)line->location && line->column;
}

/* Gives a count also to the blocks of a line that have no code, or GCC would guess theirs. */
static void fill_line(struct source_profile *profile, const struct sorted_line *last)
{
	uint32_t blocks = (uint32_t)last->location;

	for (uint32_t i = 0; blocks && i <= MIN(blocks + UNSEEN_BLOCKS, MOST_BLOCKS); i++) {
		struct source_line *line =
			source_profile_line(profile, (uint32_t)last->node,
					    location_of(location_line(last->location), i));

		if (line) {
			line->count = 1;
			line->dropped = false;
		}
	}
}

/*
 * In one function's lines. What is indented under a line that ran is guarded by it, and what
 * follows a line that was not reached was not reached either, up to a lesser indentation.
 */
static void mark_in_node(struct source_profile *profile, const struct sorted_line *own,
			 const struct sorted_line *end)
{
	uint32_t cold_from = 0, column = 0;

	for (const struct sorted_line *next; own < end; own = next) {
		uint32_t least = UINT32_MAX;
		bool ran = false, certain = false, guarded;

		for (next = own;
		     next < end && location_line(next->location) == location_line(own->location);
		     next++) {
			const struct source_line *line = line_of(profile, next);

			ran |= line->count > 0;
			certain |= line->is_certain;
			least = line->column ? MIN(least, line->column) : least;
		}
		/* A line without a statement of its own goes on with the last. */
		column = least == UINT32_MAX ? column : least;
		if (ran)
			cold_from = column + 1;
		else if (certain)
			cold_from = MIN(cold_from, column);
		guarded = !ran && (column >= cold_from || !column);
		for (; own < next; own++) {
			struct source_line *line = line_of(profile, own);

			if (line->count)
				continue;
			line->dropped |=
				!guarded && !line->is_certain && (ran || !is_loop_part(line));
			line->count = line->coldest = 1;
		}
		if (guarded)
			fill_line(profile, next - 1);
	}
}

void mark_cold_lines(struct source_profile *profile)
{
	ARRAY(struct sorted_line) lines = { 0 };

	for (size_t i = 0; i < profile->lines.count; i++) {
		const struct source_line *line = table_at(&profile->lines, i);

		if (source_node(profile, (uint32_t)line->node)->total)
			profile->failed |= !array_push(
				&lines, (struct sorted_line){ line->node, line->location, i });
	}
	array_sort_by_key(&lines, index);
	for (size_t first = 0, end = 0; !profile->failed && first < lines.count; first = end) {
		while (end < lines.count && lines.items[end].node == lines.items[first].node)
			end++;
		mark_in_node(profile, &lines.items[first], &lines.items[end]);
	}
	array_free(&lines);
}
