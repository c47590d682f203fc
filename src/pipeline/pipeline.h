/*
 * The stages and what they share. Every worker goes round the same loop: it feeds a batch while it
 * is the one reader, works on it alone, and delivers it when its turn comes. So a worker's tables
 * are only ever touched by its own thread, and -j1 starts no thread.
 */
#pragma once

#include "decode/listed/list_decoder.h"
#include "pipeline/batch.h"
#include "pipeline/feed/members.h"
#include "profile/join/window_pass.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
	WORKER_BATCHES = 3
};

/* What one thread needs to work on a batch and to deliver it. */
struct worker {
	struct decoder decoder;
	struct list_decoder *list_decoder;
	size_t usual_tally, usual_emulated;
	struct stack_scratch stacks;
	struct join join; /* for one sample's window at a time */
	struct walk walk;
	struct unwinder *unwinder; /* or NULL */
	struct batch batches[WORKER_BATCHES];
};

/* Paths are read in the order of these words. */
struct path_rank {
	uint64_t by_whole_recordings, by_recordings, index;
};

/* It belongs to whichever worker is feeding. */
struct pipeline_reader {
	struct names comms;
	struct target *target; /* or NULL between two */
	ARRAY(struct path_rank) order;
	size_t next_path;	/* in that order */
	struct members members; /* of the path before that */

	struct input *input; /* or NULL between two */
	uint64_t finished_bytes, lists;
	uint64_t selection; /* the filters, as in a recording_id */
};

struct pipeline {
	/* Fixed while it runs. */
	const struct settings *settings;
	struct sink sink;
	struct targets targets;
	struct images *images;
	/* Gets the bytes read so far, and cancels the run by returning false. Optional. */
	bool (*progress)(void *context, uint64_t bytes);
	void *progress_context;
	size_t worker_count;
	struct worker *workers;

	struct graph graph; /* all workers share it */
	struct pipeline_reader reader;
};

/* Set the members that are fixed, but for the workers. Free it even if this fails. */
bool pipeline_init(struct pipeline *pipeline, struct error *error);
/* Readies the target's profile, before its first input is read. False when memory runs out. */
bool pipeline_begin(struct pipeline *pipeline, struct target *target);
/* Completes the target's counts, after its last delivery. */
bool pipeline_collect(struct pipeline *pipeline, struct target *target);
/* After the last pipeline_collect(), so that the writer has their memory to finish in. */
void pipeline_free_workers(struct pipeline *pipeline);
void pipeline_free(struct pipeline *pipeline);

static inline struct tally_user worker_tallies(struct worker *worker, const struct batch *batch)
{
	return (struct tally_user){ &batch->input->target->profile.tallies, &worker->usual_tally };
}

/* What every window of the batch is joined with. The caller adds the join. */
static inline struct window_pass pass_of(struct worker *worker, struct batch *batch,
					 struct job *job)
{
	return (struct window_pass){ .window = &job->window,
				     .flow = &batch->flow,
				     .decoded = &job->decoded,
				     .sample = &job->sample,
				     .caller_limit = batch->plan.caller_limit,
				     .branch_limit = batch->plan.branch_limit,
				     .counts = worker_tallies(worker, batch),
				     .emulated = { &batch->input->target->profile.emulated_tallies,
						   &worker->usual_emulated },
				     .weight = job->weight,
				     .slice = &job->history,
				     .walk = &worker->walk };
}

/* The same for a sample's window, with all that the plan asks of it but its passages. */
static inline struct window_pass sample_pass_of(struct worker *worker, struct batch *batch,
						struct job *job)
{
	const struct sample_plan *plan = &batch->plan.samples;
	struct window_pass pass = pass_of(worker, batch, job);

	pass.mends = plan->windows.counting == COUNT_ALL;
	pass.history = plan->history != HISTORY_NONE ? &batch->history : NULL;
	pass.weighs_history = plan->basis == BASIS_WEIGHTED;
	pass.counts_history = plan->windows.counting == COUNT_HISTORY;
	return pass;
}

/* For a worker, which builds the window's subtrees. Delivery adds the tree. */
static inline struct window_stacks stacks_of(struct worker *worker, struct batch *batch,
					     struct job *job)
{
	return (struct window_stacks){ &batch->input->target->profile.trace_stacks,
				       .source = { batch->input->target->profile.tallies.graph,
						   .pricing = job->pricing,
						   .is_sampled = job->is_sampled },
				       .scratch = &worker->stacks,
				       .sample = job->kind == JOB_TRACE ? NULL : &job->sample,
				       .subtrees = &batch->subtrees,
				       .flow = &batch->flow,
				       .end_piece = job->decoded.end_piece,
				       .sample_end = job->history.end_piece };
}

/* The stages, each in the file of its name. All but the first fail by setting the batch's error. */

/* Runs the workers until every target is delivered, or one stage fails. */
bool schedule_run(struct pipeline *pipeline, struct error *error);
/* False when all is read. A batch that is filled may have an error too. */
bool feed_batch(struct pipeline *pipeline, struct worker *worker, struct batch *batch);
void work_batch(struct pipeline *pipeline, struct worker *worker, struct batch *batch);
bool deliver_batch(struct pipeline *pipeline, struct worker *worker, struct batch *batch);

/* work/recorded.c */

/* False when memory runs out. */
bool recorded_add(struct worker *worker, struct batch *batch, struct job *job);
/* Once its window is decoded: names the addresses in a doubted file that the trace agrees with. */
void recorded_confirm(struct batch *batch, struct job *job);
/* By the instruction if it is at hand, else by the type that the kernel may have recorded. */
enum branch_kind recorded_branch_kind(struct images *images, place_t from, uint64_t flags);

/* account.c */

/* These two are false when memory runs out. The first takes a job of any kind. */
bool account_window(const struct batch *batch, const struct job *job);
/* Once the sample has its history. */
bool account_sample(const struct batch *batch, const struct job *job);
/* Once delivery's counters hold the reader's too. */
void account_input(struct input *input);
/* After a counts file. False when memory runs out. */
bool account_stored_binaries(struct target *target, bool needs_names);

/* branch_lists.c */

/* The reader's. Like input_open(), they set the input's error. They close the source or file. */
bool branch_list_open(struct input *input, struct source *source, struct pipeline *pipeline);
bool branch_list_open_recording(struct input *input, struct pipeline *pipeline);

/* These are false when memory runs out. */
bool branch_list_work(struct worker *worker, struct batch *batch);
bool branch_list_deliver(struct batch *batch, const struct sink *sink);
