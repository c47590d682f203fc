/* Adds stored rows to a profile in memory. */
#pragma once

#include "countsfile/rows.h"

/* Set the first five members, and zero the rest. The rows are in the profile's numbers. */
struct loader {
	struct profile *profile;
	bool wants_counts, wants_stacks;
	const bool *selected; /* NULL, or by image ID: only their ranges and branches are added */
	struct error *error;

	ARRAY(uint32_t) nodes; /* of the latest row's callers */
};

/* `context` is the loader. A row of TABLE_END completes the loading. */
bool loader_add(void *context, const struct stored_row *row);
/* The same for a stack whose node is known. */
bool loader_add_stack(struct loader *loader, const struct stored_row *row, uint32_t node);
void loader_free(struct loader *loader);

/* Whether --binary keeps the row. */
static inline bool row_is_selected(const struct stored_row *row, const bool *selected)
{
	return !selected || row->table >= TABLE_STACKS || selected[place_image(row->key[0])] ||
	       (row->table == TABLE_BRANCHES && selected[place_image(row->key[1])]);
}

static inline bool loader_takes_stack_rows(const struct loader *loader)
{
	return loader->wants_stacks || loader->profile->breakdown.group_count;
}
