/*
 * Counts every instruction of every window under the stack that it ran in. The callers from before
 * a window are those that its returns reveal, and beyond them those of the sample's callchain.
 */
#pragma once

#include "profile/join/passage.h"
#include "profile/profile.h"

/* What is counted of each instruction. */
enum cost {
	COST_INSTRUCTIONS,
	COST_CYCLES,
	COST_OTHER, /* in the unit of the sample's event */
	COSTS
};

struct held_run {
	place_t start;
	place_t back; /* where the thread goes on after a call or an exception that follows it */
	uint32_t instructions, thread;
	int32_t depth;
	float cycles_each; /* or 0 */
	uint8_t exit;
	bool uniform;
	bool after_break; /* its depth has nothing to do with the run's before it */
};

struct open_stack {
	int64_t tid;
	ARRAY(uint32_t) nodes; /* one for each open call */
	int64_t base;	       /* the depth with none */
	place_t back;	       /* of the latest run */
};

struct trace_stacks {
	struct profile *profile;
	bool raw;	 /* windows are not weighted */
	bool one_column; /* only the cost that the samples were taken on is kept */
	struct table totals;
	struct table threads; /* of full trace */
	struct open_stack window;
	ARRAY(struct held_run) held; /* of one window, or one passage of full trace */
	ARRAY(place_t) outer;	     /* callers from before the runs at hand, innermost first */
	uint64_t weight;	     /* of what is held */
	bool broken;		     /* by a passage with no runs */
	bool failed;		     /* memory ran out */
};

void trace_stacks_init(struct trace_stacks *own, struct profile *profile, bool raw,
		       bool one_column);
void trace_stacks_free(struct trace_stacks *own);
void trace_stacks_add_passage(struct trace_stacks *own, const struct passage *passage);
/* Returns false if the sample's callchain could not supply its window's outer frames. */
bool trace_stacks_add_sample(struct trace_stacks *own, const struct sample *sample);
/* Once all is read: rounds the totals, and puts them in the profile's stacks. */
void trace_stacks_finish(struct trace_stacks *own);
