/* The frames of a call stack, outermost first. */
#pragma once

#include "profile/sample/sample.h"

/* Why a stack does not reach the function that its thread or coroutine began in. */
enum shortfall {
	SHORT_NOT,
	SHORT_START,	 /* the trace began later */
	SHORT_WINDOW,	 /* trace is recorded only in windows */
	SHORT_GAP,	 /* trace was lost */
	SHORT_MIGRATION, /* there are no times to join the thread's CPUs by */
	SHORT_SWITCH,	 /* it cannot be told where a longjmp or a switch of stacks went */
	SHORT_CALLBACK,	 /* the caller was not traced */
	SHORT_SIGNAL,
	SHORT_DEPTH, /* MAX_STACK_DEPTH was passed */
	SHORT_LIMIT, /* there are more callers than were asked for */
	SHORTFALL_COUNT,
};

enum frame_kind {
	FRAME_CALL,
	FRAME_EXCEPTION, /* it returns to the interrupted instruction */
	/* The rest are barriers: neither they nor the frames below are callers. */
	FRAME_SIGNAL,	 /* the thread went on elsewhere after an exception, and may come back */
	FRAME_UNTRACED,	 /* unknown calls lie here */
	FRAME_ROOT,	 /* nothing lies below */
	FRAME_AMBIGUOUS, /* one of several stacks lies below */
};

enum {
	MANY_MARKS = UINT16_MAX
};

struct frame {
	struct address back; /* the run-time address is 0 until the end of its piece */
	uint32_t node;	     /* of the stack that has it on top: see call_stack_node() */
	uint16_t mark;	     /* of the place where the function above it has called setjmp, or 0 */
	uint8_t kind : 3;
	uint8_t may_switch : 1; /* the call is to swapcontext */
	uint8_t shortfall : 4;	/* of the stack that has it on top, plus 1; or 0 */
	int8_t resume_offset;	/* from `back` to where else a signal may return */
};

typedef ARRAY(struct frame) frame_list;

static inline bool frame_is_barrier(const struct frame *frame)
{
	return frame->kind >= FRAME_SIGNAL;
}

/* A short hash of a place. If two collide, a longjmp only has one more frame that it may go to. */
static inline uint16_t mark_of(place_t place)
{
	return (uint16_t)(place / 2 % (MANY_MARKS - 1) + 1);
}

static inline void frame_add_mark(struct frame *frame, uint16_t mark)
{
	if (mark)
		frame->mark = !frame->mark || frame->mark == mark ? mark : MANY_MARKS;
}
