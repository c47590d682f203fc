/* What changed between two profiles, by function or line, and whether chance could explain it. */
#pragma once

#include "analysis/report/code_map.h"
#include "analysis/report/measurement.h"

enum side {
	SIDE_OLD,
	SIDE_NEW,
	SIDES
};

struct changed_row {
	const char *function; /* without the suffixes of clones */
	struct image *image;  /* these two are the new profile's, if it has the row */
	const struct source_frame *frame;
	double counts[SIDES];
	double difference; /* in the old profile's unit */
	double noise;	   /* the largest difference that chance explains */
	size_t number;	   /* for a stable order */
};

/* A zeroed one is empty. */
struct difference {
	ARRAY(struct changed_row) list; /* those beyond their noise first, and the largest first */
	double totals[SIDES];
	bool by_share; /* the counts have no common unit, so the new are scaled to the old total */
	bool bounded;  /* a side has no groups of samples, so its noise is the most it could be */
	struct names names;
};

/* False when memory runs out. Free it even then. */
bool difference_find(struct difference *difference, const struct measurement sides[static SIDES],
		     enum view_by by);
void difference_free(struct difference *difference);

static inline bool change_is_real(const struct changed_row *change)
{
	return MAX(change->difference, -change->difference) > change->noise;
}
