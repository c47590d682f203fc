/*
 * Strobed trace comes in bursts, which the trace unit ends wherever its counter runs out. Unlike an
 * address filter's gap, such an end says nothing about where the program went.
 */
#pragma once

#include "profile/counts/tally.h"

/* Whether trace stops where no filter stops it: in straight code, with no exception. */
bool flow_shows_strobing(const struct flow *flow, const struct decoded *decoded);
/*
 * Marks the pieces that end a burst. If the window `is_counted`, a direct branch that ends one gets
 * its target, and an indirect one is taken back.
 */
void strobing_end_bursts(struct flow *flow, const struct decoded *decoded, bool is_counted,
			 struct tally_user counts);
/* The same for pause and resume, where an interrupt ends a burst. */
void pauses_end_bursts(struct flow *flow, const struct decoded *decoded);
