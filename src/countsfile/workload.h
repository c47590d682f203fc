/*
 * How much work a counts file stands for. A row of a few bytes can cover any number of instructions
 * under any number of callers, and writers go through them one by one. So a file is refused if it
 * asks for far more than its own size and its binaries can account for.
 */
#pragma once

#include "countsfile/rows.h"

#define SPELLED_FRAMES_MAX (UINT64_C(1) << 32)

/* Set the first three members, and zero the rest. */
struct workload {
	bool reads_ranges, reads_stacks, spells_stacks;
	/* These cannot overflow. The first two are instructions. */
	double in_ranges, in_stacks, frames;
};

/* `row->depth` must be set. */
void workload_add(struct workload *workload, const struct stored_row *row);
/* After the last row. `size` is that of the file. */
bool workload_check(const struct workload *workload, const Auxprof__File__Head *head,
		    struct images *images, const char *name, uint64_t size, struct error *error);
