/* Values by call stack. The stacks are a trie of return addresses. */
#pragma once

#include "base/table.h"
#include "profile/sample/sample.h"

enum {
	STACK_EVENT_MASK = (1 << 30) - 1
};

/* Node n is entry n - 1 of the table; 0 is the stack with no callers. */
struct stack_node {
	uint32_t parent; /* a smaller number than its own */
	uint32_t cut; /* the stack ends short of the root: its parent's outermost caller is left out
		       */
	place_t return_place;
	uint32_t depth;	  /* how many nodes, from this one up, make the stack */
	uint32_t same_as; /* among those of stacks_call(): the first with the same callers */
};

struct stack_entry {
	/*
	 * Each of `instructions` instructions from `leaf` on has the whole of `value`. For a
	 * sample, and for T32 code, that is one. See stack_entry_step().
	 */
	place_t leaf;
	uint32_t instructions;
	uint32_t node;
	uint32_t event : 30;	 /* its index */
	uint32_t cut : 1;	 /* the stack does not reach the start of its thread */
	uint32_t fractional : 1; /* `value` is in units of COUNT_ONE */
	uint32_t thread;	 /* an index in `threads` plus 1, or 0 when unknown */
	uint64_t value;		 /* the sum of the periods, or executions in full trace */
	uint64_t samples;
};

struct stacks {
	struct table nodes, entries;
	struct table
		deepest; /* the nodes at the limit of stacks_call(), by the hash of their callers */
	struct table threads; /* of struct thread_name */
	bool failed;	      /* memory ran out */
};

void stacks_init(struct stacks *stacks);
void stacks_free(struct stacks *stacks);
/* The node for a call made on top of `parent`. */
uint32_t stacks_child(struct stacks *stacks, uint32_t parent, place_t return_place);
/* The same, keeping only the innermost `limit` callers. That must be the same in every call. */
uint32_t stacks_call(struct stacks *stacks, uint32_t parent, place_t return_place, size_t limit);

uint32_t stacks_thread(struct stacks *stacks, const struct thread_name *thread);
/* Adds the entry's value and samples to those of its key, and returns its index. */
uint32_t stacks_add(struct stacks *stacks, const struct stack_entry *entry);
void stacks_add_many(struct stacks *stacks, const struct stack_entry *entries, size_t count);
/* Without its thread, so that memory follows the code that ran. */
void stacks_add_sample(struct stacks *stacks, const struct sample *sample);
/* The sample's, with its thread. */
struct stack_entry stacks_entry_of(struct stacks *stacks, const struct sample *sample);
/*
 * Frees the nodes that no entry has, unless they are marked in `numbers`. That is by node, and gets
 * their new numbers. The entries keep their order.
 */
void stacks_keep_nodes(struct stacks *stacks, uint32_t *numbers);

static inline const struct stack_node *stacks_node(const struct stacks *stacks, uint32_t node)
{
	return table_at(&stacks->nodes, node - 1);
}

static inline uint32_t stacks_depth(const struct stacks *stacks, uint32_t node)
{
	return node ? stacks_node(stacks, node)->depth : 0;
}

/* The distance between the entry's instructions. */
static inline uint64_t stack_entry_step(const struct stack_entry *entry, struct images *images)
{
	return entry->leaf && entry->instructions > 1
		       ? image_isa(images_at(images, place_image(entry->leaf)))->size
		       : 0;
}
