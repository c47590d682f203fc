#include "process/space.h"

static bool is_live(const struct mapping *mapping)
{
	return mapping->died.sequence == UINT64_MAX;
}

static bool same_code(const struct mapping *a, const struct mapping *b)
{
	return a->image == b->image &&
	       a->range.offset - a->range.start == b->range.offset - b->range.start;
}

/* How many mappings start at or below `address`. */
static size_t count_up_to(const struct space *space, uint64_t address)
{
	size_t low = 0, high = space->mappings.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (space->mappings.items[middle].range.start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool insert(struct space *space, struct image_mapping range, struct image *image,
		   struct change now)
{
	size_t at = count_up_to(space, range.start);
	struct mapping *items;

	if (!array_reserve(&space->mappings, 1))
		return false;
	items = space->mappings.items;
	memmove(items + at + 1, items + at, (space->mappings.count++ - at) * sizeof(*items));
	items[at] = (struct mapping){ range, image, now, NEVER,
				      MAX(range.end, at ? items[at - 1].reach : 0) };
	while (++at < space->mappings.count && items[at].reach < range.end)
		items[at].reach = range.end;
	space->live++;
	return true;
}

bool space_map(struct space *space, struct image_mapping range, struct image *image,
	       struct change now)
{
	struct mapping below = { 0 }, above = { 0 };

	for (size_t i = count_up_to(space, range.end - 1);
	     i-- > 0 && space->mappings.items[i].reach > range.start;) {
		struct mapping *old = &space->mappings.items[i];

		if (!is_live(old) || old->range.end <= range.start)
			continue;
		if (old->image == image && memcmp(&old->range, &range, sizeof(range)) == 0)
			return true;
		old->died = now;
		space->live--;
		if (old->range.start < range.start)
			below = *old;
		if (old->range.end > range.end)
			above = *old;
	}
	below.range.end = range.start;
	above.range.offset += range.end - above.range.start;
	above.range.start = range.end;
	return (!below.image || insert(space, below.range, below.image, now)) &&
	       (!above.image || insert(space, above.range, above.image, now)) &&
	       insert(space, range, image, now);
}

bool space_inherit(struct space *child, const struct space *parent, struct change now)
{
	array_each(mapping, &parent->mappings)
		if (is_live(mapping) && !insert(child, mapping->range, mapping->image, now))
			return false;
	return true;
}

void space_clear(struct space *space, struct change now)
{
	array_each(mapping, &space->mappings)
		if (is_live(mapping))
			mapping->died = now;
	space->live = 0;
}

void space_forget(struct space *space, uint64_t stamp)
{
	uint64_t reach = 0;
	size_t kept = 0;

	array_each(mapping, &space->mappings) {
		if (mapping->died.stamp < stamp)
			continue;
		reach = mapping->reach = MAX(reach, mapping->range.end);
		space->mappings.items[kept++] = *mapping;
	}
	space->mappings.count = kept;
}

/* How far the mapping's life is from the moment: 0 if they overlap. */
static uint64_t distance(const struct mapping *mapping, const struct moment *moment)
{
	if (mapping->born.stamp > moment->latest)
		return mapping->born.stamp - moment->latest;
	if (mapping->died.sequence <= moment->horizon && mapping->died.stamp <= moment->earliest)
		return moment->earliest - mapping->died.stamp + 1;
	return 0;
}

enum lookup space_find(const struct space *space, uint64_t address, const struct moment *moment,
		       struct mapping *found)
{
	const struct mapping *best = NULL;
	uint64_t best_distance = 0;
	bool ambiguous = false;

	/* The nearest one will do when none overlaps: records from different CPUs can be out of
	 * order. */
	for (size_t i = count_up_to(space, address);
	     i-- > 0 && space->mappings.items[i].reach > address;) {
		const struct mapping *mapping = &space->mappings.items[i];
		uint64_t away = distance(mapping, moment);

		if (mapping->range.end <= address || mapping->born.sequence > moment->horizon ||
		    (best && away > best_distance))
			continue;
		ambiguous =
			best && away == best_distance && (ambiguous || !same_code(best, mapping));
		if (!best || away < best_distance || mapping->born.sequence < best->born.sequence)
			best = mapping;
		best_distance = away;
	}
	if (!best)
		return LOOKUP_UNMAPPED;
	*found = *best;
	return ambiguous ? LOOKUP_AMBIGUOUS : LOOKUP_FOUND;
}
