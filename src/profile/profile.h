/* What a conversion has gathered from all its inputs. */
#pragma once

#include "profile/evidence.h"
#include "profile/filter.h"
#include "profile/sample/events.h"
#include "profile/stack/trace_stacks.h"

/* Counts of different bases have different units, and never merge. */
enum count_basis {
	BASIS_NONE,	/* nothing has been counted */
	BASIS_RAW,	/* what was decoded or recorded */
	BASIS_WEIGHTED, /* scaled to the periods of `counted_event` */
};

/* How much evidence a binary's counts rest on. */
struct binary_windows {
	uint64_t count;		       /* windows, or samples with branches, in which it ran */
	uint64_t latest;	       /* the last of the profile's that was counted for it */
	bool incomplete;	       /* a counts file of version 1 did not say how many it had */
	bool undecoded;		       /* trace ran in it, and its code was not found */
	bool stored, stored_undecoded; /* a counts file has it, and says that of it */
};

struct profile {
	struct images *images;
	const struct filter *filter;
	struct events events;
	struct evidence evidence;
	struct tallies tallies; /* until all is read */
	struct counts counts;
	/* Instructions that lie in ranges, although the kernel ran them in their place. */
	struct tallies emulated_tallies;
	struct counts emulated;
	struct breakdown breakdown;
	enum count_basis basis;
	const struct event *counted_event; /* whose samples were counted; NULL for full trace */
	struct stacks stacks;
	struct trace_stacks trace_stacks;
	struct stack_tree
		*other_tree; /* a writer's, which takes the stacks of windows instead; or NULL */
	ARRAY(struct binary_windows) binary_windows; /* by image ID */
	uint64_t windows;
	uint64_t first_time, last_time; /* on the records' clock; both 0 when there is none */
	uint64_t wall_time;		/* of `first_time`, in nanoseconds since 1970, or 0 */
};

void profile_init(struct profile *profile, struct images *images, const struct filter *filter);
/* Leaves the images alone. */
void profile_free(struct profile *profile);
/* An image's, which are made if there are none yet. NULL when memory runs out. */
struct binary_windows *profile_windows_of(struct profile *profile, uint32_t image);
/* Notes that the latest window, which is number `profile->windows`, ran in the image. */
bool profile_add_window(struct profile *profile, uint32_t image);
enum measure profile_measure(const struct profile *profile);
/* Call before adding counts. Fails, naming `input`, if they would not merge with those so far. */
bool profile_claim_counts(struct profile *profile, enum count_basis basis,
			  const struct event *event, const char *input, struct error *error);

/* shown.c */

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
