/* How much a sampled window counts, so that it stands for its sample's period. */
#pragma once

#include "decode/flow.h"
#include "profile/counts/counts.h"
#include "profile/sample/sample.h"
#include "window/window.h"

/*
 * In units of COUNT_ONE, and at least 1. `instructions` are those that are counted: all of the
 * window's, or those of its last `branch_limit` branches.
 */
uint64_t window_weight(const struct sample *sample, const struct window *window,
		       const struct flow *flow, const struct decoded *decoded,
		       uint64_t instructions, size_t branch_limit);

/* Whether its cycle counts are enough to turn a period of cycles into instructions. */
bool window_knows_speed(const struct decoded *decoded);
