#include "profile/stacks.h"

void stacks_init(struct stacks *stacks)
{
	*stacks = (struct stacks){ .nodes = SET_OF(struct stack_node),
				   .entries = TABLE_OF(struct stack_entry, value),
				   .threads = SET_OF(struct thread_name) };
}

void stacks_free(struct stacks *stacks)
{
	table_free(&stacks->nodes);
	table_free(&stacks->entries);
	table_free(&stacks->threads);
}

static uint32_t number_of(struct stacks *stacks, struct table *table, const void *key)
{
	const void *entry = table_intern(table, key);

	stacks->failed |= !entry;
	return entry ? table_index(table, entry) + 1 : 0;
}

uint32_t stacks_child(struct stacks *stacks, uint32_t parent, place_t return_place)
{
	return number_of(stacks, &stacks->nodes, &(struct stack_node){ parent, return_place });
}

uint32_t stacks_thread(struct stacks *stacks, const struct thread_name *thread)
{
	return number_of(stacks, &stacks->threads, thread);
}

void stacks_add(struct stacks *stacks, const struct stack_entry *entry)
{
	struct stack_entry *total = table_intern(&stacks->entries, entry);

	if (!total) {
		stacks->failed = true;
		return;
	}
	total->value += entry->value;
	total->samples += entry->samples;
}

void stacks_add_sample(struct stacks *stacks, const struct sample *sample)
{
	struct stack_entry entry = { .leaf = sample->leaf.place,
				     .instructions = 1,
				     .event = sample->event->index,
				     .value = sample->period,
				     .samples = 1 };

	for (size_t i = sample->caller_count; i-- > 0;)
		entry.node = stacks_child(stacks, entry.node, sample->callers[i].place);
	stacks_add(stacks, &entry);
}
