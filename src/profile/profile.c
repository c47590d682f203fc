#include "profile/profile.h"

void profile_init(struct profile *profile, struct images *images, const struct filter *filter)
{
	*profile = (struct profile){ .images = images, .filter = filter };

	stacks_init(&profile->stacks);
}

void profile_free(struct profile *profile)
{
	events_free(&profile->events);
	array_free(&profile->binary_windows);
	tallies_free(&profile->tallies);
	counts_free(&profile->counts);
	tallies_free(&profile->emulated_tallies);
	counts_free(&profile->emulated);
	breakdown_free(&profile->breakdown);
	trace_stacks_free(&profile->trace_stacks);
	stacks_free(&profile->stacks);
	*profile = (struct profile){ 0 };
}

struct binary_windows *profile_windows_of(struct profile *profile, uint32_t image)
{
	while (profile->binary_windows.count <= image)
		if (!array_push(&profile->binary_windows, (struct binary_windows){ 0 }))
			return NULL;
	return &profile->binary_windows.items[image];
}

bool profile_add_window(struct profile *profile, uint32_t image)
{
	struct binary_windows *windows = profile_windows_of(profile, image);

	if (!windows)
		return false;
	windows->count += windows->latest != profile->windows;
	windows->latest = profile->windows;
	return true;
}

enum measure profile_measure(const struct profile *profile)
{
	uint32_t flags = profile->evidence.flags;

	if (!profile->counts.ranges.count && !profile->counts.branches.count)
		return MEASURE_SAMPLES;
	return profile->basis == BASIS_WEIGHTED ? MEASURE_WEIGHTED
	       : profile->counted_event		? MEASURE_RAW
	       : flags & EVIDENCE_PARTIAL	? MEASURE_PARTIAL
	       : flags & EVIDENCE_RAW		? MEASURE_RAW
						: MEASURE_EXACT;
}

bool profile_claim_counts(struct profile *profile, enum count_basis basis,
			  const struct event *event, const char *input, struct error *error)
{
	static const char *const basis_names[] = {
		[BASIS_RAW] = "raw", [BASIS_WEIGHTED] = "weighted"
	};
	const struct event *counted = profile->counted_event;

	if (profile->basis == BASIS_NONE) {
		profile->basis = basis;
		profile->counted_event = event;
		return true;
	}
	if (profile->basis == basis &&
	    (counted && event ? counted->index == event->index : counted == event))
		return true;
	return fail(error, ERROR_INPUT,
		    "%s: %s counts from %s do not merge with %s counts from %s; convert them "
		    "separately, or choose with --event and --counts",
		    input, basis_names[basis], event ? event->name : "full trace",
		    basis_names[profile->basis], counted ? counted->name : "full trace");
}
