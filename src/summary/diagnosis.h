/* Says why data was lost: once for each cause, with its share of the whole and the cure. */
#pragma once

#include "profile/settings.h"
#include "profile/stack/frames.h"
#include "summary/summary.h"

/* Adds a note for each kind of loss. */
void summary_diagnose(struct summary *summary, const struct settings *settings,
		      struct images *images);
/* Where the data ran out and what to try, or NULL if a format with those needs has enough. */
const char *summary_explain_empty(const struct summary *summary, const struct settings *settings,
				  unsigned needs);

/* caveats.c */

/* At the end of an input, adds to its counters and its notes. */
void summary_add_caveats(const struct summary *summary, const char *input,
			 const uint64_t *by_shortfall, const struct tasks *tasks,
			 struct stats *stats, struct notes *notes);
void summary_explain_caveats(struct summary *summary, struct images *images);
