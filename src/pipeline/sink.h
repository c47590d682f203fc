/* Where the pipeline's results go: a format's writer, or a function of the library's caller. */
#pragma once

#include "countsfile/counts_file.h"
#include "output/writer.h"
#include "summary/summary.h"

struct batch;
struct input;
struct job;

/* Its functions are optional, get the target's writer, and are called one at a time, in order. */
struct sink {
	const char *name;
	unsigned needs;			/* enum format_needs */
	size_t groups;			/* that its counts are broken down into, or 0 */
	bool per_binary, one_recording; /* as in a format */
	bool (*record)(void *writer, const struct perf_record *record);
	bool (*sample)(void *writer, const struct sample *sample);
	bool (*passage)(void *writer, const struct passage *passage);
	/* For those who look at the stages rather than at a profile. */
	bool (*job)(void *writer, const struct batch *batch, const struct job *job);
	bool (*input)(void *writer, const struct input *input);
};

/* One output, and the inputs that go into it. */
struct target {
	const char *const *paths;
	size_t path_count;
	struct profile profile; /* its events and basis are the reader's; the rest is delivery's */
	struct store store;
	const char *total; /* the path of an input that must not be skipped, or NULL */
	struct summary *summary;
	void *writer;
	struct error *error; /* where the writer says why it failed */
};

/* The targets of a run. A failure of any of these ends it. */
struct targets {
	/* Called by the reader. NULL after the last, or with `error` set. */
	struct target *(*next)(void *context, struct error *error);
	/* Optional. Called in order, before a target's first delivery. */
	bool (*begin)(void *context, struct target *target);
	/* Optional. Called after its last, for several targets at once. */
	bool (*end)(void *context, struct target *target, struct error *error);
	void *context;
};

static inline struct sink sink_of_format(const struct format *format)
{
	return (struct sink){ .name = format->name,
			      .needs = format->needs,
			      .per_binary = format->per_binary,
			      .one_recording = format->one_recording,
			      .record = format->record,
			      .sample = format->sample,
			      .passage = format->passage };
}

static inline struct counts_use sink_counts_use(const struct sink *sink)
{
	return (struct counts_use){
		.counts = sink->needs & NEEDS_COUNTS && !(sink->needs & NEEDS_CONTEXTS),
		/* They have no stacks for their samples' windows, which a report can do without. */
		.stacks = sink->needs & (NEEDS_TRACE_STACKS | NEEDS_STORED_SAMPLES) &&
			  (!(sink->needs & NEEDS_WINDOW_STACKS) || sink->groups),
		.merges = sink->needs & NEEDS_STORE,
		.selected = sink->per_binary
	};
}

static inline void target_free(struct target *target)
{
	profile_free(&target->profile);
	store_free(&target->store);
}
