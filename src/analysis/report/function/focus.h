/* One function in detail: who calls it, what it calls, and where its own count goes. */
#pragma once

#include "analysis/report/hot.h"

/* A caller or a callee. */
struct related_function {
	place_t place;
	double calls;
	double inclusive; /* of what is shown: the part of the function's that passes through it */
};

struct related_functions {
	struct related_function *items; /* the largest first */
	size_t count, capacity;
};

/* Inlined code counts for the line that calls it. */
struct focused_line {
	const char *file; /* "" for the code that has no line */
	uint32_t line;
	struct hot_row row;
	double runs; /* of its most frequent instruction */
	size_t first_branch, branch_count;
};

/* A zeroed one is empty. */
struct focus {
	struct table members; /* the starts of the function, its clones and its cold parts */
	struct hot_row row;
	struct hot_rows all;			     /* for its totals */
	double inclusive_executions, inclusive_cost; /* 0 where the stacks do not have them */
	struct related_functions callers, callees;
	ARRAY(struct focused_line) lines; /* by file and line */
	ARRAY(struct hot_row) branches;	  /* the conditional ones that ran, by line */
	struct text namesakes;		  /* other functions that the name fits */
};

/* The stacks of `hot` may have both of its events. Free the focus even if this fails. */
bool focus_find(struct focus *focus, const struct hot *hot, const char *name, struct error *error);
void focus_free(struct focus *focus);

/* The steps after the function is chosen. They are false when memory runs out. */

bool focus_find_calls(struct focus *focus, const struct hot *hot);
bool focus_find_lines(struct focus *focus, const struct hot *hot);

/* What a mean for each call divides by. It is 0 if a part of the run shows too few for one. */
static inline double focus_calls(const struct focus *focus, const struct measurement *measurement)
{
	enum {
		FEWEST_CALLS = 25
	};

	return measurement->executions.measure == MEASURE_EXACT ||
			       focus->row.entries >= FEWEST_CALLS
		       ? focus->row.entries
		       : 0;
}

static inline bool focus_holds(const struct focus *focus, place_t start)
{
	return table_find(&focus->members, &start) != NULL;
}
