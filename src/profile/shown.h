/* Which of a profile's events a viewer or a report shows. Time comes first. */
#pragma once

#include "profile/profile.h"

/* How much a profile has of an event. */
struct event_amount {
	bool present;
	uint64_t samples;
};

/* False for a time in trace that some inputs did not measure. */
bool event_covers_inputs(const struct profile *profile, const struct event *event);
/* That, and --event does not leave it out. */
bool event_is_selected(const struct profile *profile, const struct event *event);
/* Of the selected events in the profile's stacks, by index. The caller frees them. NULL without
 * memory. */
struct event_amount *amounts_in_stacks(const struct profile *profile);
/* NULL if none is present. */
const struct event *event_shown(const struct profile *profile, const struct event_amount *amounts);
