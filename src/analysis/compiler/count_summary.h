/* How a profile's counts are distributed, from which a compiler tells hot code from cold. */
#pragma once

#include "analysis/compiler/source_profile.h"

enum {
	SUMMARY_CUTOFFS = 16,
	SUMMARY_HOT = 11, /* the cutoff of 99% */
};

/* The hottest `lines` make up `share` millionths of the total. The coldest of them has `least`. */
struct summary_cutoff {
	uint32_t share;
	uint64_t least, lines;
};

struct source_summary {
	uint64_t total, most, most_entries;
	uint64_t lines, functions;
	struct summary_cutoff cutoffs[SUMMARY_CUTOFFS];
};

/* Of lines with these counts, which it sorts. */
struct source_summary summary_of_lines(uint64_t *counts, size_t count);
/* With `contexts`, it is of each function's sum over its contexts. */
struct source_summary source_profile_summary(struct source_profile *profile, bool contexts);

/* A function that was only ever entered through a part of it was entered all the same. */
static inline uint64_t source_node_entries(const struct source_node *node)
{
	return MAX(node->entries, node->part_entries);
}
