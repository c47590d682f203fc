#include "countsfile/loader.h"

#include "base/reader.h"

bool loader_add_stack(struct loader *loader, const struct stored_row *row, uint32_t node)
{
	struct profile *profile = loader->profile;
	struct stack_entry entry = { .leaf = row->key[0],
				     .instructions = (uint32_t)row->key[1],
				     .node = node,
				     .event = row->event,
				     .value = row->values[0],
				     .samples = row->values[1] };
	const struct stack_entry *total = table_find(&profile->stacks.entries, &entry);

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
		return !loader->wants_stacks || add_with_callers(loader, row);
	if (!loader->wants_counts || !row_is_selected(row, loader->selected))
		return true;
	if (row->table == TABLE_RANGES)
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
