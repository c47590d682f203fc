#include "process/space.h"

enum {
	MAX_UNSETTLED = 1024
};

static bool is_live(const struct mapping *mapping)
{
	return mapping->died.sequence == UINT64_MAX;
}

static bool same_code(const struct mapping *a, const struct mapping *b)
{
	return a->image == b->image &&
	       a->range.offset - a->range.start == b->range.offset - b->range.start;
}

/* How many of the mappings [0, high) start at or below `address`, given that the first `low` do. */
static size_t count_up_to(const struct space *space, size_t low, size_t high, uint64_t address)
{
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (space->mappings.items[middle].range.start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Steps through the mappings that overlap [first, last], in both lists. */
struct overlaps {
	const struct space *space;
	uint64_t first, last;
	size_t floor, at;
};

static struct overlaps overlaps_of(const struct space *space, uint64_t first, uint64_t last)
{
	return (struct overlaps){ space, first, last, space->settled,
				  count_up_to(space, space->settled, space->mappings.count, last) };
}

static struct mapping *next_overlap(struct overlaps *search)
{
	struct mapping *items = search->space->mappings.items;

	for (;;) {
		while (search->at > search->floor && items[search->at - 1].reach > search->first)
			if (items[--search->at].range.end > search->first)
				return &items[search->at];
		if (!search->floor)
			return NULL;
		search->at = count_up_to(search->space, 0, search->floor, search->last);
		search->floor = 0;
	}
}

/* Merges the second list into the first. The array must have room for a copy of it. */
static void settle(struct space *space)
{
	size_t old = space->settled, count = space->mappings.count, recent = count - old;
	struct mapping *items = space->mappings.items, *copy = items + count;

	memcpy(copy, items + old, recent * sizeof(*items));
	while (recent) {
		size_t to = old + recent - 1;

		items[to] = old && items[old - 1].range.start > copy[recent - 1].range.start
				    ? items[--old]
				    : copy[--recent];
	}
	for (; old < count; old++)
		items[old].reach = MAX(items[old].range.end, old ? items[old - 1].reach : 0);
	space->settled = count;
}

static bool insert(struct space *space, struct image_mapping range, struct image *image,
		   struct change now)
{
	bool full = space->mappings.count - space->settled == MAX_UNSETTLED;
	struct mapping *items;
	size_t at;

	if (!array_reserve(&space->mappings, full ? MAX_UNSETTLED : 1))
		return false;
	if (full)
		settle(space);
	at = count_up_to(space, space->settled, space->mappings.count, range.start);
	items = space->mappings.items;
	memmove(items + at + 1, items + at, (space->mappings.count++ - at) * sizeof(*items));
	items[at] =
		(struct mapping){ range, image, now, NEVER,
				  MAX(range.end, at > space->settled ? items[at - 1].reach : 0) };
	while (++at < space->mappings.count && items[at].reach < range.end)
		items[at].reach = range.end;
	space->live++;
	return true;
}

bool space_map(struct space *space, struct image_mapping range, struct image *image,
	       struct change now)
{
	struct mapping below = { 0 }, above = { 0 };
	struct overlaps search = overlaps_of(space, range.start, range.end - 1);
	uint64_t uncovered = range.end - range.start;

	/* Live mappings do not overlap, so only dead ones are left once they cover the range. */
	for (struct mapping *old; uncovered && (old = next_overlap(&search));) {
		if (!is_live(old))
			continue;
		if (old->image == image && memcmp(&old->range, &range, sizeof(range)) == 0)
			return true;
		old->died = now;
		space->live--;
		uncovered -= MIN(old->range.end, range.end) - MAX(old->range.start, range.start);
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
	size_t kept = 0, settled = 0;

	for (size_t i = 0; i < space->mappings.count; i++) {
		struct mapping *mapping = &space->mappings.items[i];

		if (i == space->settled)
			reach = 0;
		if (mapping->died.stamp < stamp)
			continue;
		settled += i < space->settled;
		reach = mapping->reach = MAX(reach, mapping->range.end);
		space->mappings.items[kept++] = *mapping;
	}
	space->mappings.count = kept;
	space->settled = settled;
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

/* If so, any other that had the address lived wholly before the moment or after it. */
static bool lasts_throughout(const struct mapping *mapping, const struct moment *moment)
{
	return mapping->born.sequence <= moment->horizon &&
	       mapping->born.stamp <= MIN(moment->earliest, moment->latest) &&
	       (mapping->died.sequence > moment->horizon ||
		mapping->died.stamp > MAX(moment->earliest, moment->latest));
}

enum lookup space_find(const struct space *space, uint64_t address, const struct moment *moment,
		       struct mapping *found)
{
	struct overlaps search = overlaps_of(space, address, address);
	const struct mapping *best = NULL;
	uint64_t best_distance = 0;
	bool ambiguous = false;

	/* The nearest one will do when none overlaps: records from different CPUs can be out of
	 * order. */
	for (const struct mapping *mapping; (mapping = next_overlap(&search));) {
		uint64_t away = distance(mapping, moment);

		if (lasts_throughout(mapping, moment)) {
			*found = *mapping;
			return LOOKUP_FOUND;
		}
		if (mapping->born.sequence > moment->horizon || (best && away > best_distance))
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
