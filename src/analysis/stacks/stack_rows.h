/*
 * A profile's stacks as a viewer gets them: whole where callchains allow, and few enough to open.
 */
#pragma once

#include "profile/profile.h"
#include "symbol/symbols.h"

/* The outermost frame of a stack that does not reach the start of its thread. */
#define CUT_FRAME_NAME "[callers not traced]"

/* An instruction, or all of a source line, under one stack in one thread. */
struct stack_row {
	uint32_t outer; /* the node of further callers, which a callchain has lent it; or 0 */
	uint32_t event;
	place_t leaf;
	uint32_t cut : 1, thread : 31;
	uint32_t node;
	uint64_t value, samples;
};

/* Set the first five members. */
struct stack_rows {
	struct profile *profile;
	const struct event_amount *events; /* by index: those that are present are wanted */
	size_t budget;			   /* of rows, or 0 */
	bool skips_samples; /* those of recordings, which the caller lists one by one */
	bool by_line;	    /* it also becomes true if there are too many instructions */

	ARRAY(struct stack_row) list; /* in the order of their stacks */
	bool sampled;		      /* how each line is divided among stacks is an estimate */
	uint64_t callchains;	      /* that lent their callers */
	double lent, still_cut;	      /* shares of the traced stacks */
	bool failed;		      /* memory ran out */
};

/* It can be done once for a profile. False when memory runs out. Free the list even then. */
bool stack_rows_build(struct stack_rows *rows);
/* Says what is estimated. */
void stack_rows_add_notes(const struct stack_rows *rows, struct notes *notes);

/* Goes through a row's callers, from the innermost. */
struct caller_cursor {
	const struct stacks *stacks;
	uint32_t node, left;
	uint32_t outer, outer_left;
};

static inline struct caller_cursor callers_of(const struct stack_rows *rows,
					      const struct stack_row *row)
{
	const struct stacks *stacks = &rows->profile->stacks;
	uint32_t depth = stacks_depth(stacks, row->node);
	size_t room = MAX(rows->profile->trace_stacks.tree.caller_limit, depth) - depth;

	return (struct caller_cursor){ stacks, row->node, depth, row->outer,
				       (uint32_t)MIN(stacks_depth(stacks, row->outer), room) };
}

/* Its node, or 0 after the last. */
static inline uint32_t next_caller(struct caller_cursor *cursor)
{
	uint32_t node;

	if (!cursor->left) {
		*cursor = (struct caller_cursor){ cursor->stacks, cursor->outer, cursor->outer_left,
						  0, 0 };
		if (!cursor->left)
			return 0;
	}
	node = cursor->node;
	cursor->node = stacks_node(cursor->stacks, node)->parent;
	cursor->left--;
	return node;
}

/* Where a caller called from depends on whether the leaf is the kernel, which it cannot call. */
static inline bool rows_share_callers(const struct stack_rows *rows, const struct stack_row *a,
				      const struct stack_row *b)
{
	return a->node == b->node && a->outer == b->outer && a->cut == b->cut &&
	       (place_image(a->leaf) == place_image(b->leaf) ||
		place_in_kernel(rows->profile->images, a->leaf) ==
			place_in_kernel(rows->profile->images, b->leaf));
}
