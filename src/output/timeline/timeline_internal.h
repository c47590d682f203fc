/* What the files of this folder share. */
#pragma once

#include "base/names.h"
#include "output/spool.h"
#include "output/writer.h"
#include "perfetto.pb-c.h"
#include "profile/join/passage.h"
#include "profile/sample/sample.h"

/* labels.c */

enum {
	RECENT_LABEL_BITS = 12
};

struct label {
	place_t entry; /* of the function, or 0 for code that has none */
	uint64_t name; /* an index in `names`. Jumps between labels of one name are no calls */
	/* These two only in a listing. The site is where it was called, or where the trace stops.
	 */
	place_t site;
	uint64_t began_earlier; /* than the trace. Its site is then the call that it had made */
};

struct placed_label {
	place_t place;
	uint32_t label; /* plus 1 */
	uint32_t name;
};

struct labels {
	struct images *images;
	struct names names;
	struct table list; /* of struct label, by entry and name */
	struct table places, functions;
	struct placed_label recent[1 << RECENT_LABEL_BITS]; /* every run is looked up */
	bool failed;					    /* memory ran out */
};

void labels_init(struct labels *labels, struct images *images);
void labels_free(struct labels *labels);
/* The slow part of labels_find(). */
struct placed_label labels_look_up(struct labels *labels, place_t place);
/* The label of the same function with a site. */
uint32_t labels_add_site(struct labels *labels, uint32_t label, place_t site, bool began_earlier);
/* The place of a frame of a sample: 0 is its leaf, and 1 the first caller. */
place_t labels_frame_place(const struct labels *labels, const struct sample *sample, size_t index);

/* Once memory has run out, the result is of no use. */
static inline uint32_t labels_find(struct labels *labels, place_t place, uint32_t *name)
{
	struct placed_label *recent =
		&labels->recent[hash_mix(0, place) >> (64 - RECENT_LABEL_BITS)];

	if (recent->place != place || !recent->label)
		*recent = labels_look_up(labels, place);
	*name = recent->name;
	return recent->label - 1;
}

static inline const struct label *labels_at(const struct labels *labels, uint32_t label)
{
	return table_at(&labels->list, label);
}

static inline const char *labels_name(const struct labels *labels, uint32_t label)
{
	return names_at(&labels->names, labels_at(labels, label)->name);
}

/* perfetto_stream.c */

enum {
	PERFETTO_EVENT_SEQUENCE = 1, /* of every track event */
	PERFETTO_BOOT_CLOCK = 6,
	PERFETTO_STATE_CLEARED = 1, /* the flag of a sequence's first packet */
	PERFETTO_NAME_BITS = 26,
};

/* A track event with nothing but interned IDs. Those that are 0 are left out. */
struct perfetto_event {
	uint64_t time;
	uint32_t track;
	uint32_t name : PERFETTO_NAME_BITS;
	uint32_t has_source : 1; /* its ID is the name's */
	uint32_t category : 3;
	uint32_t type : 2;
};

struct perfetto_stream;

/* NULL after setting `output->error`. */
struct perfetto_stream *perfetto_stream_open(const struct output *output);
void perfetto_stream_close(struct perfetto_stream *stream);
/* Events may come in any order of time, but are smallest in order. */
void perfetto_add_event(struct perfetto_stream *stream, struct perfetto_event event);
/* An event that needs more than IDs. Its time must be on the boot clock. */
void perfetto_add_in_order(struct perfetto_stream *stream, Perfetto__Packet *packet);
/* It is written before the events that follow it, and perhaps before some that came earlier. */
void perfetto_add_packet(struct perfetto_stream *stream, uint32_t sequence,
			 Perfetto__Packet *packet);
void perfetto_intern(struct perfetto_stream *stream, uint32_t sequence,
		     Perfetto__Interned *interned);
/* A name as valid text. The last two results stay valid. */
char *perfetto_name(struct perfetto_stream *stream, const char *name);
/* The same, for interning. */
Perfetto__Text perfetto_text(struct perfetto_stream *stream, uint64_t iid, const char *name);
/* Notes that the caller's memory has run out. */
void perfetto_stream_fail(struct perfetto_stream *stream);
/* Call often. These two report every failure. */
bool perfetto_stream_drain(struct perfetto_stream *stream);
bool perfetto_stream_commit(struct perfetto_stream *stream);

/* What a file format must do to hold a timeline. Times are in nanoseconds. */

enum {
	/* Above every thread ID: the idle thread, and unknown ones, run on all CPUs at once. */
	CPU_TRACK_BASE = 1 << 30
};

struct track_id {
	int32_t pid, tid;
	uint32_t number; /* from 0, in the order in which tracks appear */
};

/* How the times of a slice came about. */
enum slice_timing {
	TIMING_TIMESTAMPS,
	TIMING_ESTIMATED,
	TIMING_SAMPLED,
	TIMING_COUNT,
};

struct slice {
	uint64_t start, end;
	uint32_t label;
	enum slice_timing timing;
	uint64_t instructions; /* once it has ended */
};

enum instant_kind {
	INSTANT_GAP,
	INSTANT_UNTRACED,
	INSTANT_COUNT,
	INSTANT_STOP = INSTANT_COUNT, /* of unbroken trace, which only a listing gets */
};

struct instant {
	uint64_t time;
	enum instant_kind kind;
	uint32_t label; /* of a stop */
};

struct encoder {
	uint64_t default_limit; /* on slices: what the format's viewers open with ease */
	/* It tells where calls were made and where the trace stops, and has no use for samples. */
	bool is_listing;
	size_t state_size; /* it starts zeroed */
	/* The labels grow, and outlive the state. It sets `output->error` if it fails. */
	void (*open)(void *state, const struct output *output, struct labels *labels);
	/*
	 * Optional: a slice whose end is not yet known. Each is ended later.
	 *
	 * Of slices that start together, the outer one is begun first, and also ended first.
	 * Otherwise the calls are only mostly in the order of time.
	 */
	void (*begin)(void *state, const struct track_id *track, const struct slice *slice);
	void (*end)(void *state, const struct track_id *track, const struct slice *slice);
	void (*instant)(void *state, const struct track_id *track, const struct instant *instant);
	void (*sample)(void *state, const struct track_id *track, const struct sample *sample,
		       uint32_t label, uint64_t time);
	/* Once for each track, at the end. `process` is NULL if the process has been named. */
	void (*name)(void *state, const struct track_id *track, const char *thread,
		     const char *process);
	/* Called often. These two report any failure of the functions above. */
	bool (*drain)(void *state);
	bool (*finish)(void *state);
	void (*close)(void *state);
};

static inline const char *timing_category(enum slice_timing timing)
{
	return timing == TIMING_TIMESTAMPS  ? "timestamped"
	       : timing == TIMING_ESTIMATED ? "estimated"
					    : "sampled,estimated";
}

static inline const char *instant_name(enum instant_kind kind)
{
	return kind == INSTANT_GAP ? "gap in the trace" : "untraced code";
}

static inline const char *sample_category(const struct sample *sample)
{
	return sample->has_time ? "sample" : "sample,estimated";
}

/* timeline.c */

enum {
	TIMELINE_DEPTH_LIMIT = 512, /* Perfetto drops what is deeper */
	LISTING_DEPTH_LIMIT = 1 << 20
};

enum mark_kind {
	MARK_BEGIN, /* of unbroken trace */
	MARK_OPEN,
	MARK_OPEN_EARLIER, /* a call that was under way at MARK_BEGIN; no other is open */
	MARK_CLOSE,	   /* the innermost open call */
	MARK_GAP,	   /* this and the rest are in the order of the instants */
	MARK_UNTRACED,
	MARK_STOP,
};

struct mark {
	uint64_t position; /* in instructions from the start of the batch */
	uint64_t time;	   /* see timeline_clock.h */
	uint32_t label;
	enum mark_kind kind;
	uint32_t gaps; /* in the batch before it. Time passes in a gap, but no position does */
};

struct anchor {
	uint64_t position, time;
	uint32_t gaps;
};

struct timeline_frame {
	int32_t depth;
	uint32_t name; /* of its label */
	bool shown;
};

/* The open calls of a thread. A zeroed one has none. */
struct timeline_thread {
	ARRAY(struct timeline_frame) frames;
	bool begun;
	uint8_t exit;	    /* of the latest run */
	place_t last, next; /* its last instruction, and the one that follows if that is known */
	int32_t depth, lowest_depth;
	uint32_t height; /* of the deepest slice since MARK_BEGIN */
};

/* A zeroed one is ready once its first three members are. */
struct timeline {
	struct labels labels;
	bool is_listing;
	uint32_t depth_limit;
	/* The batch: one window, or one passage of full trace. */
	ARRAY(struct mark) marks;
	ARRAY(struct anchor) anchors;
	uint64_t position;
	uint32_t gaps;
	uint64_t too_deep; /* calls that were left out */
	bool failed;	   /* memory ran out */
};

void timeline_free(struct timeline *timeline);
void timeline_start_batch(struct timeline *timeline);
void timeline_add_passage(struct timeline *timeline, struct timeline_thread *thread,
			  const struct passage *passage);
/* The label of the place where the thread's trace has come to. */
uint32_t timeline_stop_label(struct timeline *timeline, const struct timeline_thread *thread);
/* Closes every open call. */
void timeline_end(struct timeline *timeline, struct timeline_thread *thread);
/* The same, then draws the sample's further callers around them. */
void timeline_end_at_sample(struct timeline *timeline, struct timeline_thread *thread,
			    const struct sample *sample);

/* perfetto_samples.c */

/* Perfetto takes a sequence of packets to have one event, so each event interns its own. */
struct perfetto_samples {
	struct perfetto_stream *stream;
	const struct labels *labels;
	struct table events, counters, mappings, functions, places, stacks;
	uint64_t frame_count, stack_count;
	ARRAY(uint64_t) frames; /* of the sample at hand */
};

void perfetto_samples_init(struct perfetto_samples *samples, struct perfetto_stream *stream,
			   const struct labels *labels);
void perfetto_samples_free(struct perfetto_samples *samples);
void perfetto_samples_add(struct perfetto_samples *samples, const struct track_id *track,
			  const struct sample *sample, uint64_t time);

/* slices.c */

/* On one track. */
struct track_point {
	uint64_t time, instructions;
};

enum slice_state {
	SLICE_UNDECIDED, /* it may yet prove too short */
	SLICE_DRAWN,
	SLICE_BEGUN, /* the encoder knows of it */
};

struct pending_slice {
	struct slice slice;
	uint64_t first_instruction;
	enum slice_state state;
};

/* A zeroed one has no slices. */
struct slice_stack {
	struct track_id track;
	ARRAY(struct pending_slice) open;
	/* Those that have ended, and wait for one around them that starts at the same time. */
	ARRAY(struct pending_slice) held;
	/* Of the current unbroken trace. A return may yet reveal a call that was open then. */
	struct track_point begin;
};

struct slices {
	const struct encoder *encoder;
	void *state;
	uint64_t shortest;    /* that is drawn, or 0 for all */
	bool by_instructions; /* lengths are in instructions, not nanoseconds */
	uint64_t too_short;
	struct slice_limit *limit; /* takes all that is drawn, instead of the encoder; or NULL */
	bool has_estimates;
	bool failed; /* memory ran out */
};

/* Unbroken trace begins here. No slice may be open. */
void slices_begin(struct slices *slices, struct slice_stack *stack, struct track_point point);
void slices_instant(struct slices *slices, const struct slice_stack *stack, struct instant instant);
void slices_sample(struct slices *slices, const struct slice_stack *stack,
		   const struct sample *sample, uint32_t label, uint64_t time);
void slices_open(struct slices *slices, struct slice_stack *stack, uint32_t label,
		 struct track_point start, enum slice_timing timing);
/* The innermost one. */
void slices_close(struct slices *slices, struct slice_stack *stack, struct track_point end);
static inline uint64_t slices_length(const struct slices *slices, struct track_point start,
				     struct track_point end)
{
	return slices->by_instructions ? end.instructions - start.instructions
				       : end.time - start.time;
}

/* slice_limit.c */

enum stroke_kind {
	STROKE_BEGIN,
	STROKE_OPEN,
	STROKE_CLOSE,
	STROKE_INSTANT,
	STROKE_SAMPLE,
};

/* One call of a function of slices.c. */
struct stroke {
	struct track_point point;
	uint32_t label;
	uint32_t track : 27, kind : 3;
	uint32_t detail : 2; /* enum slice_timing or instant_kind */
};

/* NULL when memory runs out. */
struct slice_limit *slice_limit_new(uint64_t slices, uint64_t instants);
void slice_limit_free(struct slice_limit *limit);
/* `length` is that of a slice which it closes, or UINT64_MAX for one that is left out anyway. */
void slice_limit_add(struct slice_limit *limit, struct stroke stroke, uint64_t length);
/* Directly after its stroke. */
void slice_limit_add_sample(struct slice_limit *limit, const struct sample *sample);
bool slice_limit_drain(struct slice_limit *limit, struct error *error);
/* Draws all that fits, once no slice is open. `stack_of` finds a track by its number. */
bool slice_limit_draw(struct slice_limit *limit, struct slices *slices,
		      struct slice_stack *(*stack_of)(void *context, uint32_t track), void *context,
		      const struct output *output);

/* tracks.c */

struct tracks {
	const struct output *output;
	struct slices slices;
	struct timeline timeline;
	struct table list;
	/* The window whose passages have come, and whose sample is next. */
	struct timeline_thread window;
	bool in_window, window_on_perf_clock;
	/* Stacks are drawn only if there turns out to be no trace: they would hide it. */
	struct spool spool;
	struct spool_stream stacks;
	bool has_trace;
	bool foreign_clock, wrong_clock; /* timestamps whose rate is unknown, or was disproved */
	bool has_timed_record;
	uint64_t launch_time;	   /* of the recorded program, or 0 if perf did not launch it */
	struct slice_limit *limit; /* or NULL */
};

#define TIMELINE_WRITER                                                                            \
	.one_file = true, .writer_size = sizeof(struct tracks), .open = tracks_open,               \
	.record = tracks_record, .sample = tracks_sample, .passage = tracks_passage,               \
	.finish = tracks_finish, .close = tracks_close

void tracks_open(void *writer, const struct output *output);
bool tracks_record(void *writer, const struct perf_record *record);
bool tracks_sample(void *writer, const struct sample *sample);
bool tracks_passage(void *writer, const struct passage *passage);
bool tracks_finish(void *writer);
void tracks_close(void *writer);

/* timeline_clock.c */

/* Times are cut to this, so that sums cannot overflow. */
#define TIME_LIMIT (UINT64_C(1) << 62)

/* Of one thread. A zeroed one is at the start. */
struct thread_clock {
	uint64_t now;	  /* nothing can be drawn before this */
	uint64_t sampled; /* the time of its latest sample */
	double pace;	  /* nanoseconds per instruction, once timestamps have been seen; else 0 */
};

/* The time of a sample that has no window. */
uint64_t clock_time_sample(struct thread_clock *clock, const struct sample *sample);
/* Ends the batch at its sample, and returns that time. */
uint64_t clock_time_window(struct thread_clock *clock, struct timeline *timeline,
			   const struct sample *sample, bool perf_clock);
/* Places a batch of full trace. */
void clock_time_passage(struct thread_clock *clock, struct timeline *timeline,
			const struct passage *passage);
