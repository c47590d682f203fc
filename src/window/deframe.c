#include "window/deframe.h"

#define FRAME_SYNC UINT32_C(0x7fffffff)
#define EVEN_LOW_BITS UINT64_C(0x0001000100010001)

/* ID 0 is padding, and those from 0x70 up are the formatter's own. */
static bool carries_trace(unsigned id)
{
	return id && id < 0x70;
}

static bool add_byte(struct deframer *deframer, uint8_t byte)
{
	deframer->unowned += !deframer->id_seen;
	return !carries_trace(deframer->id) || array_push(&deframer->streams[deframer->id], byte);
}

/* An even byte is a new ID or data; the last byte has a bit for each: its delay, or its bit 0. */
static bool split_frame(struct deframer *deframer, const uint8_t *frame)
{
	bool added = true;

	for (unsigned at = 0; at < FRAME_SIZE; at += 2) {
		uint8_t extra = frame[FRAME_SIZE - 1] >> at / 2 & 1;
		bool is_id = frame[at] & 1, has_next = at + 2 < FRAME_SIZE,
		     delayed = is_id && extra;

		if (!is_id)
			added &= add_byte(deframer, frame[at] | extra);
		if (has_next && delayed)
			added &= add_byte(deframer, frame[at + 1]);
		if (is_id) {
			deframer->id = frame[at] >> 1;
			deframer->id_seen = true;
		}
		if (has_next && !delayed)
			added &= add_byte(deframer, frame[at + 1]);
	}
	return added;
}

/* Moves bit n of four to bit 16n. */
static uint64_t spread(uint64_t bits)
{
	return (bits & 0xf) * UINT64_C(0x0000200040008001) & EVEN_LOW_BITS;
}

size_t deframe(struct deframer *deframer, const uint8_t *bytes, size_t size, bool *barrier)
{
	size_t at = 0;

	*barrier = false;
	for (; size - at >= FRAME_SIZE && !*barrier; at += FRAME_SIZE) {
		struct byte_stream *stream = &deframer->streams[deframer->id];
		uint64_t halves[2];

		memcpy(halves, bytes + at, FRAME_SIZE);
		if (!((halves[0] | halves[1]) & EVEN_LOW_BITS) && carries_trace(deframer->id)) {
			/* The usual frame: fifteen bytes of data and no change of ID. */
			if (!array_reserve(stream, FRAME_SIZE))
				return SIZE_MAX;
			halves[0] |= spread(halves[1] >> 56);
			halves[1] |= spread(halves[1] >> 60);
			memcpy(stream->items + stream->count, halves, FRAME_SIZE);
			stream->count += FRAME_SIZE - 1;
		} else if ((uint32_t)halves[0] == FRAME_SYNC) {
			*barrier = true;
			deframer->id = 0;
			deframer->id_seen = false;
		} else if (!split_frame(deframer, bytes + at)) {
			return SIZE_MAX;
		}
	}
	return at;
}

void deframer_free(struct deframer *deframer)
{
	for (size_t id = 0; id < TRACE_ID_COUNT; id++)
		array_free(&deframer->streams[id]);
}
