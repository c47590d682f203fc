/* The unit of work: trace bytes that decode on their own, and all that a decoder needs for them. */
#pragma once

#include "perf/clock.h"
#include "process/tasks.h"
#include "window/unit.h"

enum window_owner {
	OWNER_SAMPLE, /* the window is the sampled thread's, unless context IDs say otherwise */
	OWNER_THREAD, /* its buffer belongs to one thread */
	OWNER_TASK, /* its buffer is a CPU's, and the stretch ended when the thread left that CPU */
	OWNER_ANY,  /* only context IDs and switch records can tell */
};

struct window {
	const uint8_t *bytes;
	size_t size;
	/*
	 * Where the next window of a long stretch begins, or 0. The bytes go on past that sync
	 * point, since some trace can come between it and the address that a fresh decoder waits
	 * for.
	 */
	size_t handover;
	const struct trace_unit *unit;
	struct perf_clock clock; /* not `known` when timestamps are to be ignored */
	bool perf_clock; /* it gives the time of the records, not only the length of an interval */
	struct tasks *tasks;
	struct moment moment;
	enum window_owner owner;
	int32_t pid, tid, cpu;	      /* -1 when unknown */
	uint64_t position;	      /* in the file, of the record that it comes from */
	bool after_loss, before_loss; /* trace is missing just before it, or just after */
};

/* The offset of the first sync point at or after `from`, or `size`. */
size_t sync_find(const struct trace_unit *unit, const uint8_t *bytes, size_t size, size_t from);
/* The length of a sync point. */
size_t sync_size(const struct trace_unit *unit);
/* How many bytes at the start are zeros or TRBE's padding. */
size_t padding_size(const uint8_t *bytes, size_t size);
