/* How far two counts of one thing may differ by chance, from how their groups of windows differ. */
#include "analysis/report/difference.h"

#include <math.h>

/* By Student's t with 15 to 30 degrees of freedom, chance exceeds this in under 1% of rows. */
static const double deviations = 3;
/* Weights are not perfect, and that error does not show among the groups. */
static const double least_relative_deviation = 0.002;
/* Even windows may keep step with a loop. Neighbours then err alike, and their groups agree. */
static const double least_dispersion = 1.0 / 32;
/* The cycles between two counts in trace, which may go to the code on either side of a call. */
static const double timer_step = 256;

void noise_end_group(struct side_noise *side)
{
	double total = 0, leverage;

	for (size_t i = 0; i < side->row_count; i++)
		total += side->rows[i].in_group;
	/* As in the jackknife: a share would change by this much more if the group were left out.
	 */
	leverage = 1 / pow(MAX(1 - total / MAX(side->total, 1), 0.01), 2);
	for (struct spread *row = side->rows; row < side->rows + side->row_count; row++) {
		row->sum += row->in_group;
		row->squares += row->in_group * row->in_group;
		row->weighted_squares += row->in_group * row->in_group * leverage;
		row->products += row->in_group * total * leverage;
		row->groups += row->in_group > 0;
		row->in_group = 0;
	}
	side->grouped += total;
	side->squares += total * total * leverage;
}

/*
 * A row's variance, as a multiple of what it would be if each window held either nothing but that
 * row or none of it, which is the worst case.
 */
static double dispersion(const struct side_noise *side, size_t row, bool by_share)
{
	const struct spread *spread = &side->rows[row];
	double groups = (double)side->group_count, share, residuals, found;

	if (spread->sum <= 0 || side->window <= 0)
		return 0;
	/* Where the periods give the total, only the row's share of each group varies. */
	share = spread->sum / side->grouped;
	if (by_share || side->measured->measure != MEASURE_PARTIAL)
		residuals = (spread->weighted_squares - 2 * share * spread->products +
			     share * share * side->squares) *
			    pow(1 - 1 / groups, 2);
	else
		residuals = spread->squares - spread->sum * spread->sum / groups;
	found = MAX(residuals, 0) * groups / (groups - 1) * side->measured->unseen /
		(spread->sum * side->window);
	return side->measured->measure == MEASURE_PARTIAL
		       ? MAX(found, least_dispersion * (1 - share))
		       : found;
}

static bool has_enough_groups(const struct side_noise *side, size_t row)
{
	return 2 * (size_t)side->rows[row].groups >= side->group_count && side->window > 0;
}

void noise_judge(const struct side_noise sides[static SIDES], const struct compared_totals *totals,
		 size_t row, struct count_change *change)
{
	double scale = totals->by_share && totals->counts[SIDE_NEW] > 0
			       ? totals->counts[SIDE_OLD] / totals->counts[SIDE_NEW]
			       : 1;
	double counts[] = { change->counts[SIDE_OLD], change->counts[SIDE_NEW] * scale };
	double dispersions[] = { dispersion(&sides[SIDE_OLD], row, totals->by_share),
				 dispersion(&sides[SIDE_NEW], row, totals->by_share) };
	double larger = MAX(counts[SIDE_OLD], counts[SIDE_NEW]), variance = 0;

	for (enum side side = 0; side < SIDES; side++) {
		const struct measured *measured = sides[side].measured;
		double window = sides[side].window * (side == SIDE_NEW ? scale : 1);

		if (measured->source == QUANTITY_TIME)
			variance += timer_step * larger;
		if (measured->measure == MEASURE_EXACT)
			continue;
		/* A side that hardly saw the row may have missed as much as the other has. */
		variance +=
			MAX(dispersions[side] * counts[side],
			    has_enough_groups(&sides[side], row)
				    ? 0
				    : (has_enough_groups(&sides[!side], row) ? dispersions[!side]
									     : 1) *
					      larger) *
			window;
		variance += pow(least_relative_deviation * larger, 2);
	}
	change->difference = counts[SIDE_NEW] - counts[SIDE_OLD];
	change->noise = deviations * sqrt(variance);
}
