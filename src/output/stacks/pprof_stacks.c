/* A profile's stacks as pprof wants them: a value for each address, under its callers' locations.
 */
#include "output/stacks/stacks_internal.h"

#include "symbol/symbols.h"

enum {
	INSTRUCTION_LIMIT = 500000 /* beyond which counts are by line */
};

/* Neighbouring instructions that are counted at one location. */
struct share {
	uint32_t location, instructions;
};

/* A range's shares, which are the same under every stack. */
struct shared_range {
	place_t leaf;
	uint64_t instructions;
	size_t first, end;
};

struct splitter {
	struct table ranges;
	ARRAY(struct share) shares;
	struct address_total waiting[TABLE_PREFETCH_COUNT];
	size_t waiting_count;
};

struct caller {
	uint32_t parent;
	/* Where it called from depends on whether the callee is the kernel, which it cannot call.
	 */
	uint32_t locations[2];
	uint32_t located : 31; /* how many callers, from this one up, have their locations */
	uint32_t in_kernel : 1;
};

static bool same_source(struct image *image, place_t a, place_t b)
{
	const struct source_frame *a_frames, *b_frames;
	size_t count = image_frames(image, place_offset(a), &a_frames);

	if (image_frames(image, place_offset(b), &b_frames) != count)
		return false;
	for (size_t i = 0; i < count; i++)
		if (a_frames[i].symbol != b_frames[i].symbol ||
		    a_frames[i].file != b_frames[i].file || a_frames[i].line != b_frames[i].line)
			return false;
	return count > 0;
}

static const struct shared_range *shares_of(struct pprof_stacks *own, struct splitter *splitter,
					    const struct stack_entry *entry)
{
	struct shared_range *range =
		table_intern(&splitter->ranges,
			     &(struct shared_range){ entry->leaf, entry->instructions, 0, 0 });
	struct image *image;

	if (!range || range->end)
		return range;
	image = images_at(own->tables->images, place_image(entry->leaf));
	range->first = splitter->shares.count;
	for (uint64_t i = 0, step = stack_entry_step(entry, own->tables->images);
	     i < entry->instructions; i++) {
		place_t place = image ? entry->leaf + step * i : 0;

		if ((!i || (image && !(own->by_line && same_source(image, place - step, place)))) &&
		    !array_push(&splitter->shares,
				(struct share){ pprof_location(own->tables, place), 0 }))
			return NULL;
		array_last(&splitter->shares)->instructions++;
	}
	range->end = splitter->shares.count;
	return range;
}

static void add_waiting(struct pprof_stacks *own, struct splitter *splitter)
{
	table_prefetch(&own->totals, splitter->waiting, splitter->waiting_count);
	for (size_t i = 0; i < splitter->waiting_count; i++) {
		struct address_total *total = table_intern(&own->totals, &splitter->waiting[i]);

		own->tables->failed |= !total;
		if (!total)
			break;
		total->value += splitter->waiting[i].value;
		total->samples += splitter->waiting[i].samples;
	}
	splitter->waiting_count = 0;
}

/* Entries overlap wherever code is entered or left at more than one point. */
static void add_entry(struct pprof_stacks *own, struct splitter *splitter,
		      const struct stack_entry *entry)
{
	const struct shared_range *range = shares_of(own, splitter, entry);

	own->tables->failed |= !range;
	for (size_t i = range ? range->first : 0; range && i < range->end; i++) {
		struct share share = splitter->shares.items[i];

		splitter->waiting[splitter->waiting_count++] =
			(struct address_total){ share.location,
						entry->node,
						entry->event,
						entry->thread,
						entry->value * share.instructions,
						i == range->first ? entry->samples : 0 };
		if (splitter->waiting_count == TABLE_PREFETCH_COUNT)
			add_waiting(own, splitter);
	}
}

void pprof_stacks_init(struct pprof_stacks *own, const struct stacks *stacks,
		       struct pprof_tables *tables)
{
	struct splitter splitter = { .ranges = TABLE_OF(struct shared_range, first) };
	const struct stack_entry *entries = stacks->entries.entries;
	uint64_t instructions = 0;

	for (size_t i = 0; i < stacks->entries.count; i++)
		instructions += entries[i].instructions;
	*own = (struct pprof_stacks){ stacks, tables, instructions > INSTRUCTION_LIMIT,
				      TABLE_OF(struct address_total, value),
				      calloc(stacks->nodes.count + 1, sizeof(struct caller)) };
	tables->failed |= !own->callers;
	for (size_t i = 0; i < stacks->entries.count && !tables->failed; i++)
		if (entries[i].value || entries[i].samples)
			add_entry(own, &splitter, &entries[i]);
	add_waiting(own, &splitter);
	table_free(&splitter.ranges);
	array_free(&splitter.shares);
}

void pprof_stacks_free(struct pprof_stacks *own)
{
	table_free(&own->totals);
	free(own->callers);
}

static bool leaf_in_kernel(const struct pprof_stacks *own, const struct address_total *total)
{
	return place_in_kernel(own->tables->images,
			       pprof_location_place(own->tables, total->location));
}

void pprof_stacks_locate_callers(struct pprof_stacks *own, const struct address_total *total)
{
	struct images *images = own->tables->images;
	place_t callee = pprof_location_place(own->tables, total->location);

	for (uint32_t number = total->node, left = stacks_depth(own->stacks, number); left;
	     left--) {
		const struct stack_node *node = stacks_node(own->stacks, number);
		struct caller *caller = &own->callers[number];
		uint32_t *location = &caller->locations[place_in_kernel(images, callee)];

		if (!*location)
			*location = pprof_location(
				own->tables, place_of_call(images, node->return_place, callee));
		if (caller->located >= left)
			return;
		caller->located = left & INT32_MAX;
		caller->in_kernel = place_in_kernel(images, node->return_place);
		number = caller->parent = node->parent;
		callee = node->return_place;
	}
}

size_t pprof_stacks_depth(const struct pprof_stacks *own, const struct address_total *total)
{
	return stacks_depth(own->stacks, total->node);
}

size_t pprof_stacks_locations(const struct pprof_stacks *own, const struct address_total *total,
			      uint64_t *locations)
{
	size_t depth = pprof_stacks_depth(own, total);
	const struct caller *caller = &own->callers[total->node];
	bool in_kernel = leaf_in_kernel(own, total);

	locations[0] = total->location;
	for (size_t i = 1; i <= depth; i++, caller = &own->callers[caller->parent]) {
		locations[i] = caller->locations[in_kernel];
		in_kernel = caller->in_kernel;
	}
	return depth + 1;
}
