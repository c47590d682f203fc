/* A timeline in Chrome's trace event format, which is JSON. */
#include "base/io/outfile.h"
#include "base/path.h"
#include "output/timeline/timeline_internal.h"

#include <inttypes.h>

/* Readers hold microseconds in doubles, which lose the nanoseconds of later times. */
#define EXACT_TIME_LIMIT UINT64_C(1000000000000000)
/* Other threads may have trace from before the first event that is written. */
#define ORIGIN_MARGIN UINT64_C(1000000000000)

struct chrome {
	struct outfile *file;
	struct text *text;
	const struct labels *labels;
	struct text quoted;	   /* the labels' names as JSON strings */
	ARRAY(size_t) quoted_ends; /* by name */
	uint64_t origin;	   /* subtracted from every time */
	bool has_origin, has_events;
};

static void close_file(void *state)
{
	struct chrome *chrome = state;

	outfile_close(chrome->file);
	text_free(&chrome->quoted);
	array_free(&chrome->quoted_ends);
	free(chrome);
}

static void *open_file(const struct output *output, struct labels *labels)
{
	struct chrome *chrome = calloc(1, sizeof(*chrome));

	if (!chrome) {
		(void)fail_memory(output->error);
		return NULL;
	}
	chrome->labels = labels;
	chrome->file =
		outfile_open(output->path, path_ends_with(output->path, ".gz") ? OUTFILE_GZIP : 0,
			     output->error);
	if (!chrome->file) {
		close_file(chrome);
		return NULL;
	}
	chrome->text = outfile_text(chrome->file);
	return chrome;
}

static void add_label(struct chrome *chrome, uint32_t label)
{
	size_t name = labels_at(chrome->labels, label)->name, start;

	while (chrome->quoted_ends.count <= name && !chrome->quoted.failed) {
		text_add_json(&chrome->quoted,
			      names_at(&chrome->labels->names, chrome->quoted_ends.count));
		if (!array_push(&chrome->quoted_ends, chrome->quoted.count))
			chrome->quoted.failed = true;
	}
	if (chrome->quoted.failed) {
		chrome->text->failed = true;
		return;
	}
	start = name ? chrome->quoted_ends.items[name - 1] : 0;
	text_add_bytes(chrome->text, chrome->quoted.items + start,
		       chrome->quoted_ends.items[name] - start);
}

/* Perfetto before v51 rounds down, and 1.001 as a double is less than that. Hence the last 1. */
static void add_microseconds(struct text *text, uint64_t nanoseconds)
{
	unsigned rest = (unsigned)(nanoseconds % 1000);
	char fraction[] = { '.', (char)('0' + rest / 100), (char)('0' + rest / 10 % 10),
			    (char)('0' + rest % 10), '1' };

	text_add_decimal(text, nanoseconds / 1000);
	text_add_bytes(text, fraction, sizeof(fraction));
}

static void begin_event(struct chrome *chrome, const char *phase, const struct track_id *track)
{
	struct text *text = chrome->text;

	text_add(text, chrome->has_events ? ",\n{\"ph\":\"" : "{\"traceEvents\":[\n{\"ph\":\"");
	chrome->has_events = true;
	text_add(text, phase);
	text_add(text, "\",\"pid\":");
	text_add_decimal(text, (uint32_t)track->pid);
	text_add(text, ",\"tid\":");
	text_add_decimal(text, (uint32_t)track->tid);
}

static void add_time(struct chrome *chrome, uint64_t time)
{
	if (!chrome->has_origin && time > EXACT_TIME_LIMIT)
		chrome->origin = (time / ORIGIN_MARGIN - 1) * ORIGIN_MARGIN;
	chrome->has_origin = true;
	text_add(chrome->text, time < chrome->origin ? ",\"ts\":-" : ",\"ts\":");
	add_microseconds(chrome->text,
			 time < chrome->origin ? chrome->origin - time : time - chrome->origin);
}

static void add_slice(void *state, const struct track_id *track, const struct slice *slice)
{
	struct chrome *chrome = state;

	begin_event(chrome, "X", track);
	add_time(chrome, slice->start);
	text_add(chrome->text, ",\"dur\":");
	add_microseconds(chrome->text, slice->end - slice->start);
	text_add(chrome->text, ",\"name\":");
	add_label(chrome, slice->label);
	text_add(chrome->text, ",\"cat\":\"");
	text_add(chrome->text, timing_category(slice->timing));
	text_add(chrome->text, "\"}");
}

static void begin_instant(struct chrome *chrome, const struct track_id *track, const char *name,
			  const char *category, uint64_t time)
{
	begin_event(chrome, "i", track);
	add_time(chrome, time);
	text_add(chrome->text, ",\"s\":\"t\",\"name\":");
	text_add_json(chrome->text, name);
	text_add(chrome->text, ",\"cat\":");
	text_add_json(chrome->text, category);
}

static void add_instant(void *state, const struct track_id *track, enum instant_kind kind,
			uint64_t time)
{
	struct chrome *chrome = state;

	begin_instant(chrome, track, instant_name(kind), "gap", time);
	text_add(chrome->text, "}");
}

static void add_sample(void *state, const struct track_id *track, const struct sample *sample,
		       uint32_t label, uint64_t time)
{
	struct chrome *chrome = state;

	begin_instant(chrome, track, sample->event->name, sample_category(sample), time);
	text_add(chrome->text, ",\"args\":{\"function\":");
	add_label(chrome, label);
	text_printf(chrome->text, ",\"ip\":\"0x%" PRIx64 "\",\"period\":%" PRIu64,
		    sample->ip.runtime, sample->period);
	if (sample->cpu >= 0)
		text_printf(chrome->text, ",\"cpu\":%" PRId32, sample->cpu);
	text_add(chrome->text, "}}");
}

static void add_name(struct chrome *chrome, const struct track_id *track, const char *kind,
		     const char *name)
{
	begin_event(chrome, "M", track);
	text_printf(
		chrome->text,
		",\"ts\":0,\"cat\":\"__metadata\",\"name\":\"%s_name\",\"args\":{\"name\":", kind);
	text_add_json(chrome->text, name);
	text_add(chrome->text, "}}");
}

static void name_track(void *state, const struct track_id *track, const char *thread,
		       const char *process)
{
	add_name(state, track, "thread", thread);
	if (process)
		add_name(state, track, "process", process);
}

static bool drain(void *state)
{
	return outfile_drain(((struct chrome *)state)->file);
}

static bool finish(void *state)
{
	struct chrome *chrome = state;

	text_printf(
		chrome->text,
		"\n],\n\"displayTimeUnit\":\"ns\",\n\"otherData\":{\"producer\":\"" PACKAGE_STRING
		"\",\"time_origin_ns\":\"%" PRIu64 "\"}}\n",
		chrome->origin);
	return outfile_commit(chrome->file);
}

static void *open_writer(const struct output *output)
{
	static const struct encoder encoder = {
		.default_limit = 1000000,
		.open = open_file,
		.end = add_slice,
		.instant = add_instant,
		.sample = add_sample,
		.name = name_track,
		.drain = drain,
		.finish = finish,
		.close = close_file,
	};

	return tracks_open(output, &encoder);
}

const struct format chrome_format = {
	.name = "chrome",
	.extension = ".json",
	.needs = NEEDS_CALLERS,
	.open = open_writer,
	.record = tracks_record,
	.sample = tracks_sample,
	.passage = tracks_passage,
	.finish = tracks_finish,
	.close = tracks_close,
};
