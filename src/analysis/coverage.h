/* How often each instruction ran: the ranges, which overlap, cut into spans that do not. */
#pragma once

#include "profile/counts/counts.h"

/* A span ends wherever a range starts or ends, so no branch was taken from or to its middle. */
struct counted_span {
	place_t start, end; /* the end is exclusive */
	uint64_t count;
	uint64_t ending; /* the part of the count whose ranges end with the span */
};

/* A zeroed one is empty. */
struct coverage {
	ARRAY(struct counted_span) spans; /* in order */
	bool of_samples;		  /* its ranges are the IPs of samples */
	bool overflowed;
};

/* False when memory runs out. */
bool coverage_build(struct coverage *coverage, const struct counts *counts, bool of_samples,
		    struct images *images);
/* Of one binary's sorted ranges. Its spans have ELF addresses for places, and whole counts. */
bool coverage_by_address(struct coverage *coverage, struct image *image,
			 const struct range_count *ranges, size_t count);
/* The spans of the first, and those of the second that start outside them. */
bool coverage_unite(struct coverage *united, const struct coverage *first,
		    const struct coverage *second);
/* The index of the first span that ends after the place. */
size_t coverage_search(const struct coverage *coverage, place_t place);
/* NULL if the place did not run. */
const struct counted_span *coverage_span(const struct coverage *coverage, place_t place);
/* The count of the busiest instruction in [start, end). */
uint64_t coverage_highest(const struct coverage *coverage, place_t start, place_t end);
/*
 * The instructions executed in [start, end). `at` is a span that is not beyond the start, and moves
 * along with it. Where instructions vary in size, four bytes are taken for one.
 */
double coverage_sum(const struct coverage *coverage, size_t *at, place_t start, place_t end);
/* The distance from an instruction at the place to the next that a span can start at. */
uint64_t coverage_step(struct images *images, place_t place);

static inline double count_value(uint64_t count)
{
	return (double)count / COUNT_ONE;
}
