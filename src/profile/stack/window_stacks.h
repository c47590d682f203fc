/*
 * Adds a window's runs to a tree, under the stacks that they ran in. This is the same for every
 * kind of window: it begins with the stack that the window before has left, or else with the
 * callers that it reveals itself.
 */
#pragma once

#include "profile/stack/outer_callers.h"
#include "profile/stack/trace_stacks.h"

/* One thread's scratch space. A zeroed one is empty. */
struct stack_scratch {
	struct subtree_builder builder;
	struct outer_callers outer;
	ARRAY(uint32_t) path;
	ARRAY(struct run) runs;
	struct call_stack stack;
	size_t worker; /* its number */
};

struct window_stacks {
	struct trace_stacks *sampler;
	struct stack_tree *tree; /* the sampler's, or another */
	struct visit_source source;
	struct stack_scratch *scratch;
	bool is_delivered; /* it is built in its turn, by a thread that may have seen later windows
			    */
	uint64_t *shortfalls;	     /* instructions, by what their stacks lack */
	const struct sample *sample; /* whose window it is, or NULL */

	/* Unless it is a branch stack. */
	struct subtrees *subtrees;
	const struct flow *flow;
	size_t end_piece;
	size_t sample_end; /* see history_end() */
};

/*
 * Builds the subtrees, of every run or of a sample of them. A worker may do so ahead of its turn.
 * If the sampler has begun by then, they must be built again. False when memory runs out.
 */
bool window_stacks_build(struct window_stacks *window, const struct decoded *decoded,
			 uint64_t seed);
/* Takes the stack to the end of the piece. Its subtrees are spent. */
void window_stacks_add_piece(struct window_stacks *window, size_t piece, struct call_stack *stack);
/* The runs between the sample's branches. */
void window_stacks_add_branches(struct window_stacks *window);
void stack_scratch_free(struct stack_scratch *scratch);
