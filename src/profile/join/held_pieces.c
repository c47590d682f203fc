#include "profile/join/held_pieces.h"

#include "base/heap.h"
#include "base/reader.h"

enum {
	MAX_BYTES_IN_MEMORY = 16 << 20
};

/* Its bytes are the piece, and then its steps, views, times and any paces. */
struct held_entry {
	uint64_t time, number;
	uint8_t *bytes; /* or NULL if they are in the file */
	uint64_t offset;
	size_t size;
};

static bool is_before(const struct held_entry *a, const struct held_entry *b)
{
	return a->time < b->time || (a->time == b->time && a->number < b->number);
}

static bool pack(struct held_pieces *held, const void *items, size_t first, size_t end, size_t size)
{
	size_t total = (end - first) * size;

	if (!total || !array_reserve(&held->buffer, total))
		return !total;
	memcpy(held->buffer.items + held->buffer.count, (const uint8_t *)items + first * size,
	       total);
	held->buffer.count += total;
	return true;
}

#define PACK(held, array, first, end)                                                              \
	pack(held, (array)->items, first, end, sizeof(*(array)->items))

bool held_pieces_add(struct held_pieces *held, const struct held_piece *piece,
		     const struct flow *flow, struct error *error)
{
	struct held_entry entry = { .time = piece->time,
				    .number = held->added++,
				    .offset = held->scratch.size };
	const struct piece *own = &piece->piece;

	held->buffer.count = 0;
	if (!array_reserve(&held->heap, 1) || !pack(held, piece, 0, 1, sizeof(*piece)) ||
	    (flow &&
	     !(PACK(held, &flow->steps, own->first_step, own->end_step) &&
	       PACK(held, &flow->views, own->first_view, own->end_view) &&
	       PACK(held, &flow->times, own->first_time, own->end_time) &&
	       (!flow->paces.count || PACK(held, &flow->paces, own->first_step, own->end_step)))))
		return fail_memory(error);
	entry.size = held->buffer.count;
	if (held->bytes_in_memory < MAX_BYTES_IN_MEMORY) {
		entry.bytes = malloc(entry.size);
		if (!entry.bytes)
			return fail_memory(error);
		memcpy(entry.bytes, held->buffer.items, entry.size);
		held->bytes_in_memory += entry.size;
	} else if (scratch_append(&held->scratch, held->buffer.items, entry.size, error)) {
		held->count_in_file++;
	} else {
		return false;
	}
	heap_push(&held->heap, entry, is_before);
	return true;
}

bool held_pieces_any_by(const struct held_pieces *held, uint64_t time)
{
	return held->heap.count && held->heap.items[0].time <= time;
}

static bool unpack(struct reader *reader, void *items, size_t size)
{
	if (size)
		memcpy(items, read_bytes(reader, size), size);
	return true;
}

#define UNPACK(reader, array, number)                                                              \
	(array_reserve(array, number) &&                                                           \
	 unpack(reader, (array)->items, ((array)->count = (number)) * sizeof(*(array)->items)))

static bool restore(struct reader reader, struct held_piece *held, struct flow *flow)
{
	struct piece *piece = &held->piece;

	unpack(&reader, held, sizeof(*held));
	flow_clear(flow);
	piece->end_step -= piece->first_step;
	piece->end_view -= piece->first_view;
	piece->end_time -= piece->first_time;
	if (!UNPACK(&reader, &flow->steps, piece->end_step) ||
	    !UNPACK(&reader, &flow->views, piece->end_view) ||
	    !UNPACK(&reader, &flow->times, piece->end_time) ||
	    (reader.left && !UNPACK(&reader, &flow->paces, piece->end_step)))
		return false;
	array_each(mark, &flow->times)
		mark->step -= MIN(mark->step, piece->first_step);
	piece->first_step = piece->first_view = piece->first_time = 0;
	return array_push(&flow->pieces, *piece);
}

bool held_pieces_take(struct held_pieces *held, struct held_piece *piece, struct flow *flow,
		      struct error *error)
{
	struct held_entry entry = heap_pop(&held->heap, is_before);
	bool restored;

	/* The buffer has had room for it before. */
	if (!entry.bytes &&
	    !scratch_read(&held->scratch, entry.offset, held->buffer.items, entry.size, error))
		return false;
	restored = restore(reader_of(entry.bytes ? entry.bytes : held->buffer.items, entry.size),
			   piece, flow);
	if (entry.bytes)
		held->bytes_in_memory -= entry.size;
	else if (!--held->count_in_file)
		scratch_close(&held->scratch);
	free(entry.bytes);
	return restored || fail_memory(error);
}

void held_pieces_free(struct held_pieces *held)
{
	array_each(entry, &held->heap)
		free(entry->bytes);
	array_free(&held->heap);
	array_free(&held->buffer);
	scratch_close(&held->scratch);
}
