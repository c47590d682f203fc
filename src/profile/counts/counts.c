#include "profile/counts/counts.h"

#include "base/sort.h"

void counts_free(struct counts *counts)
{
	array_free(&counts->ranges);
	array_free(&counts->branches);
}

bool counts_sort_ranges(struct counts *counts)
{
	struct range_count *ranges = counts->ranges.items;
	size_t count = counts->ranges.count;
	bool fits = true;

	array_sort_by_key(&counts->ranges, count);
	counts->ranges.count = 0;
	for (size_t i = 0; i < count;) {
		struct range_count sum = ranges[i];

		while (++i < count &&
		       memcmp(&ranges[i], &sum, offsetof(struct range_count, count)) == 0)
			fits &= count_add(&sum.count, ranges[i].count);
		if (sum.count)
			ranges[counts->ranges.count++] = sum;
	}
	return fits;
}

bool counts_sort_branches(struct counts *counts)
{
	struct branch_count *branches = counts->branches.items;
	size_t count = counts->branches.count;
	bool fits = true;

	array_sort_by_key(&counts->branches, count);
	counts->branches.count = 0;
	for (size_t i = 0; i < count;) {
		struct branch_count sum = branches[i];

		while (++i < count &&
		       memcmp(&branches[i], &sum, offsetof(struct branch_count, count)) == 0) {
			fits &= count_add(&sum.count, branches[i].count);
			fits &= count_add(&sum.mispredicted, branches[i].mispredicted);
		}
		if (sum.count)
			branches[counts->branches.count++] = sum;
	}
	return fits;
}

void counts_sort_if_grown(struct counts *counts)
{
	if (counts->ranges.count + counts->branches.count < 2 * counts->sorted_size)
		return;
	counts->overflowed |= !counts_sort_ranges(counts) || !counts_sort_branches(counts);
	counts->sorted_size = counts->ranges.count + counts->branches.count;
}
