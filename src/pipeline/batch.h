/* A worker's share of one input. Its bounds do not depend on -j, so neither does any result. */
#pragma once

#include "pipeline/input.h"
#include "profile/sample/history.h"
#include "profile/stack/window_stacks.h"
#include "unwind/unwinder.h"

enum job_kind {
	JOB_SAMPLE, /* a recorded sample, with or without a window */
	JOB_SPE,    /* a sample for one event of an SPE record */
	JOB_TRACE,  /* a window of full trace */
	JOB_RECORD, /* any other record, for those who want it */
};

struct job {
	enum job_kind kind;
	struct perf_record record;
	struct spe_record spe;
	struct sample sample;
	const struct process *process;
	struct moment moment; /* of the sample */
	struct window window; /* no unit if there is none */
	struct decoded decoded;
	size_t body_offset, window_offset; /* in the batch's bytes */
	struct history_slice history;
	enum unwind_end unwound;
	uint64_t weight; /* of its window in the counts */
	struct pricing
		pricing; /* of its window in the stacks; it has no events if it is not in them */
	uint64_t timed_instructions; /* see paces_add() */
	uint8_t group;		     /* of its branches */
	bool is_sampled;	     /* its subtrees are of a sample of its runs */
	bool stands_for_sample;	     /* its window does, in the stacks */
	bool is_repeat;		     /* its window is counted by another job */
	bool is_filtered;	     /* see OTHERS_BESIDE */
	bool after_skipped;	     /* samples before it were lost or filtered out */
};

struct batch {
	/* From the reader. */
	struct input *input;
	struct plan plan;
	ARRAY(struct job) jobs;
	struct byte_stream bytes;
	bool begins_target, ends_input, ends_target;
	/* Nothing else is read, decoded or written while it is delivered. */
	bool exclusive;
	bool renames;	   /* images whose names were held back from the outputs before it */
	bool forgets;	   /* the threads and mappings that ended before `oldest_stamp` */
	bool shares_facts; /* that the batches so far have learnt of the kernel */
	uint64_t oldest_stamp;

	/* From the worker. */
	struct flow flow;
	struct history history;
	struct subtrees subtrees;
	uint64_t window_number;	   /* see breakdown_group() */
	struct facts kernel_facts; /* as it believed them at its end */

	/* The scheduler's. */
	uint64_t ticket;    /* its turn to be delivered */
	bool waiting;	    /* it is decoded, and not yet delivered */
	struct error error; /* of any stage: it ends the run when the batch's turn comes */
};

static inline bool job_has_stacks(const struct job *job)
{
	return job->pricing.events[QUANTITY_EXECUTIONS] &&
	       (job->kind == JOB_TRACE || job->stands_for_sample);
}

/* How many of a sample's branches are counted, in place of all that its window holds. */
static inline size_t job_counted_branches(const struct batch *batch, const struct job *job)
{
	enum counting counting = batch->plan.samples.windows.counting;

	return counting == COUNT_HISTORY ? MIN(job->sample.branch_count, batch->plan.branch_limit)
	       : counting == COUNT_ALL && !job->window.unit ? job->sample.branch_count
							    : 0;
}
