/* What the profile holds but cannot vouch for: stacks that end short, and binaries in doubt. */
#pragma once

#include "profile/stack/frames.h"
#include "summary/summary.h"

/* At the end of an input, adds to its counters and its notes. */
void summary_add_caveats(const struct summary *summary, const char *input,
			 const uint64_t *by_shortfall, const struct tasks *tasks,
			 struct stats *stats, struct notes *notes);
void summary_explain_caveats(struct summary *summary, struct images *images);
