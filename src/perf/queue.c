#include "perf/queue.h"

#include "base/heap.h"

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

	if (!array_reserve(&queue->heap, 1) || (bytes && !(record.copy = malloc(record.size))))
		return false;
	if (bytes)
		memcpy(record.copy, bytes, record.size);
	record.arrival = queue->arrivals++;
	heap_push(&queue->heap, record, earlier);
	queue->memory += memory_of(&record);
	return true;
}

struct queued_record queue_pop(struct record_queue *queue)
{
	struct queued_record first = heap_pop(&queue->heap, earlier);

	queue->memory -= memory_of(&first);
	return first;
}

void queue_free(struct record_queue *queue)
{
	array_each(record, &queue->heap)
		free(record->copy);
	array_free(&queue->heap);
}
