/* A worker's share of one input. Its bounds do not depend on -j, so neither does any result. */
#pragma once

#include "pipeline/input.h"
#include "profile/sample/history.h"
#include "profile/stack/subtrees.h"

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
	uint64_t weight;    /* of its window in the counts */
	bool after_skipped; /* samples before it were lost or filtered out */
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
	struct facts kernel_facts; /* as it believed them at its end */

	/* The scheduler's. */
	uint64_t ticket;    /* its turn to be delivered */
	bool waiting;	    /* it is decoded, and not yet delivered */
	struct error error; /* of any stage: it ends the run when the batch's turn comes */
};
