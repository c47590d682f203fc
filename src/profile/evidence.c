#include "profile/evidence.h"

#include "base/array.h"

#include <stdio.h>

static void add_up(uint64_t *total, uint64_t part)
{
	*total += MIN(part, UINT64_MAX - *total);
}

void evidence_add(struct evidence *total, const struct evidence *part)
{
	add_up(&total->windows, part->windows);
	add_up(&total->traced, part->traced);
	add_up(&total->whole, part->whole);
	total->flags |= part->flags;
}

double evidence_share(const struct evidence *evidence)
{
	if (evidence->flags & (EVIDENCE_SHARE_UNKNOWN | EVIDENCE_RAW) || !evidence->whole)
		return 0;
	return (double)MIN(evidence->traced, evidence->whole) / (double)evidence->whole;
}

const char *measure_name(enum measure measure)
{
	static const char *const names[] = { "exact", "weighted", "partial", "raw", "samples" };

	return names[measure];
}

/* printf() would take its decimal point from the host program's locale. */
const char *spell_share(double share, char buffer[static EVIDENCE_PERCENT_SIZE])
{
	unsigned scale = 10, digits = 1, parts;

	for (; share * 100 * scale < 9.5 && digits < 6; digits++)
		scale *= 10;
	parts = MIN((unsigned)(share * 100 * scale + 0.5), 100 * scale - (share < 1));
	snprintf(buffer, EVIDENCE_PERCENT_SIZE, "%u.%0*u%%", parts / scale, (int)(digits % 8),
		 parts % scale);
	return buffer;
}
