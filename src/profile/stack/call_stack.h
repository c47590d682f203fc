/* A thread's open calls, as far as trace has shown them. Callers are missing rather than wrong. */
#pragma once

#include "decode/flow.h"
#include "profile/stack/calls.h"
#include "profile/stack/other_stacks.h"
#include "profile/stack/stack_tree.h"

enum {
	MAX_STACK_DEPTH = 1 << 14
};

struct step_effect;

/* A zeroed one is empty. */
struct call_stack {
	frame_list frames;
	struct other_stacks others;
	int64_t base;		  /* the depth below the oldest frame */
	enum shortfall shortfall; /* why callers are missing, if no barrier frame says so */
	bool restarted;		  /* depths have started afresh; for whoever draws them to clear */
	bool failed;		  /* memory ran out */
};

void call_stack_push(struct call_stack *stack, struct address back, enum frame_kind kind);
/* For a run of the piece. */
void call_stack_apply(struct call_stack *stack, struct call_effect effect, const struct flow *flow,
		      const struct piece *piece);
/* Applies all the steps of a piece. For speed, it does not look for calls of setjmp. `effects` is a
 * cache for one graph, NULL at first, which the caller frees. */
void call_stack_follow(struct call_stack *stack, const struct flow *flow, const struct piece *piece,
		       struct step_effect **effects);
/* Gives the frames that the piece has left open their run-time addresses. */
void call_stack_resolve(struct call_stack *stack, const struct flow *flow,
			const struct piece *piece);
/* The thread was interrupted at `left`, and goes on at another address: a signal, or its end. */
void call_stack_divert(struct call_stack *stack, struct address left, int8_t resume_offset,
		       uint64_t address);
/* Untraced code has returned to an open call, jumped to an outer frame, or called back. */
void call_stack_bridge(struct call_stack *stack, struct address arrival, struct image *image);
/* Drops the innermost exception frame and all above it, and returns its address or 0. */
struct address call_stack_leave_exception(struct call_stack *stack);
void call_stack_clear(struct call_stack *stack, enum shortfall cause);
/* The thread starts here. If it `starts_program`, it has no other stacks yet either. */
void call_stack_start(struct call_stack *stack, bool starts_program);
/* Its process has other threads, which may hand it stacks that it has never seen. */
void call_stack_share(struct call_stack *stack);
void call_stack_free(struct call_stack *stack);
/* Writes up to `limit` callers, innermost first, and returns how many. */
size_t call_stack_callers(const struct call_stack *stack, struct address *callers, size_t limit);
/* The node of its callers. The tree must be the same in every call. */
uint32_t call_stack_node(struct call_stack *stack, struct stack_tree *tree);
/* How many more calls would pass a limit on callers. */
size_t call_stack_room(const struct call_stack *stack, size_t limit);
/* Why its innermost `limit` callers are not all. */
enum shortfall call_stack_shortfall(struct call_stack *stack, size_t limit);

static inline int32_t call_stack_depth(const struct call_stack *stack)
{
	return (int32_t)MAX(MIN(stack->base + (int64_t)stack->frames.count, INT32_MAX), INT32_MIN);
}
