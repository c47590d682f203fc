/* An entry is a straight line of instructions. A row is one of them, or all of one source line. */
#include "analysis/stacks/rows_internal.h"
#include "symbol/symbols.h"

/* Instructions that are counted at one place. */
struct leaf_share {
	place_t leaf;
	uint64_t instructions;
};

/* A range's shares, which are the same under every stack. */
struct shared_range {
	place_t start;
	uint64_t instructions;
	uint32_t first, end;
};

struct source_leaf {
	const struct function *function;
	uint64_t frames; /* a hash of them */
	place_t leaf;	 /* the first of its instructions that was met */
};

struct gathering {
	struct stack_rows *rows;
	const bool *fractional;
	struct table ranges, leaves;
	ARRAY(struct leaf_share) shares;
};

/* Code that has no name keeps the address of its range, so that pprof can name it later. */
static place_t leaf_of(struct gathering *gathering, struct image *image, place_t place,
		       place_t start)
{
	struct source_leaf key = { image_function(image, place_offset(place)), 0, 0 }, *known;
	const struct source_frame *frames;
	size_t count = image_frames(image, place_offset(place), &frames);

	if (!count)
		return start;
	key.frames = place_image(place);
	for (size_t i = 0; i < count; i++)
		key.frames = hash_mix(hash_mix(hash_mix(key.frames, (uintptr_t)frames[i].symbol),
					       (uintptr_t)frames[i].file),
				      frames[i].line);
	known = table_add(&gathering->leaves, &key, &gathering->rows->failed);
	if (known && !known->leaf)
		known->leaf = place;
	return known ? known->leaf : place;
}

/* How many of the `left` instructions from the offset on are sure to have one line. */
static uint64_t alike(struct image *image, uint64_t offset, uint64_t step, uint64_t left)
{
	const struct function *function = image_function(image, offset);

	if (!step || (!function && !image_code(image, offset).size))
		return left;
	if (!function || function->end <= offset || image_dwarf_version(image))
		return 1;
	return MIN((function->end - offset + step - 1) / step, left);
}

static void share_range(struct gathering *gathering, const struct stack_entry *entry,
			struct shared_range *range)
{
	struct stack_rows *rows = gathering->rows;
	struct image *image = images_at(rows->profile->images, place_image(entry->leaf));
	uint64_t step = stack_entry_step(entry, rows->profile->images);

	range->first = (uint32_t)gathering->shares.count;
	for (uint64_t i = 0; i < entry->instructions && !rows->failed;) {
		place_t place = entry->leaf + step * i;
		struct leaf_share share = { place, image ? 1 : entry->instructions };

		if (image && rows->by_line)
			share = (struct leaf_share){ leaf_of(gathering, image, place, entry->leaf),
						     alike(image, place_offset(place), step,
							   entry->instructions - i) };
		if (i && array_last(&gathering->shares)->leaf == share.leaf)
			array_last(&gathering->shares)->instructions += share.instructions;
		else
			rows->failed |= !array_push(&gathering->shares, share);
		i += share.instructions;
	}
	range->end = (uint32_t)gathering->shares.count;
}

static void add_entry(void *context, const struct stack_entry *entry)
{
	struct gathering *gathering = context;
	struct stack_rows *rows = gathering->rows;
	uint64_t scale = gathering->fractional[entry->event] && !entry->fractional ? COUNT_ONE : 1;
	struct shared_range *range;

	if (!rows->events[entry->event].present ||
	    (rows->skips_samples && entry->samples && entry->thread) ||
	    !(entry->value || entry->samples) || rows->failed)
		return;
	range = table_intern(&gathering->ranges,
			     &(struct shared_range){ entry->leaf, entry->instructions, 0, 0 });
	if (range && !range->end)
		share_range(gathering, entry, range);
	rows->failed |= !range || !array_reserve(&rows->list, range->end - range->first);
	for (uint32_t i = range ? range->first : 0; !rows->failed && i < range->end; i++) {
		const struct leaf_share *share = &gathering->shares.items[i];
		uint64_t value;

		if (__builtin_mul_overflow(entry->value, share->instructions * scale, &value))
			value = UINT64_MAX;
		rows->list.items[rows->list.count++] =
			(struct stack_row){ 0,
					    entry->event,
					    share->leaf,
					    entry->cut,
					    entry->thread & INT32_MAX,
					    entry->node,
					    value,
					    i == range->first ? entry->samples : 0 };
	}
}

void rows_gather(struct stack_rows *rows, bool *fractional)
{
	struct gathering gathering = { rows, fractional, TABLE_OF(struct shared_range, first),
				       .leaves = TABLE_OF(struct source_leaf, leaf) };
	struct trace_stacks *sampled = &rows->profile->trace_stacks;
	const struct table *entries = &rows->profile->stacks.entries;

	rows->list.count = 0;
	table_each(const struct stack_entry, entry, entries)
		fractional[entry->event] |= entry->fractional;
	for (enum quantity i = 0; sampled->runs.count && i < QUANTITIES; i++)
		if (sampled->pricing.events[i] &&
		    (i == QUANTITY_TIME || sampled->pricing.is_weighted))
			fractional[sampled->pricing.events[i]->index] = true;
	for (size_t i = 0; i < entries->count; i++)
		add_entry(&gathering, table_at(entries, i));
	rows->sampled = sampled->runs.count > 0;
	trace_stacks_list(sampled, add_entry, &gathering);
	table_free(&gathering.ranges);
	table_free(&gathering.leaves);
	array_free(&gathering.shares);
}
