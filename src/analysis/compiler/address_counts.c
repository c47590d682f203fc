#include "analysis/compiler/address_counts.h"

#include "base/sort.h"

bool address_counts_add(struct address_counts *coverage, struct image *image, uint64_t start,
			uint64_t end, uint64_t count)
{
	uint64_t address, beyond;

	if (end < start || !image_address(image, start, &address) ||
	    __builtin_add_overflow(address, end - start + image_isa(image)->size, &beyond))
		return true;
	return array_push(coverage, (struct address_counts_step){ address, count }) &&
	       array_push(coverage, (struct address_counts_step){ beyond, -count });
}

bool address_counts_add_counts(struct address_counts *coverage, struct image *image,
			       const struct binary_counts *counts)
{
	for (size_t i = 0; i < counts->range_count; i++)
		if (!address_counts_add(coverage, image, place_offset(counts->ranges[i].start),
					place_offset(counts->ranges[i].end),
					counts->ranges[i].count))
			return false;
	return true;
}

bool address_counts_sum(struct address_counts *coverage)
{
	struct address_counts_step *steps = coverage->items;
	uint64_t running = 0;
	bool sound = true;
	size_t kept = 0;

	array_sort_by_key(coverage, count);
	for (size_t i = 0; i < coverage->count; i++) {
		sound &= count_add(&running, steps[i].count);
		if (i + 1 == coverage->count || steps[i + 1].address != steps[i].address)
			steps[kept++] = (struct address_counts_step){ steps[i].address,
								      count_rounded(running) };
	}
	coverage->count = kept;
	return sound;
}

size_t address_counts_after(const struct address_counts *coverage, uint64_t address)
{
	return array_search(step, coverage, step->address <= address);
}
