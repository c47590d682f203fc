/* What is hot: a profile's rows in one view. */
#pragma once

#include "analysis/report/measurement.h"
#include "analysis/stacks/stack_rows.h"

enum row_kind {
	ROW_OF_CODE,
	ROW_OF_CUT_STACKS, /* stands for the callers that were not traced */
};

struct hot_row {
	place_t place;
	place_t located; /* for a loop: an instruction that has its line */
	struct thread_name thread;
	double count;		 /* of what is shown; for a branch or a call, its executions */
	double executions, cost; /* see struct measurement */
	double inclusive;	 /* of what is shown, with callees */
	double entries;		 /* of a function or a loop */
	double iterations;	 /* of a loop */
	double taken;		 /* of a branch */
	size_t first_target, target_count; /* of a call, among the profile's branches */
	uint32_t depth;			   /* of a loop: 1 is outermost in its function */
	uint32_t image_rank; /* an order that does not depend on the order of inputs */
	enum row_kind kind;
};

struct hot_rows {
	ARRAY(struct hot_row) list; /* hottest first */
	double total;		    /* what a share is of */
	double inclusive_total;	    /* the same, or 0 if there are no inclusive counts */
	uint32_t unsearched_depth;  /* as in struct loops */
};

struct hot {
	const struct measurement *measurement;
	struct images *images;
	const struct stack_rows *stacks; /* for inclusive counts; or NULL */
};

/* False when memory runs out. Free the list even then. */
bool hot_find(const struct hot *hot, enum view_by by, struct hot_rows *rows);

/* In inclusive.c. The code that the stacks' rows and their calls lie in, and all that ran. */
bool inclusive_code(const struct hot *hot, struct coverage *code);
/* The rows are those of the map, which is of that code. */
bool inclusive_add(const struct hot *hot, const struct code_map *map, struct hot_rows *rows);
