/* The packets of a Perfetto trace, in parts that are encoded and compressed on other threads. */
#include "output/timeline/timeline_internal.h"

#include "base/parallel.h"

#include <zlib.h>

enum {
	/* Perfetto asks for compressed packets under 512 KB. */
	EVENTS_PER_PART = 16384,
	PACKET_BYTES_PER_PART = 128 << 10,
	MOST_PARTS_PER_ROUND = 16,
	DIFFERENCE_CLOCK = 64, /* the first that a sequence may define */
	PATTERN_BITS = 11,
	PATTERN_SIZE = 48,
	TIMESTAMP_AT = 3, /* in a pattern: after the packet's tag and size, and its own tag */
};

/*
 * protobuf-c would take longer over a packet than decoding took over the call. So it packs each
 * kind of event once for each size of timestamp, and copies of that get their own timestamps.
 */
struct pattern {
	uint64_t event;
	uint8_t timestamp_size; /* 0 while unused */
	bool absolute;
	uint8_t size;
	uint8_t bytes[PATTERN_SIZE];
};

struct part {
	struct text packets; /* then with the events behind them, and at last compressed */
	struct text compressed;
	ARRAY(struct perfetto_event) events;
	/* An event with no type stands for as many of these bytes as its time says. */
	struct text packed_events;
	struct pattern *patterns;
};

struct perfetto_stream {
	struct part parts[ORDERED_SLOTS], *part;
	struct ordered_parts order;
	const struct output *output;
	struct outfile *file;
	struct text names[2];
	unsigned name_count;
	bool failed; /* memory ran out */
};

static void pack(struct text *text, Perfetto__Packet *packet)
{
	Perfetto__Trace trace = PERFETTO__TRACE__INIT;
	char *at;

	trace.packets = &packet;
	trace.n_packets = 1;
	at = text_reserve(text, perfetto__trace__get_packed_size(&trace));
	if (at)
		text->count += perfetto__trace__pack(&trace, (uint8_t *)at);
}

static void pack_in_sequence(struct text *text, uint32_t sequence, Perfetto__Packet *packet)
{
	packet->has_sequence_id = true;
	packet->sequence_id = sequence;
	pack(text, packet);
}

/* Always to 0: Perfetto stops using a clock whose snapshots go back in time. */
static void reset_clock(struct text *text)
{
	Perfetto__Clock boot = PERFETTO__CLOCK__INIT, differences = PERFETTO__CLOCK__INIT;
	Perfetto__ClockSnapshot snapshot = PERFETTO__CLOCK_SNAPSHOT__INIT;
	Perfetto__Packet packet = PERFETTO__PACKET__INIT;

	boot.id = PERFETTO_BOOT_CLOCK;
	differences.id = DIFFERENCE_CLOCK;
	differences.is_incremental = true;
	snapshot.clocks = (Perfetto__Clock *[]){ &boot, &differences };
	snapshot.n_clocks = 2;
	packet.clock_snapshot = &snapshot;
	pack_in_sequence(text, PERFETTO_EVENT_SEQUENCE, &packet);
}

static void pack_event(struct text *text, const struct perfetto_event *event, uint64_t timestamp,
		       bool absolute)
{
	Perfetto__TrackEvent packed = PERFETTO__TRACK_EVENT__INIT;
	Perfetto__Packet packet = PERFETTO__PACKET__INIT;

	packed.type = event->type;
	packed.track_uuid = event->track;
	packed.has_category_iid = event->category != 0;
	packed.category_iid = event->category;
	packed.has_name_iid = event->name != 0;
	packed.has_source_location_iid = event->has_source != 0;
	packed.name_iid = packed.source_location_iid = event->name;
	packet.track_event = &packed;
	packet.has_timestamp = true;
	packet.timestamp = timestamp;
	packet.has_clock_id = absolute;
	packet.clock_id = PERFETTO_BOOT_CLOCK;
	pack_in_sequence(text, PERFETTO_EVENT_SEQUENCE, &packet);
}

static void encode_event(struct part *part, const struct perfetto_event *event, uint64_t timestamp,
			 bool absolute)
{
	uint8_t timestamp_size = (uint8_t)((70 - __builtin_clzll(timestamp | 1)) / 7);
	struct text *text = &part->packets;
	struct pattern *pattern;
	uint8_t *at;
	uint64_t key;

	if (text->capacity - text->count <= PATTERN_SIZE && !text_reserve(text, PATTERN_SIZE))
		return;
	at = (uint8_t *)text->items + text->count;
	memcpy(&key, &event->track, sizeof(key));
	pattern = &part->patterns[hash_mix(timestamp_size * UINT64_C(0x10001), key) >>
				  (64 - PATTERN_BITS)];
	if (pattern->event != key || pattern->timestamp_size != timestamp_size ||
	    pattern->absolute != absolute) {
		size_t start = text->count;

		pack_event(text, event, timestamp, absolute);
		*pattern = (struct pattern){
			key, timestamp_size, absolute, (uint8_t)(text->count - start), { 0 }
		};
		memcpy(pattern->bytes, text->items + start, pattern->size);
		return;
	}
	memcpy(at, pattern->bytes, PATTERN_SIZE);
	text->count += pattern->size;
	for (at += TIMESTAMP_AT; timestamp > 127; timestamp >>= 7)
		*at++ = (uint8_t)(timestamp | 128);
	*at = (uint8_t)timestamp;
}

static void encode_events(struct part *part)
{
	uint64_t clock = UINT64_MAX;
	const char *packed = part->packed_events.items;
	uint32_t track = 0;

	array_each(event, &part->events) {
		if (!event->type) {
			text_add_bytes(&part->packets, packed, event->time);
			packed += event->time;
			continue;
		}
		/* Another thread goes on from its own time. Within one, a step back is brief. */
		if (event->time < clock && event->track != track) {
			reset_clock(&part->packets);
			clock = 0;
		}
		track = event->track;
		encode_event(part, event, event->time - (event->time < clock ? 0 : clock),
			     event->time < clock);
		clock = MAX(clock, event->time);
	}
	part->events.count = part->packed_events.count = 0;
}

static void encode_part(void *context, size_t slot)
{
	struct part *part = &((struct perfetto_stream *)context)->parts[slot];
	Perfetto__Packet packet = PERFETTO__PACKET__INIT;
	uLongf size;
	char *room;

	if (!part->patterns)
		part->patterns = calloc(1 << PATTERN_BITS, sizeof(*part->patterns));
	if (part->patterns)
		encode_events(part);
	size = compressBound(part->packets.count);
	room = text_reserve(&part->compressed, size);
	if (!part->patterns || !room ||
	    compress2((Bytef *)room, &size, (const Bytef *)part->packets.items, part->packets.count,
		      Z_BEST_SPEED) != Z_OK) {
		part->packets.failed = true;
		return;
	}
	packet.has_compressed_packets = true;
	packet.compressed_packets = (ProtobufCBinaryData){ size, (uint8_t *)room };
	part->packets.count = 0;
	pack(&part->packets, &packet);
}

static bool write_part(void *context, size_t slot)
{
	struct perfetto_stream *stream = context;
	struct text *packets = &stream->parts[slot].packets;
	size_t size = packets->count;

	packets->count = 0;
	return packets->failed ? fail_memory(stream->output->error)
			       : outfile_write(stream->file, packets->items, size);
}

static bool end_part(struct perfetto_stream *stream)
{
	bool written = ordered_parts_add(&stream->order);

	stream->part = &stream->parts[stream->order.slot];
	return written;
}

bool perfetto_stream_drain(struct perfetto_stream *stream)
{
	if (stream->failed || stream->part->packets.failed)
		return fail_memory(stream->output->error);
	if (stream->part->events.count < EVENTS_PER_PART &&
	    stream->part->packets.count + stream->part->packed_events.count < PACKET_BYTES_PER_PART)
		return true;
	return end_part(stream);
}

bool perfetto_stream_commit(struct perfetto_stream *stream)
{
	const struct part *last = stream->part;

	if (stream->failed)
		return fail_memory(stream->output->error);
	return (!(last->events.count || last->packets.count || last->packets.failed) ||
		end_part(stream)) &&
	       ordered_parts_flush(&stream->order) && outfile_commit(stream->file);
}

void perfetto_stream_fail(struct perfetto_stream *stream)
{
	stream->failed = true;
}

void perfetto_add_event(struct perfetto_stream *stream, struct perfetto_event event)
{
	stream->failed |= !array_push(&stream->part->events, event);
}

void perfetto_add_in_order(struct perfetto_stream *stream, Perfetto__Packet *packet)
{
	struct text *text = &stream->part->packed_events;
	size_t start = text->count;

	pack_in_sequence(text, PERFETTO_EVENT_SEQUENCE, packet);
	stream->failed |= text->failed;
	perfetto_add_event(stream, (struct perfetto_event){ .time = text->count - start });
}

void perfetto_add_packet(struct perfetto_stream *stream, uint32_t sequence,
			 Perfetto__Packet *packet)
{
	pack_in_sequence(&stream->part->packets, sequence, packet);
}

void perfetto_intern(struct perfetto_stream *stream, uint32_t sequence,
		     Perfetto__Interned *interned)
{
	Perfetto__Packet packet = PERFETTO__PACKET__INIT;

	packet.interned = interned;
	perfetto_add_packet(stream, sequence, &packet);
}

char *perfetto_name(struct perfetto_stream *stream, const char *name)
{
	struct text *text = &stream->names[stream->name_count++ % COUNT_OF(stream->names)];

	text->count = 0;
	text_add_name(text, name, "");
	stream->failed |= text->failed;
	return (char *)text_string(text);
}

Perfetto__Text perfetto_text(struct perfetto_stream *stream, uint64_t iid, const char *name)
{
	Perfetto__Text text = PERFETTO__TEXT__INIT;
	char *valid = perfetto_name(stream, name);

	text.iid = iid;
	text.text = (ProtobufCBinaryData){ strlen(valid), (uint8_t *)valid };
	return text;
}

struct perfetto_stream *perfetto_stream_open(const struct output *output)
{
	struct perfetto_stream *stream = calloc(1, sizeof(*stream));
	Perfetto__Defaults defaults = PERFETTO__DEFAULTS__INIT;
	Perfetto__Packet first = PERFETTO__PACKET__INIT;

	if (!stream) {
		(void)fail_memory(output->error);
		return NULL;
	}
	stream->output = output;
	stream->order = (struct ordered_parts){ output->threads,
						MIN(4 * output->threads, MOST_PARTS_PER_ROUND),
						encode_part, write_part, .context = stream };
	stream->part = stream->parts;
	stream->file = output->file;
	defaults.has_clock_id = true;
	defaults.clock_id = DIFFERENCE_CLOCK;
	first.defaults = &defaults;
	first.has_sequence_flags = true;
	first.sequence_flags = PERFETTO_STATE_CLEARED;
	perfetto_add_packet(stream, PERFETTO_EVENT_SEQUENCE, &first);
	return stream;
}

void perfetto_stream_close(struct perfetto_stream *stream)
{
	ordered_parts_stop(&stream->order);
	for (struct part *part = stream->parts; part < stream->parts + ORDERED_SLOTS; part++) {
		text_free(&part->packets);
		text_free(&part->compressed);
		text_free(&part->packed_events);
		array_free(&part->events);
		free(part->patterns);
	}
	for (size_t i = 0; i < COUNT_OF(stream->names); i++)
		text_free(&stream->names[i]);
	free(stream);
}
