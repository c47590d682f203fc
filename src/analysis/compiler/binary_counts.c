#include "analysis/compiler/binary_counts.h"

#include "base/sort.h"

static struct binary_counts *share_of(struct counts_index *index, place_t place)
{
	while (index->binaries.count <= place_image(place))
		if (!array_push(&index->binaries, (struct binary_counts){ 0 }))
			return NULL;
	return &index->binaries.items[place_image(place)];
}

bool counts_index_build(struct counts_index *index, const struct counts *counts)
{
	struct binary_counts *own;

	array_each(range, &counts->ranges) {
		if (!(own = share_of(index, range->start)))
			return false;
		if (!own->range_count++)
			own->ranges = range;
	}
	array_each(branch, &counts->branches) {
		if (!(own = share_of(index, branch->from)))
			return false;
		if (!own->branch_count++)
			own->branches = branch;
		if (place_image(branch->to) != place_image(branch->from) &&
		    !array_push(&index->entries, (struct binary_entry){ branch->to, branch }))
			return false;
	}
	array_sort_by_key(&index->entries, branch);
	array_each(entry, &index->entries) {
		if (!(own = share_of(index, entry->to)))
			return false;
		if (!own->entry_count++)
			own->entries = entry;
	}
	return true;
}

struct binary_counts counts_index_find(const struct counts_index *index, const struct image *image)
{
	return image_id(image) < index->binaries.count ? index->binaries.items[image_id(image)]
						       : (struct binary_counts){ 0 };
}

void counts_index_free(struct counts_index *index)
{
	array_free(&index->binaries);
	array_free(&index->entries);
}
