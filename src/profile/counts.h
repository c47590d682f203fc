/* How often each range ran and each branch was taken. */
#pragma once

#include "base/table.h"
#include "decode/run.h"

/* Counts are fixed-point numbers, rounded once by the final writer. */
enum {
	COUNT_FRACTION_BITS = 12,
	COUNT_ONE = 1 << COUNT_FRACTION_BITS
};

struct range_count {
	place_t start, end; /* inclusive */
	uint32_t after_return, from_outside;
	uint64_t count;
};

struct branch_count {
	place_t from, to; /* either may be 0, or in another image */
	uint64_t kind;	  /* enum branch_kind */
	uint64_t count, mispredicted;
};

/*
 * The order of the entries depends on the workers, so a writer sorts them. It also skips those
 * whose count is 0: joining two ranges takes back the counts of the parts.
 */
struct counts {
	struct table ranges, branches;
	bool failed;	 /* memory ran out */
	bool overflowed; /* a count passed 2^63 */
};

void counts_init(struct counts *counts);
void counts_free(struct counts *counts);
/* These add the entry's count to that of its key. A count may be a negated one. */
void counts_add_range(struct counts *counts, const struct range_count *range);
void counts_add_branch(struct counts *counts, const struct branch_count *branch);
/* The run's range and, if it has one, its branch. */
void counts_add_run(struct counts *counts, const struct run *run, uint64_t count);
/* Adds all of `from` and empties it. */
void counts_move(struct counts *to, struct counts *from);

/* To the nearest whole number, but never to 0: a rare edge is still an edge. */
static inline uint64_t count_rounded(uint64_t count)
{
	uint64_t rounded = (count + COUNT_ONE / 2) >> COUNT_FRACTION_BITS;

	return count && !rounded ? 1 : rounded;
}
