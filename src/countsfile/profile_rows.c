#include "countsfile/profile_rows.h"

#include "base/sort.h"
#include "countsfile/loader.h"

/* A call in the profile's trie, while the calls are being put in order. */
struct trie_call {
	uint64_t depth, parent, return_place;
	uint64_t node;
};

static struct stored_row count_at(const struct counts *counts, enum row_table table, size_t index)
{
	const struct range_count *range;
	const struct branch_count *branch;

	if (table == TABLE_BRANCHES) {
		branch = &counts->branches.items[index];
		return (struct stored_row){ table,
					    { branch->from, branch->to, branch->kind },
					    .values = { branch->count, branch->mispredicted } };
	}
	range = &counts->ranges.items[index];
	return (struct stored_row){ table,
				    { range->start, range->end - range->start,
				      (range->after_return ? ENTRY_AFTER_RETURN : 0U) |
					      (range->from_outside ? ENTRY_FROM_OUTSIDE : 0U) },
				    .values = { range->count } };
}

static size_t count_rows(const struct counts *counts, enum row_table table)
{
	return table == TABLE_RANGES ? counts->ranges.count : counts->branches.count;
}

static bool is_kept(const struct stored_row *row, const bool *selected)
{
	return (row->key[0] || (row->table == TABLE_BRANCHES && row->key[1])) &&
	       row_is_selected(row, selected);
}

/* By node: 1 for those that a stack passes through. NULL when memory runs out. */
static uint32_t *used_nodes(const struct stacks *stacks, const bool *left_out)
{
	/* At first, how many nodes from this one up some stack holds. */
	uint32_t *used = calloc(stacks->nodes.count + 1, sizeof(*used));

	for (size_t i = 0; used && i < stacks->entries.count; i++) {
		const struct stack_entry *entry = table_at(&stacks->entries, i);

		if ((entry->value || entry->samples) && !(left_out && left_out[entry->node]))
			used[entry->node] = stacks_depth(stacks, entry->node);
	}
	for (uint32_t node = (uint32_t)stacks->nodes.count; used && node > 0; node--) {
		uint32_t *parent = &used[stacks_node(stacks, node)->parent];

		*parent = MAX(*parent, used[node] - !!used[node]);
		used[node] = !!used[node];
	}
	return used;
}

/* By node: whether its stack ends short of the trie's root. NULL when memory runs out. */
static bool *cut_nodes(const struct stacks *stacks)
{
	bool *cut = calloc(stacks->nodes.count + 1, sizeof(*cut));

	for (uint32_t node = 1; cut && node <= stacks->nodes.count; node++)
		cut[node] =
			stacks_node(stacks, node)->cut || cut[stacks_node(stacks, node)->parent];
	return cut;
}

bool profile_rows_mark(struct numbering *numbering, const bool *selected)
{
	struct profile *profile = numbering->profile;
	uint32_t *marks = numbering->binaries, *used;

	for (enum row_table table = TABLE_RANGES; table < TABLE_STACKS; table++) {
		for (size_t i = 0; i < count_rows(&profile->counts, table); i++) {
			struct stored_row row = count_at(&profile->counts, table, i);
			bool kept = is_kept(&row, selected);

			marks[place_image(row.key[0])] |= kept;
			marks[place_image(row.key[table == TABLE_BRANCHES])] |= kept;
		}
	}
	for (uint32_t id = 1; id < profile->binary_windows.count; id++)
		marks[id] |=
			profile->binary_windows.items[id].undecoded && (!selected || selected[id]);
	if (profile->stacks.failed || !(used = used_nodes(&profile->stacks, NULL)))
		return false;
	table_each(const struct stack_entry, entry, &profile->stacks.entries) {
		marks[place_image(entry->leaf)] |= entry->value || entry->samples;
		numbering->events[entry->event] |= entry->value || entry->samples;
	}
	for (uint32_t node = 1; node <= profile->stacks.nodes.count; node++)
		marks[place_image(stacks_node(&profile->stacks, node)->return_place)] |= used[node];
	free(used);
	return true;
}

static bool add_counts(struct profile_rows *rows, const struct numbering *numbering,
		       enum row_table table, const bool *selected)
{
	const struct counts *counts = &numbering->profile->counts;
	__typeof__(*rows->counts) *list = &rows->counts[table];

	if (!array_reserve(list, count_rows(counts, table)))
		return false;
	for (size_t i = 0; i < count_rows(counts, table); i++) {
		struct stored_row row = count_at(counts, table, i);

		if (is_kept(&row, selected))
			list->items[list->count++] = (struct count_row){
				{ place_renumbered(row.key[0], numbering->binaries),
				  table == TABLE_BRANCHES
					  ? place_renumbered(row.key[1], numbering->binaries)
					  : row.key[1],
				  row.key[2] },
				{ row.values[0], row.values[1] }
			};
	}
	array_each(range, &numbering->profile->emulated.ranges)
		if (table == TABLE_RANGES && (!selected || selected[place_image(range->start)]) &&
		    !array_push(list, (struct count_row){
					      { place_renumbered(range->start, numbering->binaries),
						0, ENTRY_EMULATED },
					      { range->count, 0 } }))
			return false;
	array_sort_by_key(list, values);
	return true;
}

/*
 * Gives each used node a frame, one depth at a time, since a call's order depends on its parent's
 * frame. Nodes in binaries that the file does not tell apart share one. Returns how many there are.
 */
static uint32_t number_frames(struct profile_rows *rows, struct trie_call *calls, size_t count,
			      uint32_t *frames_of)
{
	uint32_t frames = 1;

	frames_of[0] = 0;
	sort_records(calls, count, sizeof(*calls) / 8, 1);
	for (size_t first = 0, end = 0; first < count; first = end) {
		for (; end < count && calls[end].depth == calls[first].depth; end++)
			calls[end].parent = frames_of[calls[end].parent];
		sort_records(calls + first, end - first, sizeof(*calls) / 8, 3);
		for (size_t i = first; i < end; i++) {
			if (i == first ||
			    memcmp(&calls[i], &calls[i - 1], offsetof(struct trie_call, node)) != 0)
				rows->frames[frames++] =
					(struct stored_frame){ calls[i].return_place,
							       (uint32_t)calls[i].parent,
							       (uint32_t)calls[i].depth };
			frames_of[calls[i].node] = frames - 1;
		}
	}
	return frames;
}

/* Each frame's position when every frame is followed by all those under it. */
static uint32_t *rank_frames(const struct stored_frame *frames, uint32_t count)
{
	uint32_t *ranks = calloc(count, sizeof(*ranks)), *next = calloc(count, sizeof(*next));

	if (!ranks || !next) {
		free(ranks);
		free(next);
		return NULL;
	}
	/* At first a rank is the number of frames below. */
	for (uint32_t frame = count; frame-- > 1;)
		ranks[frames[frame].parent] += ranks[frame] + 1;
	ranks[0] = 0;
	next[0] = 1;
	for (uint32_t frame = 1; frame < count; frame++) {
		uint32_t rank = next[frames[frame].parent];

		next[frames[frame].parent] += ranks[frame] + 1;
		ranks[frame] = rank;
		next[frame] = rank + 1;
	}
	free(next);
	return ranks;
}

static bool add_entries(struct profile_rows *rows, const struct numbering *numbering,
			const uint32_t *frames_of, uint32_t frame_count, const bool *cut)
{
	const struct stacks *stacks = &numbering->profile->stacks;
	uint32_t *ranks = rank_frames(rows->frames, frame_count);
	bool added = ranks && array_reserve(&rows->stacks, stacks->entries.count);

	for (size_t i = 0; added && i < stacks->entries.count; i++) {
		const struct stack_entry *entry = table_at(&stacks->entries, i);
		uint32_t frame = frames_of[entry->node];
		struct ranked_stack row = { cut[entry->node] ? entry->node
							     : (uint64_t)ranks[frame] << 32 | frame,
					    place_renumbered(entry->leaf, numbering->binaries),
					    (uint64_t)entry->instructions << 1 | entry->cut,
					    numbering->events[entry->event],
					    { entry->value, entry->samples } };

		if (entry->value || entry->samples)
			added = cut[entry->node] ? array_push(&rows->cut.list, row)
						 : array_push(&rows->stacks, row);
	}
	array_sort_by_key(&rows->stacks, values);
	free(ranks);
	return added;
}

static bool add_stacks(struct profile_rows *rows, const struct numbering *numbering)
{
	const struct stacks *stacks = &numbering->profile->stacks;
	bool *cut = cut_nodes(stacks);
	uint32_t *by_node = cut ? used_nodes(stacks, cut) : NULL, frame_count = 0;
	ARRAY(struct trie_call) calls = { 0 };
	bool added = by_node && array_reserve(&calls, stacks->nodes.count) &&
		     (rows->frames = calloc(stacks->nodes.count + 1, sizeof(*rows->frames)));

	if (added)
		by_node[0] = 0;
	/* A node's mark becomes its depth, and then its frame. */
	for (uint32_t node = 1; added && node <= stacks->nodes.count; node++) {
		const struct stack_node *call = stacks_node(stacks, node);

		if (!by_node[node])
			continue;
		by_node[node] = by_node[call->parent] + 1;
		calls.items[calls.count++] = (struct trie_call){
			by_node[node], call->parent,
			place_renumbered(call->return_place, numbering->binaries), node
		};
	}
	if (added)
		frame_count = number_frames(rows, calls.items, calls.count, by_node);
	array_free(&calls);
	added = added && add_entries(rows, numbering, by_node, frame_count, cut);
	free(by_node);
	free(cut);
	return added && cut_stacks_start(&rows->cut, numbering);
}

static bool step_to_stack(struct profile_rows *rows, struct error *error)
{
	const struct ranked_stack *stack = &rows->stacks.items[rows->next++];
	uint32_t frame = (uint32_t)stack->frame, depth = rows->frames[frame].depth;

	if (!array_reserve(&rows->callers, depth))
		return fail_memory(error);
	for (uint32_t at = frame; at && frame != rows->callers_frame; at = rows->frames[at].parent)
		rows->callers.items[rows->frames[at].depth - 1] = rows->frames[at].return_place;
	rows->callers_frame = frame;
	rows->rows.row =
		(struct stored_row){ TABLE_STACKS,
				     { stack->leaf, stack->extent >> 1, stack->extent & 1 },
				     { stack->values[0], stack->values[1] },
				     rows->callers.items,
				     depth,
				     (uint32_t)stack->event };
	return true;
}

static bool step(struct rows *base, struct error *error)
{
	struct profile_rows *rows = (struct profile_rows *)base;
	enum row_table table = base->row.table;

	for (; table < TABLE_STACKS && rows->next == rows->counts[table].count; table++)
		rows->next = 0;
	if (table == TABLE_STACKS && rows->next < rows->stacks.count)
		return step_to_stack(rows, error);
	base->row = (struct stored_row){ .table = table < TABLE_STACKS ? table : TABLE_END };
	if (table < TABLE_STACKS) {
		const struct count_row *count = &rows->counts[table].items[rows->next++];

		memcpy(base->row.key, count->key, sizeof(count->key));
		memcpy(base->row.values, count->values, sizeof(count->values));
	}
	return true;
}

bool profile_rows_init(struct profile_rows *rows, const struct numbering *numbering,
		       const bool *selected)
{
	*rows = (struct profile_rows){ .rows.step = step };
	return add_counts(rows, numbering, TABLE_RANGES, selected) &&
	       add_counts(rows, numbering, TABLE_BRANCHES, selected) && add_stacks(rows, numbering);
}

void profile_rows_free(struct profile_rows *rows)
{
	array_free(&rows->counts[TABLE_RANGES]);
	array_free(&rows->counts[TABLE_BRANCHES]);
	array_free(&rows->stacks);
	array_free(&rows->callers);
	cut_stacks_free(&rows->cut);
	free(rows->frames);
}
