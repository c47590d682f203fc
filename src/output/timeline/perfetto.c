/* A timeline in Perfetto's own format. */
#include "output/timeline/timeline_internal.h"
#include "symbol/symbols.h"

/* Among the IDs of categories and names, those of instants come first. */
enum {
	FIRST_INSTANT_IID = 1,
	FIRST_SLICE_IID = FIRST_INSTANT_IID + INSTANT_COUNT,
};

/* Threads have the numbers below. */
#define FIRST_PROCESS_UUID (UINT64_C(1) << 32)

enum label_state {
	LABEL_UNSEEN,
	LABEL_NAMED,
	LABEL_WITH_SOURCE,
};

struct perfetto {
	struct perfetto_stream *stream;
	struct perfetto_samples samples;
	const struct labels *labels;
	ARRAY(uint8_t) label_states;
	ARRAY(bool) tracks_described;
};

static void close_file(void *state)
{
	struct perfetto *perfetto = state;

	perfetto_samples_free(&perfetto->samples);
	if (perfetto->stream)
		perfetto_stream_close(perfetto->stream);
	array_free(&perfetto->label_states);
	array_free(&perfetto->tracks_described);
}

/* `name` may be NULL. */
static void intern_category(struct perfetto *perfetto, uint32_t iid, const char *category,
			    const char *name)
{
	Perfetto__Text category_text = perfetto_text(perfetto->stream, iid, category);
	Perfetto__Text name_text = perfetto_text(perfetto->stream, iid, name ? name : "");
	Perfetto__Interned interned = PERFETTO__INTERNED__INIT;

	interned.category = &category_text;
	interned.event_name = name ? &name_text : NULL;
	perfetto_intern(perfetto->stream, PERFETTO_EVENT_SEQUENCE, &interned);
}

static void open_file(void *state, const struct output *output, struct labels *labels)
{
	struct perfetto *perfetto = state;

	perfetto->labels = labels;
	perfetto->stream = perfetto_stream_open(output);
	if (!perfetto->stream)
		return;
	perfetto_samples_init(&perfetto->samples, perfetto->stream, labels);
	for (enum instant_kind kind = 0; kind < INSTANT_COUNT; kind++)
		intern_category(perfetto, FIRST_INSTANT_IID + kind, "gap", instant_name(kind));
	for (enum slice_timing timing = 0; timing < TIMING_COUNT; timing++)
		intern_category(perfetto, FIRST_SLICE_IID + timing, timing_category(timing), NULL);
}

static void add_track(struct perfetto *perfetto, Perfetto__Track *track)
{
	Perfetto__Packet packet = PERFETTO__PACKET__INIT;

	packet.track = track;
	perfetto_add_packet(perfetto->stream, PERFETTO_EVENT_SEQUENCE, &packet);
}

static void describe_thread(struct perfetto *perfetto, const struct track_id *id, char *name)
{
	Perfetto__Thread thread = PERFETTO__THREAD__INIT;
	Perfetto__Track track = PERFETTO__TRACK__INIT;

	thread.pid = id->pid;
	thread.tid = id->tid;
	thread.name = name;
	track.uuid = id->number + 1;
	track.thread = &thread;
	add_track(perfetto, &track);
}

static void describe_new_thread(struct perfetto *perfetto, const struct track_id *id)
{
	while (perfetto->tracks_described.count <= id->number) {
		if (!array_push(&perfetto->tracks_described, false)) {
			perfetto_stream_fail(perfetto->stream);
			return;
		}
	}
	perfetto->tracks_described.items[id->number] = true;
	describe_thread(perfetto, id, NULL);
}

static uint32_t uuid_of(struct perfetto *perfetto, const struct track_id *id)
{
	if (id->number >= perfetto->tracks_described.count ||
	    !perfetto->tracks_described.items[id->number])
		describe_new_thread(perfetto, id);
	return id->number + 1;
}

static void name_track(void *state, const struct track_id *id, const char *thread,
		       const char *process_name)
{
	struct perfetto *perfetto = state;
	Perfetto__Process process = PERFETTO__PROCESS__INIT;
	Perfetto__Track track = PERFETTO__TRACK__INIT;

	describe_thread(perfetto, id, perfetto_name(perfetto->stream, thread));
	if (!process_name)
		return;
	process.pid = id->pid;
	process.name = perfetto_name(perfetto->stream, process_name);
	track.uuid = FIRST_PROCESS_UUID + (uint32_t)id->pid;
	track.process = &process;
	add_track(perfetto, &track);
}

static enum label_state intern_label(struct perfetto *perfetto, uint32_t label)
{
	place_t entry = labels_at(perfetto->labels, label)->entry;
	struct image *image = images_at(perfetto->labels->images, place_image(entry));
	Perfetto__Text name = perfetto_text(perfetto->stream, FIRST_SLICE_IID + label,
					    labels_name(perfetto->labels, label));
	Perfetto__SourceLocation source = PERFETTO__SOURCE_LOCATION__INIT;
	Perfetto__Interned interned = PERFETTO__INTERNED__INIT;
	const struct source_frame *frames = NULL;
	size_t count = image ? image_frames(image, place_offset(entry), &frames) : 0;

	interned.event_name = &name;
	if (count && *frames[count - 1].file) {
		const struct source_frame *function = &frames[count - 1];

		source.iid = name.iid;
		source.file = perfetto_name(perfetto->stream, function->file);
		source.line = function->function_line ? function->function_line : function->line;
		interned.source_location = &source;
	}
	perfetto_intern(perfetto->stream, PERFETTO_EVENT_SEQUENCE, &interned);
	return interned.source_location ? LABEL_WITH_SOURCE : LABEL_NAMED;
}

static void begin_slice(void *state, const struct track_id *track, const struct slice *slice)
{
	struct perfetto *perfetto = state;
	uint32_t iid = FIRST_SLICE_IID + slice->label;
	uint8_t *label_state;

	while (perfetto->label_states.count <= slice->label) {
		if (iid >> PERFETTO_NAME_BITS ||
		    !array_push(&perfetto->label_states, LABEL_UNSEEN)) {
			perfetto_stream_fail(perfetto->stream);
			return;
		}
	}
	label_state = &perfetto->label_states.items[slice->label];
	if (*label_state == LABEL_UNSEEN)
		*label_state = intern_label(perfetto, slice->label);
	perfetto_add_event(perfetto->stream,
			   (struct perfetto_event){ slice->start, uuid_of(perfetto, track),
						    iid % (1 << PERFETTO_NAME_BITS),
						    *label_state == LABEL_WITH_SOURCE,
						    (FIRST_SLICE_IID + slice->timing) % 8,
						    PERFETTO__TRACK_EVENT__TYPE__BEGIN });
}

static void end_slice(void *state, const struct track_id *track, const struct slice *slice)
{
	struct perfetto *perfetto = state;

	perfetto_add_event(perfetto->stream,
			   (struct perfetto_event){ slice->end, uuid_of(perfetto, track),
						    .type = PERFETTO__TRACK_EVENT__TYPE__END });
}

static void add_instant(void *state, const struct track_id *track, const struct instant *instant)
{
	struct perfetto *perfetto = state;
	uint32_t iid = FIRST_INSTANT_IID + instant->kind;

	perfetto_add_event(perfetto->stream,
			   (struct perfetto_event){ instant->time, uuid_of(perfetto, track),
						    iid % 8, false, iid % 8,
						    PERFETTO__TRACK_EVENT__TYPE__INSTANT });
}

static void add_sample(void *state, const struct track_id *track, const struct sample *sample,
		       uint32_t label, uint64_t time)
{
	struct perfetto *perfetto = state;
	Perfetto__Annotation function = PERFETTO__ANNOTATION__INIT, ip = function,
			     period = function, cpu = function;
	Perfetto__TrackEvent mark = PERFETTO__TRACK_EVENT__INIT;
	Perfetto__Packet packet = PERFETTO__PACKET__INIT;

	function.name = "function";
	function.text = perfetto_name(perfetto->stream, labels_name(perfetto->labels, label));
	ip.name = "ip";
	ip.pointer = sample->ip.runtime;
	period.name = "period";
	period.number = sample->period;
	cpu.name = "cpu";
	cpu.number = (uint64_t)sample->cpu;
	ip.has_pointer = period.has_number = cpu.has_number = true;
	mark.annotations = (Perfetto__Annotation *[]){ &function, &ip, &period, &cpu };
	mark.n_annotations = sample->cpu < 0 ? 3 : 4;
	mark.type = PERFETTO__TRACK_EVENT__TYPE__INSTANT;
	mark.track_uuid = uuid_of(perfetto, track);
	mark.name = perfetto_name(perfetto->stream, sample->event->name);
	mark.category = (char *)sample_category(sample);
	packet.track_event = &mark;
	packet.has_timestamp = packet.has_clock_id = true;
	packet.timestamp = time;
	packet.clock_id = PERFETTO_BOOT_CLOCK;
	perfetto_add_in_order(perfetto->stream, &packet);
	perfetto_samples_add(&perfetto->samples, track, sample, time);
}

static bool drain(void *state)
{
	return perfetto_stream_drain(((struct perfetto *)state)->stream);
}

static bool finish(void *state)
{
	return perfetto_stream_commit(((struct perfetto *)state)->stream);
}

static const struct encoder encoder = {
	.default_limit = 5000000,
	.state_size = sizeof(struct perfetto),
	.open = open_file,
	.begin = begin_slice,
	.end = end_slice,
	.instant = add_instant,
	.sample = add_sample,
	.name = name_track,
	.drain = drain,
	.finish = finish,
	.close = close_file,
};

const struct format perfetto_format = {
	.name = "perfetto",
	.extension = ".pftrace",
	.needs = NEEDS_CALLERS | NEEDS_DEEP_CALLERS,
	.is_binary = true,
	.read_in_gzip = true,
	.encoder = &encoder,
	TIMELINE_WRITER,
};
