/* Converts the counter ticks in trace timestamps to the time of the records. */
#pragma once

#include "base/reader.h"

struct perf_clock {
	bool known;
	uint64_t shift, multiplier, zero;
	uint64_t cycles, mask; /* for a counter that is narrower than 64 bits; else mask is 0 */
};

/* The body of TIME_CONV, in either form. */
static inline struct perf_clock perf_clock_parse(struct reader body)
{
	struct perf_clock clock = { .shift = read_u64(&body) };
	bool has_zero, narrow;

	clock.multiplier = read_u64(&body);
	clock.zero = read_u64(&body);
	clock.known = !body.overrun && clock.shift < 64 && clock.multiplier;
	clock.cycles = read_u64(&body);
	clock.mask = read_u64(&body);
	has_zero = read_u8(&body);
	narrow = read_u8(&body);
	clock.known &= has_zero || body.overrun;
	if (!narrow)
		clock.mask = 0;
	return clock;
}

static inline uint64_t perf_clock_time(const struct perf_clock *clock, uint64_t ticks)
{
	uint64_t low;

	if (clock->mask)
		ticks = clock->cycles + ((ticks - clock->cycles) & clock->mask);
	low = ticks & ((UINT64_C(1) << clock->shift) - 1);
	return clock->zero + (ticks >> clock->shift) * clock->multiplier +
	       (low * clock->multiplier >> clock->shift);
}
