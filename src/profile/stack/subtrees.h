/*
 * The instructions of full trace by call stack, in two stages. A worker does not know what was on
 * the stack when its window began, so it builds subtrees: each counts runs by the calls made since
 * it started, and ends at a branch that only the whole stack can explain. The ordered stage then
 * grafts each one onto the thread's stack.
 */
#pragma once

#include "profile/stack/call_stack.h"

struct subtree_node {
	place_t return_place;
	uint32_t parent;  /* its own number in a root */
	uint32_t grafted; /* its node in the profile */
	enum shortfall shortfall;
};

/* How often a run ran under a node. */
struct subtree_visit {
	place_t leaf;
	uint32_t instructions;
	uint32_t node;
	uint64_t value;
};

struct subtree {
	uint32_t root, end_node;
	uint32_t first_visit, end_visit;
	uint32_t innermost; /* the node at its end */
	struct call_effect ending;
};

/* Those of a batch's pieces, in order. A zeroed one is empty. */
struct subtrees {
	ARRAY(struct subtree) list;
	ARRAY(struct subtree_node) nodes;
	ARRAY(struct subtree_visit) visits;
	const struct flow *flow;
	ARRAY(uint32_t) piece_ends; /* in `list` */
};

/* A worker's scratch space. A zeroed one is empty. */
struct subtree_builder {
	struct subtree_step *slots;
	ARRAY(uint32_t) used; /* slots, in the order of their first use */
	struct table children;
	bool failed;
};

/* Adds those of all the flow's pieces that have none yet. False when memory runs out. */
bool subtrees_build(struct subtrees *subtrees, struct subtree_builder *builder,
		    const struct flow *flow);
/*
 * Adds a piece's to `stacks`, with the event and thread of `model`, and takes the stack to its end.
 * Its instructions are also counted in the stack's `instructions`.
 */
void subtrees_graft(struct subtrees *subtrees, size_t piece, struct call_stack *stack,
		    struct stacks *stacks, struct stack_entry model, size_t caller_limit);
void subtrees_clear(struct subtrees *subtrees);
void subtrees_free(struct subtrees *subtrees);
void subtree_builder_free(struct subtree_builder *builder);
