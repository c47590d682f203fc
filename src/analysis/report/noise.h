/* How far two counts of one thing may differ by chance, from how their groups of windows differ. */
#pragma once

#include "analysis/report/difference.h"

/* Of one row on one side. */
struct spread {
	double in_group; /* the one at hand */
	double sum, squares,
		products; /* over the groups: of x, x², and x times the group's total */
	uint32_t groups;  /* that have it */
};

struct side_noise {
	const struct measured *measured;
	struct spread *rows;
	size_t row_count, group_count;
	double grouped, squares; /* the sum of the groups' totals, and of their squares */
	double window;		 /* what one window stands for, in the part that was not seen */
};

/* Once each row has its count in the group. */
void noise_end_group(struct side_noise *side);
/* Sets the difference and its noise. */
void noise_judge(const struct side_noise sides[static SIDES], const struct compared_totals *totals,
		 size_t row, struct count_change *change);
