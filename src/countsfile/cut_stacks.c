#include "countsfile/cut_stacks.h"

#include "base/sort.h"

/* There is room for it. */
static struct stored_row spell(struct cut_stacks *stacks, size_t side, uint32_t node)
{
	const struct stacks *trie = &stacks->numbering->profile->stacks;
	struct spelled_stack *spelled = &stacks->spelled[side];
	uint32_t depth = stacks_depth(trie, node);

	for (uint32_t at = node, left = spelled->node == node ? 0 : depth; left--;
	     at = stacks_node(trie, at)->parent)
		spelled->callers.items[left] = place_renumbered(stacks_node(trie, at)->return_place,
								stacks->numbering->binaries);
	spelled->node = node;
	return (struct stored_row){ TABLE_STACKS, .callers = spelled->callers.items,
				    .depth = depth };
}

static int compare_nodes(const void *left, const void *right, void *stacks)
{
	struct stored_row a = spell(stacks, 0, *(const uint32_t *)left),
			  b = spell(stacks, 1, *(const uint32_t *)right);

	return row_compare(&a, &b);
}

static bool step(struct rows *rows, struct error *error)
{
	struct cut_stacks *stacks = (struct cut_stacks *)rows;
	const struct ranked_stack *stack;

	(void)error;
	if (stacks->next == stacks->list.count) {
		rows->row = (struct stored_row){ .table = TABLE_END };
		return true;
	}
	stack = &stacks->list.items[stacks->next++];
	rows->row = spell(stacks, 0, (uint32_t)stack->frame);
	rows->row.key[0] = stack->leaf;
	rows->row.key[1] = stack->extent >> 1;
	rows->row.key[2] = stack->extent & 1;
	rows->row.event = (uint32_t)stack->event;
	memcpy(rows->row.values, stack->values, sizeof(stack->values));
	return true;
}

bool cut_stacks_start(struct cut_stacks *stacks, const struct numbering *numbering)
{
	const struct stacks *trie = &numbering->profile->stacks;
	uint32_t *ranks = calloc(trie->nodes.count + 1, sizeof(*ranks)), depth = 0;
	ARRAY(uint32_t) nodes = { 0 };
	bool started = ranks != NULL;

	stacks->rows.step = step;
	stacks->numbering = numbering;
	array_each(row, &stacks->list) {
		started = started &&
			  (ranks[row->frame]++ || array_push(&nodes, (uint32_t)row->frame));
		depth = MAX(depth, stacks_depth(trie, (uint32_t)row->frame));
	}
	for (size_t side = 0; side < COUNT_OF(stacks->spelled); side++)
		started = started && array_reserve(&stacks->spelled[side].callers, depth);
	if (started && nodes.count) {
		qsort_r(nodes.items, nodes.count, sizeof(*nodes.items), compare_nodes, stacks);
		/* Nodes in binaries that the file does not tell apart share a rank. */
		ranks[nodes.items[0]] = 0;
		for (uint32_t *node = nodes.items + 1; node < nodes.items + nodes.count; node++)
			ranks[*node] = ranks[node[-1]] + !!compare_nodes(node - 1, node, stacks);
		array_each(row, &stacks->list)
			row->frame |= (uint64_t)ranks[row->frame] << 32;
		array_sort_by_key(&stacks->list, values);
	}
	array_free(&nodes);
	free(ranks);
	return started;
}

void cut_stacks_free(struct cut_stacks *stacks)
{
	array_free(&stacks->list);
	for (size_t side = 0; side < COUNT_OF(stacks->spelled); side++)
		array_free(&stacks->spelled[side].callers);
}
