/*
 * The callers from before a window: those that its returns reveal, and beyond them those of its
 * sample's callchain. It is told the window's calls and returns in order.
 */
#pragma once

#include "profile/stack/call_stack.h"

/* A zeroed one is empty. */
struct outer_callers {
	ARRAY(struct address) found; /* innermost first */
	ARRAY(place_t) open;	     /* the window's own calls, outermost first */
	bool reach_start;	     /* of the thread */
	bool failed;		     /* memory ran out */
};

void outer_callers_begin(struct outer_callers *outer);
/* False if the stack cannot be followed past it. */
bool outer_callers_follow(struct outer_callers *outer, struct call_effect effect,
			  struct images *images);
/* The window has reached its sample, at `end`. False if the callchain contradicts it. */
bool outer_callers_add_callchain(struct outer_callers *outer, const struct sample *sample,
				 place_t end, struct images *images);
/* Puts them, if there are any, on a stack that has no callers. */
void outer_callers_push(const struct outer_callers *outer, struct call_stack *stack);
void outer_callers_free(struct outer_callers *outer);
