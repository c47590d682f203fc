/* What a run does to the call stack. */
#pragma once

#include "code/graph.h"

enum call_action {
	CALL_NONE,
	/* For these, `place` is the return address. */
	CALL_ENTER,
	CALL_SETJMP,	  /* control may come back there for as long as the caller lives */
	CALL_SWAPCONTEXT, /* it may return on another stack */
	/* For these, it is the target. */
	CALL_RETURN,
	CALL_NONLOCAL, /* into the middle of another function: it may leave frames
			*/
	CALL_THROW,    /* the unwinder's exit, usually to a landing pad */
	CALL_SWITCH,   /* with another stack pointer: longjmp, or a switch of stacks */
};

struct call_effect {
	place_t place;
	enum call_action action;
};

/* The graph's note on a step is 0, an action plus 1, or this. */
enum {
	NOTE_MOVES_STACK = UINT8_MAX /* a call whose callee has not been looked at, or a sequence */
};

/* Notes whether a step moves the stack, and how unless that takes a callee's name. Returns that. */
uint8_t learn_step_quickly(struct graph *graph, uint32_t step);
/* Looks at the code and the symbols, and notes the answer. */
enum call_action learn_call_action(struct graph *graph, uint32_t number);

/* False if the code before the offset is surely no call of setjmp or the like. */
bool may_follow_setjmp(struct image *image, uint64_t offset);

static inline bool exit_moves_stack(unsigned exit)
{
	return (1U << BRANCH_INDIRECT | 1U << BRANCH_CALL | 1U << BRANCH_INDIRECT_CALL |
		1U << BRANCH_RETURN) >>
		       exit &
	       1;
}

static inline struct call_effect call_effect_of(struct graph *graph, uint32_t number)
{
	struct run run = graph_run(graph, number);
	uint8_t note = atomic_load_explicit(&graph->links[number].note, memory_order_relaxed);
	struct call_effect effect = { branch_is_call(run.exit) ? run_next(&run) : run.target,
				      CALL_NONE };

	if (note && note != NOTE_MOVES_STACK)
		effect.action = (enum call_action)(note - 1);
	else if (exit_moves_stack(run.exit))
		effect.action = learn_call_action(graph, number);
	return effect;
}
