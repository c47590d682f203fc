/* A timeline in Chrome's trace event format, which is JSON. */
#include "base/io/outfile.h"
#include "base/json.h"
#include "output/timeline/timeline_internal.h"

#include <inttypes.h>

/* Readers hold microseconds in doubles, which lose the nanoseconds of later times. */
#define EXACT_TIME_LIMIT UINT64_C(1000000000000000)
/* Other threads may have trace from before the first event that is written. */
#define ORIGIN_MARGIN UINT64_C(1000000000000)

struct chrome {
	struct outfile *file;
	struct json json;
	const struct labels *labels;
	struct text quoted;	   /* the labels' names as JSON strings */
	ARRAY(size_t) quoted_ends; /* by name */
	uint64_t origin;	   /* subtracted from every time */
	bool has_origin;
};

static void close_file(void *state)
{
	struct chrome *chrome = state;

	text_free(&chrome->quoted);
	array_free(&chrome->quoted_ends);
}

static void open_file(void *state, const struct output *output, struct labels *labels)
{
	struct chrome *chrome = state;

	chrome->labels = labels;
	chrome->file = output->file;
	chrome->json.text = outfile_text(chrome->file);
	json_open(&chrome->json, NULL, '{');
	json_open(&chrome->json, "traceEvents", '[');
}

static void add_label(struct chrome *chrome, const char *key, uint32_t label)
{
	size_t name = labels_at(chrome->labels, label)->name, start;

	while (chrome->quoted_ends.count <= name && !chrome->quoted.failed) {
		text_add_json(&chrome->quoted,
			      names_at(&chrome->labels->names, chrome->quoted_ends.count));
		if (!array_push(&chrome->quoted_ends, chrome->quoted.count))
			chrome->quoted.failed = true;
	}
	if (chrome->quoted.failed) {
		chrome->json.text->failed = true;
		return;
	}
	start = name ? chrome->quoted_ends.items[name - 1] : 0;
	json_raw(&chrome->json, key, chrome->quoted.items + start,
		 chrome->quoted_ends.items[name] - start);
}

/* Perfetto before v51 rounds down, and 1.001 as a double is less than that. Hence the last 1. */
static void add_microseconds(struct json *json, const char *key, bool negative,
			     uint64_t nanoseconds)
{
	unsigned rest = (unsigned)(nanoseconds % 1000);
	char fraction[] = { '.', (char)('0' + rest / 100), (char)('0' + rest / 10 % 10),
			    (char)('0' + rest % 10), '1' };
	char *at = json_begin(json, key, 21 + sizeof(fraction));

	if (at)
		json_end(json, mempcpy(put_decimal(mempcpy(at, "-", negative), nanoseconds / 1000),
				       fraction, sizeof(fraction)));
}

static struct json *begin_event(struct chrome *chrome, const char *phase,
				const struct track_id *track)
{
	struct json *json = &chrome->json;

	json_space(json, "\n");
	json_open(json, NULL, '{');
	json_word(json, "ph", phase);
	json_unsigned(json, "pid", (uint32_t)track->pid);
	json_unsigned(json, "tid", (uint32_t)track->tid);
	return json;
}

static void add_time(struct chrome *chrome, uint64_t time)
{
	if (!chrome->has_origin && time > EXACT_TIME_LIMIT)
		chrome->origin = (time / ORIGIN_MARGIN - 1) * ORIGIN_MARGIN;
	chrome->has_origin = true;
	add_microseconds(&chrome->json, "ts", time < chrome->origin,
			 time < chrome->origin ? chrome->origin - time : time - chrome->origin);
}

static void add_slice(void *state, const struct track_id *track, const struct slice *slice)
{
	struct json *json = begin_event(state, "X", track);

	add_time(state, slice->start);
	add_microseconds(json, "dur", false, slice->end - slice->start);
	add_label(state, "name", slice->label);
	json_word(json, "cat", timing_category(slice->timing));
	json_close(json, "}");
}

static struct json *begin_instant(struct chrome *chrome, const struct track_id *track,
				  const char *name, const char *category, uint64_t time)
{
	struct json *json = begin_event(chrome, "i", track);

	add_time(chrome, time);
	json_word(json, "s", "t");
	json_string(json, "name", name);
	json_word(json, "cat", category);
	return json;
}

static void add_instant(void *state, const struct track_id *track, const struct instant *instant)
{
	json_close(begin_instant(state, track, instant_name(instant->kind), "gap", instant->time),
		   "}");
}

static void add_sample(void *state, const struct track_id *track, const struct sample *sample,
		       uint32_t label, uint64_t time)
{
	struct json *json =
		begin_instant(state, track, sample->event->name, sample_category(sample), time);

	json_open(json, "args", '{');
	add_label(state, "function", label);
	json_address(json, "ip", sample->ip.runtime);
	json_unsigned(json, "period", sample->period);
	if (sample->cpu >= 0)
		json_signed(json, "cpu", sample->cpu);
	json_close(json, "}}");
}

static void add_name(struct chrome *chrome, const struct track_id *track, const char *kind,
		     const char *name)
{
	struct json *json = begin_event(chrome, "M", track);

	json_unsigned(json, "ts", 0);
	json_word(json, "cat", "__metadata");
	json_word(json, "name", kind);
	json_open(json, "args", '{');
	json_string(json, "name", name);
	json_close(json, "}}");
}

static void name_track(void *state, const struct track_id *track, const char *thread,
		       const char *process)
{
	add_name(state, track, "thread_name", thread);
	if (process)
		add_name(state, track, "process_name", process);
}

static bool drain(void *state)
{
	return outfile_drain(((struct chrome *)state)->file);
}

static bool finish(void *state)
{
	struct chrome *chrome = state;
	struct json *json = &chrome->json;
	char origin[24];

	snprintf(origin, sizeof(origin), "%" PRIu64, chrome->origin);
	json_close(json, "\n]");
	json_space(json, "\n");
	json_word(json, "displayTimeUnit", "ns");
	json_space(json, "\n");
	json_open(json, "otherData", '{');
	json_word(json, "producer", "auxprof " AUXPROF_VERSION);
	json_word(json, "time_origin_ns", origin);
	json_close(json, "}}\n");
	return outfile_commit(chrome->file);
}

static const struct encoder encoder = {
	.default_limit = 1000000,
	.state_size = sizeof(struct chrome),
	.open = open_file,
	.end = add_slice,
	.instant = add_instant,
	.sample = add_sample,
	.name = name_track,
	.drain = drain,
	.finish = finish,
	.close = close_file,
};

const struct format chrome_format = {
	.name = "chrome",
	.extension = ".json",
	.needs = NEEDS_CALLERS,
	.encoder = &encoder,
	TIMELINE_WRITER,
};
