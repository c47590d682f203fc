/*
 * All instructions of a block run equally often, so the mean of their samples tells how often.
 * Branches are estimated from the blocks that they lead to.
 */
#include "analysis/compiler/sampled_counts.h"

#include "base/sort.h"
#include "isa/a64.h"
#include "symbol/symbols.h"

#include <math.h>

struct sampled_block {
	place_t start;
	uint64_t count;	   /* fixed-point */
	uint64_t targeted; /* whether a branch leads to it */
};

struct function_entries {
	place_t start;
	uint64_t first_block, calls;
};

struct estimation {
	struct counts *counts;
	struct image *image;
	struct weighted_places places;
	ARRAY(struct sampled_block) blocks; /* of the function at hand, and one at its end */
	struct table entries;
};

bool weighted_places_gather(struct weighted_places *places, const struct stacks *stacks)
{
	if (!array_reserve(places, stacks->entries.count))
		return false;
	table_each(const struct stack_entry, entry, &stacks->entries)
		if (entry->leaf && entry->samples)
			places->items[places->count++] =
				(struct weighted_place){ entry->leaf, entry->samples,
							 MAX(entry->value, entry->samples) };
	array_add_up_by_key(places, samples, sum, own,
			    (sum->samples = saturated_sum(sum->samples, own->samples),
			     sum->weight = saturated_sum(sum->weight, own->weight)));
	return true;
}

static void add_range(struct counts *counts, place_t start, place_t end, uint64_t count)
{
	if (count)
		counts->failed |= !array_push(&counts->ranges,
					      (struct range_count){ start, end, .count = count });
}

static void add_branch(struct counts *counts, place_t from, place_t to, unsigned kind,
		       uint64_t count)
{
	if (count)
		counts->failed |= !array_push(&counts->branches,
					      (struct branch_count){ from, to, kind, count, 0 });
}

static struct a64_flow flow_at(struct image *image, place_t place)
{
	struct a64_flow flow = a64_classify(image_instruction(image, place_offset(place)));

	flow.kind = flow.kind < BRANCH_UNKNOWN ? flow.kind : BRANCH_NONE;
	return flow;
}

static void add_block(struct estimation *own, place_t start, bool targeted)
{
	own->counts->failed |=
		!array_push(&own->blocks, (struct sampled_block){ start, 0, targeted });
}

/* A call ends no block: the code on both sides of it has more samples to go by. */
static void find_blocks(struct estimation *own, place_t start, place_t end)
{
	own->blocks.count = 0;
	add_block(own, start, false);
	add_block(own, end, false);
	for (place_t at = start; at < end; at += 4) {
		struct a64_flow flow = flow_at(own->image, at);
		place_t target = at + (uint64_t)flow.offset;

		if (flow.kind == BRANCH_NONE || branch_is_call(flow.kind))
			continue;
		add_block(own, at + 4, false);
		if (kind_is_direct(flow.kind) && target >= start && target < end)
			add_block(own, target, true);
	}
	array_add_up_by_key(&own->blocks, count, first, block, first->targeted |= block->targeted);
}

/* Samples of time gather at slow instructions, so those far above the others are left out. */
static uint64_t mean_count(const struct weighted_place *first, const struct weighted_place *end,
			   uint64_t size)
{
	double limit = INFINITY, weight = 0, kept = 1;

	for (int round = 0; round < 4; round++) {
		double samples = 0, most = 0, others;

		weight = 0;
		kept = (double)size;
		for (const struct weighted_place *own = first; own < end; own++) {
			if ((double)own->samples >= limit) {
				kept--;
				continue;
			}
			samples += (double)own->samples;
			weight += (double)own->weight;
			most = MAX(most, (double)own->samples);
		}
		others = kept > 1 ? (samples - most) / (kept - 1) : 0;
		if (!others || most <= others + 4 * sqrt(others + 1))
			break;
		limit = most;
	}
	return (uint64_t)MIN(weight / MAX(kept, 1) * COUNT_ONE, (double)(INT64_MAX / 2));
}

static uint64_t count_at(const struct estimation *own, place_t place)
{
	size_t index = array_search(block, &own->blocks, block->start < place);

	return index < own->blocks.count && own->blocks.items[index].start == place
		       ? own->blocks.items[index].count
		       : 0;
}

static uint64_t taken_count(const struct estimation *own, const struct sampled_block *block,
			    place_t target)
{
	double taken = (double)count_at(own, target), untaken = (double)block[1].count;

	if (!block[1].targeted || !taken)
		return block->count - MIN(block->count, block[1].count);
	return (uint64_t)((double)block->count * (taken / (taken + untaken)));
}

static struct function_entries *entries_of(struct estimation *own, place_t start)
{
	struct function_entries *entries = table_add(&own->entries, &start, &own->counts->failed);

	return entries;
}

/* Returns how often the block jumps back to the function's start. */
static uint64_t add_branches(struct estimation *own, const struct sampled_block *block)
{
	place_t start = own->blocks.items->start;
	uint64_t repeats = 0;

	for (place_t at = block->start; block->count && at < block[1].start; at += 4) {
		struct a64_flow flow = flow_at(own->image, at);
		place_t target = at + (uint64_t)flow.offset;
		bool inside = target >= start && target < array_last(&own->blocks)->start &&
			      flow.kind != BRANCH_CALL;
		uint64_t count = flow.kind == BRANCH_CONDITIONAL ? taken_count(own, block, target)
								 : block->count;
		struct function_entries *entries;

		if (!kind_is_direct(flow.kind) || place_image(target) != place_image(at))
			continue;
		add_branch(own->counts, at, target, flow.kind, count);
		if (inside && target == start)
			repeats = saturated_sum(repeats, count);
		if (!inside && (entries = entries_of(own, target)))
			entries->calls = saturated_sum(entries->calls, count);
	}
	return repeats;
}

/* Returns the first place beyond the function. */
static const struct weighted_place *add_function(struct estimation *own,
						 const struct function *function,
						 const struct weighted_place *place)
{
	place_t start = place_of(image_id(own->image), function->start);
	const struct weighted_place *last = array_last(&own->places), *first;
	struct function_entries *entries;
	uint64_t repeats = 0;

	find_blocks(own, start, start + (function->end - function->start + 3) / 4 * 4);
	if (own->counts->failed)
		return last + 1;
	for (struct sampled_block *block = own->blocks.items; block < array_last(&own->blocks);
	     block++) {
		for (first = place; place <= last && place->place < block[1].start;)
			place++;
		block->count = mean_count(first, place, (block[1].start - block->start) / 4);
		add_range(own->counts, block->start, block[1].start - 4, block->count);
	}
	for (size_t i = 0; i + 1 < own->blocks.count; i++)
		repeats = saturated_sum(repeats, add_branches(own, &own->blocks.items[i]));
	if ((entries = entries_of(own, start)))
		entries->first_block =
			MAX(own->blocks.items->count - MIN(own->blocks.items->count, repeats),
			    COUNT_ONE);
	return place;
}

void counts_from_samples(struct counts *counts, const struct stacks *stacks, struct images *images)
{
	struct estimation own = { counts,
				  .entries = TABLE_OF(struct function_entries, first_block) };

	counts->failed |= !weighted_places_gather(&own.places, stacks);
	for (const struct weighted_place *place = own.places.items;
	     place && place < own.places.items + own.places.count;) {
		const struct function *function = NULL;

		own.image = images_at(images, place_image(place->place));
		if (image_selected(own.image) && image_isa(own.image) == &isa_a64 &&
		    image_code(own.image, place_offset(place->place)).size)
			function = image_function(own.image, place_offset(place->place));
		if (function) {
			place = add_function(&own, function, place);
			continue;
		}
		add_range(counts, place->place, place->place,
			  saturated_product(place->weight, COUNT_ONE));
		place++;
	}
	/* What direct calls do not account for came through a pointer, or from another binary. */
	table_each(const struct function_entries, entries, &own.entries)
		add_branch(counts, 0, entries->start, BRANCH_INDIRECT_CALL,
			   entries->first_block - MIN(entries->first_block, entries->calls));
	counts->overflowed |= !counts_sort_ranges(counts) || !counts_sort_branches(counts);
	table_free(&own.entries);
	array_free(&own.blocks);
	array_free(&own.places);
}
