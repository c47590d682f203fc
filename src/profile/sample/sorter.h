/*
 * Puts samples made from trace in time order. Each CPU's buffer gives them in order, but buffers
 * overlap by any length of time, so they wait in a scratch file and are merged at the input's end.
 */
#pragma once

#include "base/io/scratch.h"
#include "base/text.h"
#include "perf/queue.h"

#include "profile/sample/sample.h"

/* A zeroed one is empty. */
struct sorter {
	struct scratch file;
	struct text unwritten;
	struct record_queue runs; /* the next sample of each part of the file that is in order */
	uint64_t last_time;
	ARRAY(struct address) callers;
	ARRAY(struct branch) branches;
};

bool sorter_add(struct sorter *sorter, const struct sample *sample, struct error *error);
/* Stops when `write` returns false. */
bool sorter_drain(struct sorter *sorter, bool (*write)(void *context, const struct sample *sample),
		  void *context, struct error *error);
void sorter_free(struct sorter *sorter);
