/* What changed between two profiles, and whether chance could explain it. */
#pragma once

#include "analysis/report/measurement.h"

enum side {
	SIDE_OLD,
	SIDE_NEW,
	SIDES
};

enum compared {
	COMPARED_SHOWN,
	COMPARED_BESIDE, /* instructions, if time is shown */
	COMPARED_COUNT
};

struct count_change {
	double counts[SIDES];
	double difference; /* in the old profile's unit */
	double noise;	   /* the largest difference that chance explains */
};

struct changed_row {
	const char *name;    /* of a thread, or of a function without the suffixes of clones */
	struct image *image; /* these two are the new profile's, if it has the row */
	const struct source_frame *frame;
	struct count_change changes[COMPARED_COUNT];
	size_t number; /* for a stable order */
};

struct compared_totals {
	const struct measured *sides[SIDES]; /* NULL if nothing is compared */
	double counts[SIDES];
	bool by_share; /* they are not known to have one scale, so the new are scaled to the old
			  total */
};

/* A zeroed one is empty. */
struct difference {
	ARRAY(struct changed_row) list; /* those beyond their noise first, and the largest first */
	struct compared_totals totals[COMPARED_COUNT];
	bool bounded; /* a side has no groups of samples, so its noise is the most it could be */
	struct text left_out; /* the binaries whose code only one side has */
	bool most_left_out;
	struct names names;
};

/* False when memory runs out. Free it even then. */
bool difference_find(struct difference *difference, struct measurement sides[static SIDES],
		     enum view_by by);
void difference_free(struct difference *difference);

static inline bool change_is_real(const struct count_change *change)
{
	return MAX(change->difference, -change->difference) > change->noise;
}

/* noise.c */

/* Of one row on one side. */
struct spread {
	double in_group;     /* the one at hand */
	double sum, squares; /* over the groups: of x and x² */
	double weighted_squares,
		products; /* of x², and of x times the group's total, with its leverage */
	uint32_t groups;  /* that have it */
};

struct side_noise {
	const struct measured *measured;
	struct spread *rows;
	size_t row_count, group_count;
	double total; /* of all groups */
	double grouped,
		squares; /* the sum of the totals so far, and of their squares with leverage */
	double window;	 /* what one window stands for, in the part that was not seen */
};

/* Once each row has its count in the group. */
void noise_end_group(struct side_noise *side);
/* Sets the difference and its noise. */
void noise_judge(const struct side_noise sides[static SIDES], const struct compared_totals *totals,
		 size_t row, struct count_change *change);
