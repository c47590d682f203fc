/*
 * A window has a fixed number of bytes, so it holds more of code that compresses well. Scaling it
 * to the instructions of its period undoes that. Integers only: every host gives the same result.
 */
#include "profile/sample/weight.h"

enum {
	/* A whole window that would be slower than this began at a context switch. */
	CYCLES_PER_INSTRUCTION_MAX = 16,
	/* Fewer than this between cycle counts say little about the speed of the code. */
	TIMED_INSTRUCTIONS_MIN = 64,
	SPEED_FRACTION_BITS = 16,
	INSTRUCTIONS_PER_CYCLE_MAX = 16,
};

/* Keeps every product below in 64 bits. */
#define PERIOD_MAX (UINT64_C(1) << 40)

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

static bool knows_speed(const struct window_measure *window)
{
	return window->unit == UNIT_CYCLES && window->cycles;
}

/* Without cycle counts, a cycle or a nanosecond is taken for one instruction. */
static uint64_t instructions_in_period(const struct window_measure *window)
{
	uint64_t period = MIN(window->period, PERIOD_MAX), speed;

	if (!knows_speed(window))
		return period;
	speed = (MIN(window->timed_instructions, PERIOD_MAX) << SPEED_FRACTION_BITS) /
		window->cycles;
	speed = MIN(speed, (uint64_t)INSTRUCTIONS_PER_CYCLE_MAX << SPEED_FRACTION_BITS);
	return period * speed >> SPEED_FRACTION_BITS;
}

/* Whether the window holds all that ran since the last sample, so that its counts are exact. */
static bool spans_period(const struct window_measure *window, uint64_t expected)
{
	if (!window->whole || (window->branch_limit && window->branches == window->branch_limit) ||
	    window->unit == UNIT_OTHER)
		return false;
	if (window->unit == UNIT_INSTRUCTIONS || knows_speed(window))
		return window->instructions >= expected - expected / 8;
	return window->instructions >= expected / CYCLES_PER_INSTRUCTION_MAX;
}

static uint64_t scaled(uint64_t value, uint64_t numerator, uint64_t denominator)
{
	return MIN(value, UINT32_MAX) * MIN(numerator, UINT32_MAX) / MAX(denominator, 1);
}

/*
 * The length of the execution that the counted instructions are a part of. The few that are left
 * after a context switch, or between calls into a missing binary, must not stand for a period.
 */
static uint64_t instructions_spanned(const struct window_measure *window)
{
	/* Real code takes less than a byte for an instruction, so ordinary windows exceed this. */
	uint64_t fewest = MAX(window->capacity / 2, window->trace_bytes);
	size_t followed_bytes = window->trace_bytes - MIN(window->lost_bytes, window->trace_bytes);

	if (!window->branch_limit)
		return MAX(scaled(window->instructions, window->trace_bytes, followed_bytes),
			   fewest);
	return MIN(scaled(window->instructions, window->branch_limit, window->branches),
		   MAX(window->instructions, fewest));
}

static uint64_t weight_of(const struct window_measure *window)
{
	uint64_t expected = instructions_in_period(window);
	uint64_t seen = MAX(instructions_spanned(window), 1);
	/* What was seen did run. Other events, such as cache misses, are rarer than instructions.
	 */
	uint64_t least = window->unit == UNIT_OTHER ? 1 : COUNT_ONE;

	if (spans_period(window, expected))
		return COUNT_ONE;
	return MAX((expected * COUNT_ONE + seen / 2) / seen, least);
}

bool window_knows_speed(const struct decoded *decoded)
{
	return decoded->cycles && decoded->timed_instructions >= TIMED_INSTRUCTIONS_MIN;
}

uint64_t window_weight(const struct sample *sample, const struct window *window,
		       const struct flow *flow, const struct decoded *decoded,
		       uint64_t instructions, size_t branch_limit)
{
	size_t lost_bytes = 0;

	for (size_t i = decoded->first_loss; i < decoded->end_loss; i++)
		lost_bytes += flow->losses.items[i].bytes;
	return weight_of(&(struct window_measure){
		.unit = sample->event->unit,
		.period = sample->period,
		.instructions = instructions,
		.cycles = window_knows_speed(decoded) ? decoded->cycles : 0,
		.timed_instructions = decoded->timed_instructions,
		.capacity = window->size,
		.trace_bytes = window->size - decoded->padding - decoded->unsynced,
		.whole = decoded_is_whole(decoded) && decoded->first_loss == decoded->end_loss,
		.lost_bytes = lost_bytes,
		.branch_limit = branch_limit,
		.branches = branch_limit ? sample->branch_count : 0,
	});
}
