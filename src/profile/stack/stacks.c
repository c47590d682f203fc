#include "profile/stack/stacks.h"

struct deepest_node {
	uint64_t hash;
	uint32_t node;
};

void stacks_init(struct stacks *stacks)
{
	*stacks = (struct stacks){ .nodes = TABLE_OF(struct stack_node, depth),
				   .deepest = TABLE_OF(struct deepest_node, node),
				   .entries = TABLE_OF(struct stack_entry, value),
				   .threads = SET_OF(struct thread_name) };
}

void stacks_free(struct stacks *stacks)
{
	table_free(&stacks->nodes);
	table_free(&stacks->entries);
	table_free(&stacks->deepest);
	table_free(&stacks->threads);
}

static struct stack_node *node_of(struct stacks *stacks, uint32_t parent, place_t return_place,
				  bool cut)
{
	struct stack_node *node = table_add(
		&stacks->nodes,
		&(struct stack_node){ .parent = parent, .cut = cut, .return_place = return_place },
		&stacks->failed);

	if (node && !node->depth)
		node->depth = stacks_depth(stacks, parent) + !cut;
	return node;
}

uint32_t stacks_child(struct stacks *stacks, uint32_t parent, place_t return_place)
{
	const struct stack_node *node = node_of(stacks, parent, return_place, false);

	return node ? table_index(&stacks->nodes, node) + 1 : 0;
}

static bool same_callers(const struct stacks *stacks, uint32_t a, uint32_t b)
{
	for (uint32_t left = stacks_depth(stacks, a); left && a != b; left--) {
		if (stacks_node(stacks, a)->return_place != stacks_node(stacks, b)->return_place)
			return false;
		a = stacks_node(stacks, a)->parent;
		b = stacks_node(stacks, b)->parent;
	}
	return true;
}

static uint32_t first_with_callers_of(struct stacks *stacks, uint32_t node)
{
	uint64_t hash = 0;

	for (uint32_t at = node, left = stacks_depth(stacks, node); left--;
	     at = stacks_node(stacks, at)->parent)
		hash = hash_mix(hash, stacks_node(stacks, at)->return_place);
	for (;; hash++) {
		struct deepest_node *first = table_add(&stacks->deepest, &hash, &stacks->failed);

		if (first && !first->node)
			first->node = node;
		if (!first || same_callers(stacks, node, first->node))
			return first ? first->node : 0;
	}
}

/* A call beyond the limit costs one node, and not a new chain from the root. */
uint32_t stacks_call(struct stacks *stacks, uint32_t parent, place_t return_place, size_t limit)
{
	struct stack_node *node =
		limit ? node_of(stacks, parent, return_place, stacks_depth(stacks, parent) == limit)
		      : NULL;

	if (node && !node->same_as) {
		uint32_t number = table_index(&stacks->nodes, node) + 1;

		node->same_as =
			node->depth < limit ? number : first_with_callers_of(stacks, number);
	}
	return node ? node->same_as : 0;
}

uint32_t stacks_thread(struct stacks *stacks, const struct thread_name *thread)
{
	return table_number(&stacks->threads, thread, &stacks->failed);
}

uint32_t stacks_add(struct stacks *stacks, const struct stack_entry *entry)
{
	struct stack_entry *total = table_add(&stacks->entries, entry, &stacks->failed);

	if (!total)
		return 0;
	total->value += entry->value;
	total->samples += entry->samples;
	return table_index(&stacks->entries, total);
}

void stacks_add_many(struct stacks *stacks, const struct stack_entry *entries, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (i % TABLE_PREFETCH_COUNT == 0)
			table_prefetch(&stacks->entries, entries + i, count - i);
		stacks_add(stacks, &entries[i]);
	}
}

static struct stack_entry entry_without_thread(struct stacks *stacks, const struct sample *sample)
{
	struct stack_entry entry = { .leaf = sample->leaf.place,
				     .instructions = 1,
				     .event = sample->event->index & STACK_EVENT_MASK,
				     .cut = !sample->whole_stack,
				     .value = sample->period,
				     .samples = 1 };

	for (size_t i = sample->caller_count; i-- > 0;)
		entry.node = stacks_child(stacks, entry.node, sample->callers[i].place);
	return entry;
}

void stacks_add_sample(struct stacks *stacks, const struct sample *sample)
{
	struct stack_entry entry = entry_without_thread(stacks, sample);

	stacks_add(stacks, &entry);
}

struct stack_entry stacks_entry_of(struct stacks *stacks, const struct sample *sample)
{
	struct stack_entry entry = entry_without_thread(stacks, sample);

	entry.thread = stacks_thread(stacks, &sample->thread);
	return entry;
}

void stacks_keep_nodes(struct stacks *stacks, uint32_t *numbers)
{
	size_t node_count = stacks->nodes.count, entry_count = stacks->entries.count;
	struct stack_entry *entries = stacks->entries.entries;
	struct stack_node *nodes = stacks->nodes.entries;
	uint32_t kept = 0;

	for (size_t i = 0; i < entry_count; i++)
		numbers[entries[i].node] = 1;
	for (size_t number = node_count; number; number--)
		numbers[nodes[number - 1].parent] |= numbers[number];
	numbers[0] = 0;
	for (size_t number = 1; number <= node_count; number++) {
		struct stack_node node = nodes[number - 1];

		if (!numbers[number])
			continue;
		node.parent = numbers[node.parent];
		node.same_as = 0;
		nodes[kept++] = node;
		numbers[number] = kept;
	}
	for (size_t i = 0; i < entry_count; i++)
		entries[i].node = numbers[entries[i].node];
	table_rehash(&stacks->nodes, kept);
	table_rehash(&stacks->entries, entry_count);
	table_clear(&stacks->deepest);
}
