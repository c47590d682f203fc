#include "profile/counts/counts.h"

#include "base/sort.h"

void counts_free(struct counts *counts)
{
	array_free(&counts->ranges);
	array_free(&counts->branches);
}

bool counts_sort_ranges(struct counts *counts)
{
	bool fits = true;

	array_add_up_by_key(&counts->ranges, count, sum, range,
			    fits &= count_add(&sum->count, range->count));
	array_keep(range, &counts->ranges, range->count);
	return fits;
}

bool counts_sort_branches(struct counts *counts)
{
	bool fits = true;

	array_add_up_by_key(&counts->branches, count, sum, branch,
			    fits &= count_add(&sum->count, branch->count) &&
				    count_add(&sum->mispredicted, branch->mispredicted));
	array_keep(branch, &counts->branches, branch->count);
	return fits;
}

void counts_sort_if_grown(struct counts *counts)
{
	if (counts->ranges.count + counts->branches.count < 2 * counts->sorted_size)
		return;
	counts->overflowed |= !counts_sort_ranges(counts) || !counts_sort_branches(counts);
	counts->sorted_size = counts->ranges.count + counts->branches.count;
}
