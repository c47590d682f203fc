/*
 * How long each run took, from the cycle counts or timestamps in its trace. The time between two of
 * them is spread evenly over the instructions in between.
 */
#pragma once

#include "decode/flow.h"
#include "window/window.h"

enum trace_timer {
	TIMER_NONE,
	TIMER_CYCLE_COUNTS,
	TIMER_TIMESTAMPS,
};

/*
 * Gives a pace to each step of the flow's last window, which was decoded with times. `measured`
 * gets the instructions whose time was seen closely; the rest are taken to run as their neighbours
 * do, or with TIMER_NONE in one unit each. False when memory runs out.
 */
bool paces_add(struct flow *flow, const struct decoded *decoded, const struct window *window,
	       enum trace_timer timer, uint64_t *measured);
/* In units of COUNT_ONE. */
uint64_t paces_sum(const struct flow *flow, const struct piece *piece);
