/* Records that wait for their turn in time order. Ties keep the order of arrival. */
#pragma once

#include "base/array.h"

#include <stdint.h>

struct queued_record {
	uint64_t time, arrival;
	uint64_t position;
	uint8_t *copy; /* or NULL: it is read again from its file */
	uint32_t part, size;
};

/* A zeroed one is empty. */
struct record_queue {
	ARRAY(struct queued_record) heap;
	uint64_t arrivals;
	size_t memory;
};

/* Copies `bytes` unless it is NULL. False when memory runs out. */
bool queue_push(struct record_queue *queue, struct queued_record record, const uint8_t *bytes);
/* The earliest record. The caller frees its copy. */
struct queued_record queue_pop(struct record_queue *queue);
void queue_free(struct record_queue *queue);
