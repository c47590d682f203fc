/* Samples with their call stacks, from which Perfetto draws its flame graph. */
#include "output/timeline/timeline_internal.h"

#include "symbol/symbols.h"

enum {
	STACK_NODE_LIMIT = 1 << 18 /* beyond which stacks are forgotten, and interned anew */
};

/* Something of one sequence. */
struct interned {
	uint64_t sequence, key;
	uint64_t iid;	/* or the first of several; 0 until it is written */
	uint64_t count; /* of a place's frames, or of a CPU's events */
};

void perfetto_samples_init(struct perfetto_samples *samples, struct perfetto_stream *stream,
			   const struct labels *labels)
{
	struct table empty = TABLE_OF(struct interned, iid);

	*samples = (struct perfetto_samples){ .stream = stream, .labels = labels };
	samples->events = samples->counters = samples->mappings = empty;
	samples->functions = samples->places = samples->stacks = empty;
}

void perfetto_samples_free(struct perfetto_samples *samples)
{
	table_free(&samples->events);
	table_free(&samples->counters);
	table_free(&samples->mappings);
	table_free(&samples->functions);
	table_free(&samples->places);
	table_free(&samples->stacks);
	array_free(&samples->frames);
}

/* NULL when memory runs out. */
static struct interned *find(const struct perfetto_samples *samples, struct table *table,
			     uint64_t sequence, uint64_t key)
{
	struct interned *found = table_intern(table, (uint64_t[]){ sequence, key });

	if (!found)
		perfetto_stream_fail(samples->stream);
	return found;
}

static uint32_t sequence_of(struct perfetto_samples *samples, const struct event *event)
{
	uint32_t sequence = PERFETTO_EVENT_SEQUENCE + 1 + event->index;
	struct interned *known = find(samples, &samples->events, sequence, 0);
	Perfetto__SampleDefaults sample = PERFETTO__SAMPLE_DEFAULTS__INIT;
	Perfetto__Timebase timebase = PERFETTO__TIMEBASE__INIT;
	Perfetto__Defaults defaults = PERFETTO__DEFAULTS__INIT;
	Perfetto__Packet packet = PERFETTO__PACKET__INIT;

	if (!known || known->iid)
		return sequence;
	known->iid = sequence;
	timebase.name = perfetto_name(samples->stream, event->name);
	sample.timebase = &timebase;
	defaults.sample = &sample;
	packet.defaults = &defaults;
	packet.has_sequence_flags = true;
	packet.sequence_flags = PERFETTO_STATE_CLEARED;
	perfetto_add_packet(samples->stream, sequence, &packet);
	return sequence;
}

static uint64_t mapping_of(struct perfetto_samples *samples, uint32_t sequence, struct image *image)
{
	struct interned *known = find(samples, &samples->mappings, sequence, (uintptr_t)image);
	Perfetto__Text path, build_id = PERFETTO__TEXT__INIT;
	Perfetto__Interned interned = PERFETTO__INTERNED__INIT;
	Perfetto__Mapping mapping = PERFETTO__MAPPING__INIT;
	struct build_id id = { 0 };
	const char *name;

	if (!known || known->iid)
		return known ? known->iid : 0;
	known->iid = samples->mappings.count;
	name = image ? image_name(image) : "[unknown]";
	if (image)
		id = image_build_id(image);
	/* Perfetto puts a slash before each part of a path. */
	path = perfetto_text(samples->stream, known->iid, name + (*name == '/'));
	build_id.text = (ProtobufCBinaryData){ id.size, id.bytes };
	mapping.iid = mapping.path_iid = mapping.build_id_iid = build_id.iid = known->iid;
	interned.mapping_path = &path;
	interned.build_id = &build_id;
	interned.mapping = &mapping;
	perfetto_intern(samples->stream, sequence, &interned);
	return known->iid;
}

/* `key` is the same wherever the name is. */
static uint64_t function_of(struct perfetto_samples *samples, uint32_t sequence, const void *key,
			    const char *name)
{
	struct interned *known = find(samples, &samples->functions, sequence, (uintptr_t)key);
	Perfetto__Interned interned = PERFETTO__INTERNED__INIT;
	Perfetto__Text text;

	if (!known || known->iid)
		return known ? known->iid : 0;
	known->iid = samples->functions.count;
	text = perfetto_text(samples->stream, known->iid, name);
	interned.function_name = &text;
	perfetto_intern(samples->stream, sequence, &interned);
	return known->iid;
}

/* A frame for the function at the place, then one for each that is inlined there. */
static void intern_frames(struct perfetto_samples *samples, uint32_t sequence,
			  struct interned *known)
{
	struct image *image = images_at(samples->labels->images, place_image(known->key));
	Perfetto__Interned interned = PERFETTO__INTERNED__INIT;
	Perfetto__Frame frame = PERFETTO__FRAME__INIT;
	uint64_t offset = place_offset(known->key);
	const struct source_frame *sources = NULL;
	size_t count = image ? image_frames(image, offset, &sources) : 0;
	char buffer[256];

	known->iid = samples->frame_count + 1;
	known->count = MAX(count, 1);
	frame.mapping_iid = mapping_of(samples, sequence, image);
	if (!image || !image_address(image, offset, &frame.address))
		frame.address = offset;
	interned.frame = &frame;
	for (size_t i = known->count; i-- > 0;) {
		frame.iid = ++samples->frame_count;
		frame.function_name_iid =
			count ? function_of(samples, sequence, sources[i].name, sources[i].name)
			      : function_of(samples, sequence, image,
					    image_placeholder(image, buffer));
		perfetto_intern(samples->stream, sequence, &interned);
	}
}

static uint64_t stack_of(struct perfetto_samples *samples, uint32_t sequence,
			 const struct sample *sample)
{
	Perfetto__Interned interned = PERFETTO__INTERNED__INIT;
	Perfetto__CallStack stack = PERFETTO__CALL_STACK__INIT;
	struct interned *node = NULL;

	if (samples->stacks.count > STACK_NODE_LIMIT)
		table_clear(&samples->stacks);
	samples->frames.count = 0;
	for (size_t i = sample->caller_count + 1; i-- > 0;) {
		struct interned *place = find(samples, &samples->places, sequence,
					      labels_frame_place(samples->labels, sample, i));

		if (place && !place->iid)
			intern_frames(samples, sequence, place);
		if (!place || !array_reserve(&samples->frames, place->count)) {
			perfetto_stream_fail(samples->stream);
			return 0;
		}
		for (uint64_t inlined = 0; inlined < place->count; inlined++)
			samples->frames.items[samples->frames.count++] = place->iid + inlined;
		/* A frame's ID tells its sequence, so a node's key has room for its parent. */
		node = find(samples, &samples->stacks,
			    node ? table_index(&samples->stacks, node) + 1 : 0, place->iid);
		if (!node)
			return 0;
	}
	if (!node || node->iid)
		return node ? node->iid : 0;
	stack.iid = node->iid = ++samples->stack_count;
	stack.frame_iids = samples->frames.items;
	stack.n_frame_iids = samples->frames.count;
	interned.call_stack = &stack;
	perfetto_intern(samples->stream, sequence, &interned);
	return stack.iid;
}

void perfetto_samples_add(struct perfetto_samples *samples, const struct track_id *track,
			  const struct sample *sample, uint64_t time)
{
	uint32_t sequence = sequence_of(samples, sample->event),
		 cpu = (uint32_t)MAX(sample->cpu, 0);
	struct interned *counter = find(samples, &samples->counters, sequence, cpu);
	Perfetto__Sample packed = PERFETTO__SAMPLE__INIT;
	Perfetto__Packet packet = PERFETTO__PACKET__INIT;

	if (!counter)
		return;
	packed.cpu = cpu;
	packed.pid = (uint32_t)track->pid;
	packed.tid = (uint32_t)track->tid;
	packed.call_stack_iid = stack_of(samples, sequence, sample);
	packed.mode =
		sample->kernel ? PERFETTO__SAMPLE__MODE__KERNEL : PERFETTO__SAMPLE__MODE__USER;
	packed.event_count = counter->count += sample->period;
	packet.sample = &packed;
	packet.has_timestamp = true;
	packet.timestamp = time;
	perfetto_add_packet(samples->stream, sequence, &packet);
}
