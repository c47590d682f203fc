/* How much a sampled window counts, so that it stands for its sample's period. */
#pragma once

#include "profile/counts.h"
#include "profile/sample.h"

struct window_measure {
	enum event_unit unit; /* of the period */
	uint64_t period;
	uint64_t instructions;	     /* those that are counted */
	uint64_t cycles;	     /* from cycle count packets, or 0 */
	uint64_t timed_instructions; /* those between the first and the last such packet */
	size_t capacity;	     /* the window's size in bytes, padding included */
	size_t trace_bytes;	     /* from its first sync point on */
	size_t lost_bytes; /* those of them that could not be followed, as in a missing binary */
	size_t branch_limit, branches; /* asked for by --itrace=L, and found; or both 0 */
	bool whole; /* it holds all the trace since its buffer was restarted, with no gap */
};

/* In units of COUNT_ONE, and at least 1. */
uint64_t window_weight(const struct window_measure *window);
