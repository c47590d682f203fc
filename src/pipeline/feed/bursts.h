/*
 * Pause and resume recordings: the trace is in AUX buffers, and each burst of it belongs to the
 * pause sample that follows it in time. Samples wait here until their trace has been read.
 */
#pragma once

#include "decode/survey.h"
#include "perf/record.h"
#include "window/deframe.h"

/* Trace from one sync point to the next. */
struct segment {
	uint64_t time;
	size_t size;
	bool after_loss;
};

/* The trace of a CPU or, in a per-thread recording, of a thread. */
struct burst_stream {
	int64_t key;
	struct window model;
	struct byte_stream bytes; /* of the segments; those before `used` have been handed out */
	ARRAY(struct segment) segments;
	size_t used, used_segments;
	uint64_t read_until; /* a stamp */
	uint64_t last_time;
};

struct bursts {
	struct table streams;
	ARRAY(struct perf_record) samples; /* from `first_sample` on; each owns its body */
	size_t first_sample;
	size_t memory;
	bool per_thread;
	uint64_t untimed_until; /* a stamp */
	struct survey survey;
	uint64_t unclaimed_bytes; /* with no time, or no sample after them */
};

void bursts_init(struct bursts *bursts);
void bursts_free(struct bursts *bursts);
/* These are false when memory runs out. */
bool bursts_add_sample(struct bursts *bursts, const struct perf_record *sample);
bool bursts_add_trace(struct bursts *bursts, const struct window *window);
/* For trace that has no times, so that the samples before it need wait no longer. */
void bursts_pass_over(struct bursts *bursts, const struct window *window);
/*
 * The next sample, if its trace is complete or the recording has `ended`. The window has no bytes
 * if no burst is its own. Both last until the next call.
 */
const struct perf_record *bursts_next(struct bursts *bursts, bool ended, struct window *window);
/* The earliest stamp that a waiting sample or burst can have. */
uint64_t bursts_oldest_stamp(const struct bursts *bursts);

/* After the last sample: trace that none has claimed. False if there is no more. */
bool bursts_take_rest(struct bursts *bursts, struct window *window);
