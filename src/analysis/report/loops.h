/*
 * The loops in the code that ran. A loop is a strongly connected part of the flow graph; without
 * the edges to its headers, which are where it is entered, its inner loops remain. Unlike
 * dominators, this needs no path from the function's start, which windows may never have seen.
 */
#pragma once

#include "analysis/coverage.h"

struct loop {
	place_t header;
	uint64_t entries, iterations; /* the latter are arrivals at the header */
	uint32_t depth;
	size_t first, end; /* its members, those of inner loops included */
};

/* A zeroed one is empty. */
struct loops {
	ARRAY(struct loop) list;
	uint32_t *members;	   /* indexes of spans */
	uint32_t unsearched_depth; /* at which the limit on work was reached, or 0 */
};

/* False when memory runs out. */
bool loops_find(struct loops *loops, const struct coverage *coverage, const struct counts *counts,
		struct images *images);
void loops_free(struct loops *loops);
