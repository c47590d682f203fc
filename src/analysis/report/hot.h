/* What is hot: a profile's rows in one view. */
#pragma once

#include "analysis/report/code_map.h"
#include "analysis/report/measurement.h"

struct hot_row {
	place_t place;
	double count;	      /* instructions; for a branch or a call, its executions */
	double cycles, timed; /* and the instructions that they are known for */
	double entries;	      /* of a function or a loop */
	double iterations;    /* of a loop */
	double taken;	      /* of a branch */
	size_t first_target, target_count; /* of a call, among the profile's branches */
	uint32_t depth;			   /* of a loop: 1 is outermost in its function */
	uint32_t image_rank; /* an order that does not depend on the order of inputs */
};

struct hot_rows {
	ARRAY(struct hot_row) list; /* hottest first */
	double total;		    /* what a share is of */
};

struct hot {
	const struct measurement *measurement;
	struct images *images;
	struct coverage all, cycles, timed;
};

/* These are false when memory runs out. Free what they made even then. */
bool hot_init(struct hot *hot, const struct measurement *measurement);
bool hot_find(const struct hot *hot, enum view_by by, struct hot_rows *rows);
void hot_free(struct hot *hot);
