#include "profile/counts.h"

void counts_init(struct counts *counts)
{
	*counts = (struct counts){ .ranges = TABLE_OF(struct range_count, count),
				   .branches = TABLE_OF(struct branch_count, count) };
}

void counts_free(struct counts *counts)
{
	table_free(&counts->ranges);
	table_free(&counts->branches);
}

/* Signed, since a count can be taken back before another worker's share of it has arrived. */
static void add(struct counts *counts, uint64_t *total, uint64_t count)
{
	int64_t sum;

	counts->overflowed |= __builtin_add_overflow((int64_t)*total, (int64_t)count, &sum);
	*total = (uint64_t)sum;
}

void counts_add_range(struct counts *counts, const struct range_count *range)
{
	struct range_count *total = table_intern(&counts->ranges, range);

	if (total)
		add(counts, &total->count, range->count);
	else
		counts->failed = true;
}

void counts_add_branch(struct counts *counts, const struct branch_count *branch)
{
	struct branch_count *total = table_intern(&counts->branches, branch);

	if (!total) {
		counts->failed = true;
		return;
	}
	add(counts, &total->count, branch->count);
	add(counts, &total->mispredicted, branch->mispredicted);
}

void counts_add_run(struct counts *counts, const struct run *run, uint64_t count)
{
	counts_add_range(counts, &(struct range_count){ run->start, run->end, run->after_return,
							run->from_outside, count });
	if (run->exit != BRANCH_NONE)
		counts_add_branch(counts, &(struct branch_count){ run->end, run->target, run->exit,
								  count, 0 });
}

void counts_move(struct counts *to, struct counts *from)
{
	for (size_t i = 0; i < from->ranges.count; i++)
		counts_add_range(to, table_at(&from->ranges, i));
	for (size_t i = 0; i < from->branches.count; i++)
		counts_add_branch(to, table_at(&from->branches, i));
	to->failed |= from->failed;
	to->overflowed |= from->overflowed;
	table_clear(&from->ranges);
	table_clear(&from->branches);
}
