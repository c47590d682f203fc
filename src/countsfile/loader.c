#include "countsfile/loader.h"

#include "base/reader.h"

/* A report wants only where the samples and the time lie. */
static void add_to_breakdown(struct profile *profile, const struct stack_entry *entry)
{
	struct breakdown *breakdown = &profile->breakdown;
	place_t last =
		entry->leaf + stack_entry_step(entry, profile->images) * (entry->instructions - 1);

	if (entry->samples)
		breakdown_add_to_place(
			breakdown, &(struct sampled_place){ entry->leaf, entry->event, NO_GROUP,
							    entry->samples,
							    MAX(entry->value, entry->samples) });
	if (!entry->fractional || !entry->leaf)
		return;
	breakdown->failed |=
		!array_push(&breakdown->time.ranges,
			    (struct range_count){ entry->leaf, last, .count = entry->value });
	counts_sort_if_grown(&breakdown->time);
}

bool loader_add_stack(struct loader *loader, const struct stored_row *row, uint32_t node)
{
	struct profile *profile = loader->profile;
	struct stack_entry entry = { .leaf = row->key[0],
				     .instructions = (uint32_t)row->key[1],
				     .node = node,
				     .event = row->event & STACK_EVENT_MASK,
				     .cut = row->key[2] != 0,
				     .fractional = profile->events.items[row->event]->source ==
						   SOURCE_TIMER,
				     .value = row->values[0],
				     .samples = row->values[1] };
	const struct stack_entry *total = table_find(&profile->stacks.entries, &entry);

	if (profile->breakdown.group_count)
		add_to_breakdown(profile, &entry);
	if (!loader->wants_stacks)
		return true;
	if (total && !(range_fits(total->value, entry.value, INT64_MAX) &&
		       range_fits(total->samples, entry.samples, INT64_MAX)))
		profile->counts.overflowed = true;
	else
		stacks_add(&profile->stacks, &entry);
	return !profile->stacks.failed || fail_memory(loader->error);
}

static bool add_with_callers(struct loader *loader, const struct stored_row *row)
{
	struct stacks *stacks = &loader->profile->stacks;
	size_t kept = 0;

	while (kept < MIN(row->depth, loader->nodes.count) &&
	       stacks_node(stacks, loader->nodes.items[kept])->return_place == row->callers[kept])
		kept++;
	for (loader->nodes.count = kept; kept < row->depth; kept++) {
		uint32_t node = stacks_child(stacks, kept ? loader->nodes.items[kept - 1] : 0,
					     row->callers[kept]);

		if (!node || !array_push(&loader->nodes, node))
			return fail_memory(loader->error);
	}
	return loader_add_stack(loader, row, kept ? loader->nodes.items[kept - 1] : 0);
}

bool loader_add(void *context, const struct stored_row *row)
{
	struct loader *loader = context;
	struct counts *counts = &loader->profile->counts;
	const uint64_t *key = row->key;

	if (row->table == TABLE_STACKS)
		return loader->wants_stacks ? add_with_callers(loader, row)
					    : !loader_takes_stack_rows(loader) ||
						      loader_add_stack(loader, row, 0);
	if (!loader->wants_counts || !row_is_selected(row, loader->selected))
		return true;
	if (row->table == TABLE_RANGES && key[2] == ENTRY_EMULATED)
		counts->failed |= !array_push(
			&loader->profile->emulated.ranges,
			(struct range_count){ key[0], key[0], .count = row->values[0] });
	else if (row->table == TABLE_RANGES)
		counts->failed |= !array_push(&counts->ranges,
					      (struct range_count){ key[0], key[0] + key[1],
								    !!(key[2] & ENTRY_AFTER_RETURN),
								    !!(key[2] & ENTRY_FROM_OUTSIDE),
								    row->values[0] });
	else if (row->table == TABLE_BRANCHES)
		counts->failed |= !array_push(
			&counts->branches, (struct branch_count){ key[0], key[1], key[2],
								  row->values[0], row->values[1] });
	else
		counts_sort_if_grown(counts);
	return !counts->failed || fail_memory(loader->error);
}

void loader_free(struct loader *loader)
{
	array_free(&loader->nodes);
}
