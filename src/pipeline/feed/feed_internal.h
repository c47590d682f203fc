/* What the files of this folder share. */
#pragma once

#include "pipeline/input.h"
#include "pipeline/pipeline.h"

/* jobs.c */

struct feed {
	struct batch *batch;
	struct input *input;
	const struct plan *plan;
	uint64_t horizon; /* the records read so far */
	struct pipeline *pipeline;
	struct worker *worker; /* who is reading */
};

/* Copies the bytes that the job points to: its record's body, and a window that is not in it. */
bool feed_add_job(struct feed *feed, struct job *job, bool copy_window);
void feed_set_clock(const struct feed *feed, struct window *window);
/* The profile's event for `model`, or NULL. */
const struct event *feed_find_event(struct feed *feed, const struct event *model);
/* Makes sure that counts of this kind merge with those of the profile. */
bool feed_claim_counts(struct feed *feed, enum count_basis basis, const struct event *event);
/* Sets what its window counts as in the stacks, but for the weight. The job has its event. */
bool feed_price(struct feed *feed, struct job *job);
/* Fills in the sample's thread and event. Also false, with no error, if it is filtered out. */
bool feed_admit_sample(struct feed *feed, struct job *job, int32_t pid, int32_t tid,
		       const struct event *model);

static inline bool feed_is_sound(const struct feed *feed)
{
	return feed->input->reading.error.kind == ERROR_NONE &&
	       feed->batch->error.kind == ERROR_NONE;
}

/* In sample_jobs.c. `burst` is NULL, or the trace that a pause sample has claimed. */
bool feed_add_sample(struct feed *feed, const struct perf_record *record,
		     const struct window *burst);
/* In spe_jobs.c. */
bool feed_add_spe(struct feed *feed, const struct window *window);

/* mappings.c */

bool mapping_apply(struct input *input, const struct perf_record *record);
/*
 * Maps the generated code that simpleperf has names for, when a COMM record tells of its process.
 */
bool mapping_add_jit_names(struct input *input, const struct perf_record *comm);

/* first_windows.c */

/* Completes the plan from the first of an input's trace in buffers. */
bool feed_survey_trace(struct feed *feed, const struct window *window);

/* repeats.c */

/* Puts the reader's paths in the order in which they are to be read. */
bool repeats_begin_target(struct pipeline *pipeline, struct error *error);
/* Before a recording is opened. False if it is already counted, or with the input's error set. */
bool input_is_new(struct input *input, struct source *source, const char *directory,
		  const struct pipeline *pipeline);
/* Once nothing more is read. */
void input_enter_in_ledger(struct input *input, struct pipeline *pipeline);

/* reading.c: The reader's side of an input. A function that is false has set the input's error. */

/* Opens the file, or `data` in the directory, as the reader's members. */
void path_open(struct pipeline *pipeline, const char *path);
/* Takes the member at hand, and makes its plan. */
bool input_open(struct input *input, struct pipeline *pipeline);
/* Takes in what a record says about the recording and its threads. */
bool input_apply(struct input *input, const struct perf_record *record,
		 const struct pipeline *pipeline);
/* The earliest stamp that any window still to come can have. */
uint64_t input_oldest_stamp(const struct input *input);
/* Completes the statistics, once nothing more is read. */
void input_end(struct input *input, const struct pipeline *pipeline);
