/* How close a binary's counts of branches are likely to be to those of the whole run. */
#include "analysis/report/measurement.h"

#include <math.h>

/* Evenly spaced samples err less than their halves suggest. This is fitted to four programs. */
static const double evenness = 0.9;

enum {
	/* Fewer are too likely to lie in one phase of the run, and to agree for that reason. */
	FEWEST_WINDOWS = 8
};

/* The branches from one binary. */
struct branches {
	const struct branch_count *next, *end;
	double total;
};

static size_t first_from(const struct counts *counts, uint32_t image)
{
	return array_search(branch, &counts->branches, place_image(branch->from) < image);
}

static struct branches branches_of(const struct counts *counts, uint32_t image)
{
	size_t first = first_from(counts, image), end = first_from(counts, image + 1);
	struct branches branches = { 0 };

	if (first < end)
		branches = (struct branches){ counts->branches.items + first,
					      counts->branches.items + end, 0 };
	for (size_t i = first; i < end; i++)
		branches.total += (double)counts->branches.items[i].count;
	return branches;
}

static double overlap_of(struct branches a, struct branches b)
{
	double overlap = 0;

	while (a.next < a.end && b.next < b.end) {
		int order = a.next->from != b.next->from ? ORDER(a.next->from, b.next->from)
							 : ORDER(a.next->to, b.next->to);

		if (!order)
			overlap += MIN((double)a.next->count / a.total,
				       (double)b.next->count / b.total);
		a.next += order <= 0;
		b.next += order >= 0;
	}
	return MIN(overlap, 1);
}

/*
 * Half of the samples differ from all of them by as much as all differ from the truth, which is
 * half the distance between the two halves. That error is only in the part that was not seen.
 */
struct overlap overlap_estimate(const struct measurement *measurement, uint32_t image)
{
	const struct measured *executions = &measurement->executions;
	double unseen = executions->unseen, wanted = 1 - WANTED_OVERLAP;
	const struct breakdown *breakdown = &measurement->profile->breakdown;
	double distance, part, bias = 0, squared, error, samples, needed;
	struct branches half, all;

	if (!executions->all ||
	    (executions->measure == MEASURE_PARTIAL && executions->windows < FEWEST_WINDOWS))
		return (struct overlap){ 0 };
	if (executions->measure == MEASURE_EXACT)
		return (struct overlap){ true, 1, 0, false };
	half = branches_of(executions->groups, image);
	all = branches_of(executions->all, image);
	if (half.total <= 0 || half.total >= all.total)
		return (struct overlap){ 0 };
	distance = (1 - overlap_of(half, all)) * evenness;
	part = half.total / all.total;
	/* Counts files add samples to the other half. Without them, unequal halves have one long
	 * window. */
	if (breakdown->inputs & INPUTS_WITHOUT_GROUPS)
		squared = distance * distance * part / (1 - part);
	else
		squared =
			pow(distance / (1 - part), 2) * (part * part + (1 - part) * (1 - part)) / 2;
	if (branches_of(&breakdown->evened, image).total > 0)
		bias = (1 - overlap_of(branches_of(&breakdown->evened, image), all)) * unseen;
	samples = (double)MAX(executions->windows, measurement_windows(measurement, image));
	error = MIN(sqrt(squared * unseen + bias * bias), 1);
	if (error <= wanted || bias >= wanted)
		return (struct overlap){ true, 1 - error, 0, bias >= wanted };
	needed = samples * squared / (wanted * wanted - bias * bias + squared * (1 - unseen));
	return (struct overlap){ true, 1 - error,
				 (uint64_t)MIN(MAX(needed - samples + 1, 1), 0x1p62), false };
}
