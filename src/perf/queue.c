#include "perf/queue.h"

#include <string.h>

static bool earlier(const struct queued_record *a, const struct queued_record *b)
{
	return a->time != b->time ? a->time < b->time : a->arrival < b->arrival;
}

static size_t memory_of(const struct queued_record *record)
{
	return sizeof(*record) + (record->copy ? record->size : 0);
}

bool queue_push(struct record_queue *queue, struct queued_record record, const uint8_t *bytes)
{
	struct queued_record *heap;
	size_t at = queue->heap.count;

	if (!array_reserve(&queue->heap, 1) || (bytes && !(record.copy = malloc(record.size))))
		return false;
	if (bytes)
		memcpy(record.copy, bytes, record.size);
	record.arrival = queue->arrivals++;
	for (heap = queue->heap.items; at && earlier(&record, &heap[(at - 1) / 2]);
	     at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = record;
	queue->heap.count++;
	queue->memory += memory_of(&record);
	return true;
}

struct queued_record queue_pop(struct record_queue *queue)
{
	struct queued_record *heap = queue->heap.items, first = heap[0];
	size_t count = --queue->heap.count, at = 0;

	for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
		child += child + 1 < count && earlier(&heap[child + 1], &heap[child]);
		if (!earlier(&heap[child], &heap[count]))
			break;
		heap[at] = heap[child];
	}
	heap[at] = heap[count];
	queue->memory -= memory_of(&first);
	return first;
}

void queue_free(struct record_queue *queue)
{
	array_each(record, &queue->heap)
		free(record->copy);
	array_free(&queue->heap);
}
