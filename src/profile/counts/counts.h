/* How often each range ran and each branch was taken. */
#pragma once

#include "base/array.h"
#include "code/run.h"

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

/* A zeroed one is empty. Once sorted, neither list has a key twice or a count of 0. */
struct counts {
	ARRAY(struct range_count) ranges;
	ARRAY(struct branch_count) branches;
	size_t sorted_size; /* of both lists, after counts_sort_if_grown() */
	bool failed;	    /* memory ran out */
	bool overflowed;    /* a count passed 2^63 */
};

void counts_free(struct counts *counts);
/* These are false if a count overflows. Different threads may call the two at once. */
bool counts_sort_ranges(struct counts *counts);
bool counts_sort_branches(struct counts *counts);

/* Sorts both once they have doubled, so that many additions cost no more than one sort. */
void counts_sort_if_grown(struct counts *counts);

/* Signed, since a count can be taken back before another worker's share of it has arrived. */
static inline bool count_add(uint64_t *total, uint64_t count)
{
	int64_t sum;
	bool overflows = __builtin_add_overflow((int64_t)*total, (int64_t)count, &sum);

	*total = (uint64_t)sum;
	return !overflows;
}

/* The product of two numbers in units of COUNT_ONE. */
static inline uint64_t count_times(uint64_t a, uint64_t b)
{
	return (a >> COUNT_FRACTION_BITS) * b + (a % COUNT_ONE * b + COUNT_ONE / 2) / COUNT_ONE;
}

/* To the nearest whole number, but never to 0: a rare edge is still an edge. */
static inline uint64_t count_rounded(uint64_t count)
{
	uint64_t rounded = (count + COUNT_ONE / 2) >> COUNT_FRACTION_BITS;

	return count && !rounded ? 1 : rounded;
}

static inline uint64_t saturated_sum(uint64_t a, uint64_t b)
{
	return a > INT64_MAX || b > INT64_MAX - a ? INT64_MAX : a + b;
}

static inline uint64_t saturated_product(uint64_t a, uint64_t b)
{
	uint64_t product;

	return __builtin_mul_overflow(a, b, &product) || product > INT64_MAX ? INT64_MAX : product;
}
