#include "process/space.h"

#include "process/intervals.h"

enum {
	MAX_GENERATIONS = 16, /* that a lookup goes through */
	PARTS_PER_MAPPING = 4,
};

/* A fork, whose child needs the mappings that were live then. */
struct fork {
	uint64_t sequence;
	bool needed;
};

struct space {
	struct interval *live, *dead;
	size_t parts, dead_parts, first_parts;
	size_t references;
	ARRAY(struct fork) forks;

	struct space *parent;	       /* or NULL */
	struct change forked, cleared; /* the life of what it inherited */
	unsigned generation;
	size_t copies, *all_copies;
};

struct space *space_new(size_t *copies)
{
	struct space *space = calloc(1, sizeof(*space));

	if (space) {
		space->references = 1;
		space->cleared = NEVER;
		space->all_copies = copies;
	}
	return space;
}

/* The first of the forks at or after `sequence`. */
static size_t fork_index(const struct space *space, uint64_t sequence)
{
	return array_search(fork, &space->forks, fork->sequence < sequence);
}

/* Returns the parent, whose reference passes to the caller. */
static struct space *leave_parent(struct space *space)
{
	struct space *parent = space->parent;

	if (parent)
		parent->forks.items[fork_index(parent, space->forked.sequence)].needed = false;
	space->parent = NULL;
	return parent;
}

void space_release(struct space *space)
{
	while (space && !--space->references) {
		struct space *parent = leave_parent(space);

		*space->all_copies -= space->copies;
		intervals_free(&space->live, NULL, NULL);
		intervals_free(&space->dead, NULL, NULL);
		array_free(&space->forks);
		free(space);
		space = parent;
	}
}

static bool add_live(struct space *space, struct mapping mapping)
{
	struct interval *node = malloc(sizeof(*node));

	if (!node)
		return false;
	node->mapping = mapping;
	node->mapping.died = NEVER;
	intervals_add(&space->live, node);
	space->parts++;
	space->first_parts += !mapping.range.skipped;
	return true;
}

static void add_dead(struct space *space, struct interval *node, struct change now)
{
	node->mapping.died = now;
	intervals_add(&space->dead, node);
	space->dead_parts++;
}

/* A search through what the ancestors of a space had when they forked. */
struct inheritance {
	uint64_t sequence;
	bool (*visit)(void *context, const struct mapping *mapping);
	void *context;
};

static bool visit_if_live(void *context, const struct mapping *mapping)
{
	const struct inheritance *inheritance = context;

	return mapping->born.sequence < inheritance->sequence &&
	       mapping->died.sequence > inheritance->sequence &&
	       inheritance->visit(inheritance->context, mapping);
}

/* The nearest ancestor's come first, and hide those that they overlap. */
static bool any_inherited(const struct space *space, uint64_t first, uint64_t last,
			  struct inheritance inheritance)
{
	for (; space->parent; space = space->parent) {
		inheritance.sequence = space->forked.sequence;
		if (intervals_any(space->parent->live, first, last, visit_if_live, &inheritance) ||
		    intervals_any(space->parent->dead, first, last, visit_if_live, &inheritance))
			return true;
		if (space->parent->cleared.sequence < inheritance.sequence)
			break;
	}
	return false;
}

static bool inherits(const struct space *space)
{
	return space->parent && space->cleared.sequence == UINT64_MAX;
}

static bool copy_fails(void *context, const struct mapping *mapping)
{
	struct space *space = context;
	struct mapping copy = *mapping;

	if (space_first_live(space, copy.range.start, copy.range.end))
		return false;
	copy.born = space->forked;
	space->copies++;
	++*space->all_copies;
	return !add_live(space, copy);
}

bool space_own(struct space *space, uint64_t start, uint64_t end)
{
	while (inherits(space) && start < end) {
		const struct mapping *own = space_first_live(space, start, end);
		uint64_t gap_end = own ? own->range.start : end;

		if (gap_end > start && any_inherited(space, start, gap_end - 1,
						     (struct inheritance){ 0, copy_fails, space }))
			return false;
		start = own ? own->range.end : end;
	}
	return true;
}

bool space_inherit(struct space *child, struct space *parent, struct change now)
{
	if (inherits(parent) && parent->generation == MAX_GENERATIONS) {
		if (!space_own(parent, 0, UINT64_MAX))
			return false;
		space_release(leave_parent(parent));
	}
	if (!array_push(&parent->forks, (struct fork){ now.sequence, true }))
		return false;
	parent->references++;
	child->parent = parent;
	child->forked = now;
	child->generation = inherits(parent) ? parent->generation + 1 : 1;
	return true;
}

const struct mapping *space_first_live(const struct space *space, uint64_t start, uint64_t end)
{
	const struct interval *node = intervals_first(space->live, start, end - 1);

	return node ? &node->mapping : NULL;
}

static bool same_code(const struct mapping *a, const struct mapping *b)
{
	return a->image == b->image && a->range.offset + a->range.skipped - a->range.start ==
					       b->range.offset + b->range.skipped - b->range.start;
}

bool space_map(struct space *space, const struct mapping *mapping)
{
	uint64_t start = mapping->range.start, end = mapping->range.end;

	if (!space_own(space, start, end))
		return false;
	for (struct interval *node; (node = intervals_first(space->live, start, end - 1));) {
		struct mapping old = node->mapping;

		if (same_code(&old, mapping) && old.memory == mapping->memory &&
		    old.range.start == start && old.range.end == end)
			return true;
		intervals_remove(&space->live, node);
		node->mapping = mapping_part(old, start, end);
		space->first_parts -= !old.range.skipped && node->mapping.range.skipped;
		add_dead(space, node, mapping->born);
		if ((old.range.start < start && !add_live(space, mapping_part(old, 0, start))) ||
		    (old.range.end > end && !add_live(space, mapping_part(old, end, UINT64_MAX))))
			return false;
	}
	return add_live(space, *mapping);
}

void space_clear(struct space *space, struct change now)
{
	if (space->cleared.sequence == UINT64_MAX)
		space->cleared = now;
	for (struct interval *node; (node = space->live);) {
		intervals_remove(&space->live, node);
		add_dead(space, node, now);
	}
}

static bool has_fork_between(const struct space *space, struct change born, struct change died)
{
	size_t index = fork_index(space, born.sequence);

	return index < space->forks.count && space->forks.items[index].sequence < died.sequence;
}

struct forgetting {
	struct space *space;
	uint64_t stamp;
};

static bool forget_mapping(void *context, const struct mapping *mapping)
{
	const struct forgetting *forgetting = context;
	struct space *space = forgetting->space;

	if (mapping->died.stamp >= forgetting->stamp ||
	    has_fork_between(space, mapping->born, mapping->died))
		return false;
	space->parts--;
	space->dead_parts--;
	space->first_parts -= !mapping->range.skipped;
	return true;
}

void space_forget(struct space *space, uint64_t stamp)
{
	array_keep(fork, &space->forks, fork->needed);
	intervals_free(&space->dead, forget_mapping, &(struct forgetting){ space, stamp });
	if (space->cleared.stamp < stamp && !has_fork_between(space, space->forked, space->cleared))
		space_release(leave_parent(space));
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

struct mapping_search {
	const struct space *space;
	const struct moment *moment;
	struct mapping *best; /* no image until one is found */
	uint64_t best_distance;
	bool ambiguous;
	bool hides_inherited;
};

/* The nearest will do when none overlaps: records from different CPUs can be out of order. */
static bool consider(void *context, const struct mapping *mapping)
{
	struct mapping_search *search = context;
	struct mapping *best = search->best;
	uint64_t away = distance(mapping, search->moment);
	bool tied = best->image && away == search->best_distance;

	if (lasts_throughout(mapping, search->moment)) {
		*best = *mapping;
		search->ambiguous = false;
		return true;
	}
	search->hides_inherited |= mapping->born.sequence < search->space->cleared.sequence;
	if (mapping->born.sequence > search->moment->horizon ||
	    (best->image && away > search->best_distance))
		return false;
	search->ambiguous = tied && (search->ambiguous ||
				     !(same_code(best, mapping) || best->memory == mapping->image ||
				       best->image == mapping->memory));
	/* Of code and its copy, the copy is the one that may turn out to differ. */
	if (!tied ||
	    (!mapping->memory == !best->memory ? mapping->born.sequence < best->born.sequence
					       : !best->memory))
		*best = *mapping;
	search->best_distance = away;
	return false;
}

static bool consider_inherited(void *context, const struct mapping *mapping)
{
	struct mapping_search *search = context;
	struct mapping inherited = *mapping;

	inherited.born = search->space->forked;
	inherited.died = search->space->cleared;
	consider(search, &inherited);
	return true;
}

enum mapping_lookup space_find(const struct space *space, uint64_t address,
			       const struct moment *moment, struct mapping *found)
{
	struct mapping_search search = { .space = space, .moment = moment, .best = found };

	found->image = NULL;
	if (!intervals_any(space->live, address, address, consider, &search) &&
	    !intervals_any(space->dead, address, address, consider, &search) &&
	    !search.hides_inherited)
		any_inherited(space, address, address,
			      (struct inheritance){ 0, consider_inherited, &search });
	if (!found->image)
		return LOOKUP_UNMAPPED;
	return search.ambiguous ? LOOKUP_AMBIGUOUS : LOOKUP_FOUND;
}

size_t space_size(const struct space *space)
{
	return MAX(space->first_parts, space->parts / PARTS_PER_MAPPING);
}

size_t space_replaced(const struct space *space)
{
	return space->dead_parts;
}
