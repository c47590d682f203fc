#include "analysis/compiler/count_summary.h"

#include "base/sort.h"
#include "profile/counts/counts.h"

#define MILLION 1000000

struct sum {
	uint64_t function;
	location_t location;
	uint64_t count;
};

/* Sorts the sums, adds up those with one key, and leaves the results' counts in `counts`. */
static size_t add_up(struct sum *sums, size_t count, uint64_t *counts)
{
	size_t kept = 0;

	sort_records(sums, count, 3, 2);
	for (size_t i = 0; i < count; i++) {
		if (!i || sums[i].function != sums[i - 1].function ||
		    sums[i].location != sums[i - 1].location)
			counts[kept++] = 0;
		counts[kept - 1] = saturated_sum(counts[kept - 1], sums[i].count);
	}
	return kept;
}

static void find_cutoffs(struct source_summary *summary, uint64_t *counts)
{
	static const uint32_t shares[SUMMARY_CUTOFFS] = { 10000,  100000, 200000, 300000,
							  400000, 500000, 600000, 700000,
							  800000, 900000, 950000, 990000,
							  999000, 999900, 999990, 999999 };
	size_t left = (size_t)summary->lines;
	uint64_t sum = 0, least = 0;

	sort_records(counts, left, 1, 1);
	for (size_t i = 0; i < left; i++)
		summary->total = saturated_sum(summary->total, counts[i]);
	summary->most = left ? counts[left - 1] : 0;
	for (size_t i = 0; i < SUMMARY_CUTOFFS; i++) {
		uint64_t wanted = summary->total / MILLION * shares[i] +
				  summary->total % MILLION * shares[i] / MILLION;

		while (left && (sum < wanted || (sum && counts[left - 1] == least))) {
			least = counts[--left];
			sum = saturated_sum(sum, least);
		}
		summary->cutoffs[i] =
			(struct summary_cutoff){ shares[i], least, summary->lines - left };
	}
}

struct source_summary summary_of_lines(uint64_t *counts, size_t count)
{
	struct source_summary summary = { .lines = count };

	find_cutoffs(&summary, counts);
	return summary;
}

struct source_summary source_profile_summary(struct source_profile *profile, bool contexts)
{
	size_t room = MAX(profile->nodes.count, profile->lines.count) + 1, count = 0;
	struct sum *sums = reallocarray(NULL, room, sizeof(*sums));
	uint64_t *counts = reallocarray(NULL, room, sizeof(*counts));
	struct source_summary summary = { 0 };

	profile->failed |= !sums || !counts;
	for (uint32_t number = 1; !profile->failed && number <= profile->nodes.count; number++) {
		const struct source_node *node = source_node(profile, number);

		if (!node->dropped && (contexts || !node->parent))
			sums[count++] = (struct sum){ node->name, 0, source_node_entries(node) };
	}
	summary.functions = add_up(sums, count, counts);
	for (size_t i = 0; i < summary.functions; i++)
		summary.most_entries = MAX(summary.most_entries, counts[i]);
	count = 0;
	for (size_t i = 0; !profile->failed && i < profile->lines.count; i++) {
		const struct source_line *line = table_at(&profile->lines, i);
		const struct source_node *node = source_node(profile, (uint32_t)line->node);

		if (!node->dropped && !line->dropped)
			sums[count++] = (struct sum){ contexts ? node->name : line->node,
						      line->location, line->count };
	}
	summary.lines = add_up(sums, count, counts);
	find_cutoffs(&summary, counts);
	free(sums);
	free(counts);
	return summary;
}
