/*
 * The stacks of a thread other than the one that is known to be running: those that it has left
 * and may come back to, and the candidates when trace cannot tell which of them it is on. The
 * frames that all candidates share are shown, above a FRAME_AMBIGUOUS, and returns rule out the
 * rest.
 */
#pragma once

#include "profile/stack/frames.h"

struct saved_stack {
	frame_list frames;
	uint32_t id;	/* of a suspended stack; in a candidate, the one that it came from, or 0 */
	uint32_t count; /* of suspended stacks that look like this, or UINT32_MAX if unknown */
};

/* A zeroed one is empty. */
struct other_stacks {
	ARRAY(struct saved_stack) suspended, candidates;
	uint32_t last_id;
	bool complete; /* every stack that the thread can switch to is among these */
	bool failed;   /* memory ran out */
};

/* Where control went, other than to the innermost call's return address. */
struct nonlocal_jump {
	struct image *image; /* of the target */
	place_t target;
	bool switches;	 /* the stack pointer was replaced */
	bool may_stay;	 /* it may be a mere jump */
	bool must_match; /* only what the target was saved as counts, and not its function */
};

enum landing {
	LANDED_NOWHERE,	  /* nothing explains it, and the frames are as they were */
	LANDED_BELOW,	  /* in an outer frame of the same stack */
	LANDED_ELSEWHERE, /* on another stack, or on one of several */
	LANDED_LOST,	  /* it could be anywhere: the caller must clear the stack */
};

/* Takes the running stack's frames to where the jump lands. They must all be resolved. */
enum landing other_stacks_land(struct other_stacks *others, frame_list *frames,
			       const struct nonlocal_jump *jump);
/* The stack is just its FRAME_AMBIGUOUS, and returns. False if no candidate can. */
bool other_stacks_return(struct other_stacks *others, frame_list *frames, place_t target);
void other_stacks_clear(struct other_stacks *others);
void other_stacks_free(struct other_stacks *others);
