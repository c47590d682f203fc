/* A profile in memory as the sorted rows of a counts file. */
#pragma once

#include "countsfile/cut_stacks.h"

struct count_row {
	uint64_t key[3], values[2];
};

struct stored_frame {
	place_t return_place;
	uint32_t parent, depth;
};

/* A zeroed one may be freed. */
struct profile_rows {
	struct rows rows; /* first, so that a step finds the rest */
	ARRAY(struct count_row) counts[TABLE_STACKS];
	ARRAY(struct ranked_stack) stacks;
	struct stored_frame *frames;
	ARRAY(place_t) callers;
	uint64_t callers_frame;
	size_t next;
	struct cut_stacks cut; /* a second source of rows */
};

/* Marks the profile's binaries and events. `selected` is as for a loader. */
bool profile_rows_mark(struct numbering *numbering, const bool *selected);
/* Like the one above, it is false when memory runs out. */
bool profile_rows_init(struct profile_rows *rows, const struct numbering *numbering,
		       const bool *selected);
void profile_rows_free(struct profile_rows *rows);
