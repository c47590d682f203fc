/* A profile's counts, divided among its binaries. */
#pragma once

#include "profile/counts/counts.h"

/* A branch from another binary, or from none. */
struct binary_entry {
	place_t to;
	const struct branch_count *branch;
};

/* Each list is in the order of its places. */
struct binary_counts {
	const struct range_count *ranges;
	const struct branch_count *branches; /* those that start in the binary */
	const struct binary_entry *entries;
	size_t range_count, branch_count, entry_count;
};

/* A zeroed one is empty. */
struct counts_index {
	ARRAY(struct binary_counts) binaries; /* by image ID */
	ARRAY(struct binary_entry) entries;
};

/* The counts are sorted, and outlive the index. False when memory runs out. */
bool counts_index_build(struct counts_index *index, const struct counts *counts);
struct binary_counts counts_index_find(const struct counts_index *index, const struct image *image);
void counts_index_free(struct counts_index *index);
