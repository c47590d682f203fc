/* Warns of the binaries whose profiles rest on so few windows that an optimiser would be misled. */
#include "output/binary_files.h"

#include <inttypes.h>

enum {
	FEW_WINDOWS = 50,
	FEW_WHOLE_WINDOWS = 10, /* which lack only what ran after the last */
	LISTED_MAX = 6
};

/* Only a window that holds its whole period has a weight with no fraction. */
static bool has_only_whole_windows(const struct profile *profile)
{
	array_each(range, &profile->counts.ranges)
		if (range->count % COUNT_ONE)
			return false;
	return profile->basis == BASIS_WEIGHTED;
}

/* Full trace is exact however short it is, and nearly so if little of it is lost. */
static uint64_t windows_needed(const struct profile *profile)
{
	if (profile->counted_event)
		return has_only_whole_windows(profile) ? FEW_WHOLE_WINDOWS : FEW_WINDOWS;
	if (profile->evidence.flags & EVIDENCE_PARTIAL)
		return MAX((uint64_t)(FEW_WINDOWS * (1 - evidence_share(&profile->evidence)) + 0.5),
			   1);
	array_each(event, &profile->events)
		if (profile->basis == BASIS_NONE && (*event)->source != SOURCE_TRACE &&
		    (*event)->source != SOURCE_TIMER)
			return FEW_WINDOWS;
	return 1;
}

void few_windows_check(struct few_windows *few, const struct profile *profile, struct image *image)
{
	const struct binary_windows *windows;

	if (!few->least)
		few->least = windows_needed(profile);
	if (image_id(image) >= profile->binary_windows.count)
		return;
	windows = &profile->binary_windows.items[image_id(image)];
	if (windows->count && windows->count < few->least && !windows->incomplete &&
	    ++few->count <= LISTED_MAX)
		text_printf(&few->list, "%s%s (%" PRIu64 ")", few->count > 1 ? ", " : "",
			    image_short_name(image), windows->count);
}

void few_windows_tell(struct few_windows *few, struct notes *notes)
{
	if (few->count > LISTED_MAX)
		text_printf(&few->list, " and %zu more", few->count - LISTED_MAX);
	notes->failed |= few->list.failed;
	if (few->count)
		notes_add(notes, NOTE_WARNING, "few-windows",
			  "too few windows for a profile to be trusted: %s; record for longer, or "
			  "with a shorter period or a lower preset, and `auxprof report` estimates "
			  "how many it takes",
			  text_string(&few->list));
	text_free(&few->list);
}
