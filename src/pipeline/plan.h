/*
 * What a conversion does with an input. It is decided from the settings, the sink's needs and what
 * the recording says about itself. The stages read it, and derive nothing.
 */
#pragma once

#include "perf/header.h"
#include "pipeline/sink.h"
#include "profile/counts/pace.h"
#include "profile/join/join.h"
#include "profile/settings.h"
#include "window/window.h"

enum recording_mode {
	RECORDING_SAMPLES, /* no trace that we decode */
	RECORDING_COUNTS_FILE,
	RECORDING_BRANCH_LIST,
	RECORDING_SPE,
	RECORDING_AUX_SAMPLES,
	RECORDING_PAUSES,
	RECORDING_SNAPSHOT,
	RECORDING_STROBING,
	RECORDING_FULL_TRACE,
};

enum counting {
	COUNT_NOTHING,
	COUNT_ALL,     /* every branch that was decoded or recorded */
	COUNT_HISTORY, /* only the last branches of each sample */
};

enum passed_records {
	PASS_NO_RECORDS,
	PASS_SIDEBAND, /* COMM, FORK, EXIT, MMAP and MMAP2 */
	PASS_ALL_RECORDS,
};

enum window_source {
	WINDOWS_IN_BUFFERS,
	WINDOWS_IN_SAMPLES,
	WINDOWS_AT_PAUSES, /* in buffers, but a burst with times goes to the sample that ends it */
	WINDOWS_TWICE,	   /* the same, and it is also counted as it lies in its buffer */
};

/* How much is kept of a window. */
enum detail {
	DETAIL_NONE,  /* it is not decoded */
	DETAIL_ENDS,  /* of its pieces, once the worker is through */
	DETAIL_RUNS,  /* until delivery */
	DETAIL_TIMES, /* those and its timestamps, which rules out the fastest gear */
};

/* What follows the calls and returns of a window. */
enum following {
	FOLLOW_NOTHING,
	FOLLOW_STACKS,	 /* its runs are counted by stack */
	FOLLOW_BRANCHES, /* the same, for the branches of its sample alone */
	FOLLOW_PASSAGES,
};

/* Where a sample's callers and branches come from, unless they were recorded. */
enum history_source {
	HISTORY_NONE,
	HISTORY_OF_WINDOW,
	HISTORY_STITCHED, /* callers also carry over from the window before */
	HISTORY_BESIDE,	  /* from the trace in buffers, by time */
};

enum sample_use {
	SAMPLES_COUNTED,      /* at most */
	SAMPLES_LEND_CALLERS, /* to their windows */
	SAMPLES_WRITTEN,
	SAMPLES_SORTED, /* by time, and then written */
};

/* What becomes of the samples of events that --event leaves out. */
enum other_events {
	OTHERS_DROPPED,
	OTHERS_BESIDE,	/* they give the trace its callers, its bursts and its time */
	OTHERS_COUNTED, /* the instructions in their windows or branches are what is asked for */
};

enum time_sources {
	TIME_IN_RECORDS = 1 << 0,
	TIME_IN_TRACE = 1 << 1, /* its timestamps, if any, are trusted */
};

struct window_plan {
	enum detail detail;
	enum counting counting;
	enum following following;
};

struct sample_plan {
	struct window_plan windows;
	enum count_basis basis; /* of their windows */
	enum history_source history;
	enum sample_use use;
	enum other_events others;
	unsigned unwound_machine; /* whose copies of the stack are unwound for callers, or 0 */
	bool needs_history; /* they lack something that was asked for, unless trace supplies it */
};

/* For the windows in buffers. */
struct trace_plan {
	struct window_plan windows;
	enum gaps gaps;
	const struct event *event; /* that it is counted or sampled by */
	uint64_t interval;	   /* between the samples that are made from it, or 0 */
	size_t cpus_in_time_order; /* how many CPUs' pieces are joined by time, or 0 */
	double share;		   /* of the run that its options select, or 0 if they do not say */
	uint64_t burst_period;	   /* the instructions from one burst to the next, or 0 */
};

struct plan {
	enum recording_mode mode;
	enum window_source source;
	enum time_sources times;
	enum trace_timer timer;
	enum passed_records records;
	size_t caller_limit, branch_limit; /* on samples; 0 when not needed */
	struct sample_plan samples;
	struct trace_plan trace;
	struct counts_use counts_use;
	const struct filter *filter;
};

/* `header` is NULL for a counts file. */
struct plan plan_make(const struct settings *settings, const struct sink *sink,
		      const struct perf_header *header, const struct trace_units *units);
struct plan plan_for_branch_list(const struct settings *settings, const struct sink *sink);
bool plan_event_is_sampled(const struct perf_event *event, const struct trace_units *units);
bool plan_may_time_by_timestamps(const struct plan *plan, const struct sink *sink);
/* The callers that the stacks of windows keep. */
size_t plan_stack_limit(const struct settings *settings);

/* These take in what only the trace tells. */

void plan_for_strobing(struct plan *plan);
/* Its timestamps are dense, and on the clock of the records. */
void plan_for_timestamps(struct plan *plan);
/* Threads move between buffers with no record of it. */
void plan_for_window(struct plan *plan, const struct window *window,
		     const struct trace_units *units);

static inline bool plan_joins_samples_in_order(const struct plan *plan)
{
	return plan->samples.history == HISTORY_STITCHED ||
	       plan->samples.windows.following == FOLLOW_STACKS ||
	       plan->samples.windows.following == FOLLOW_PASSAGES;
}

static inline const struct event *plan_timer_event(const struct plan *plan)
{
	return plan->timer == TIMER_CYCLE_COUNTS ? &traced_cycles : &traced_nanoseconds;
}
