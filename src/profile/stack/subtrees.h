/*
 * A window's runs by call stack, in two stages. A worker does not know what was on the stack when
 * the window began, so it builds subtrees: each counts runs by the calls made since it started, and
 * ends at a branch that only the whole stack can explain. window_stacks.h is the second stage.
 */
#pragma once

#include "profile/stack/call_stack.h"

struct subtree_node {
	place_t return_place;
	uint32_t parent;  /* its own number in a root */
	uint32_t depth;	  /* below the root */
	uint32_t grafted; /* its node in the tree plus 1, or 0 */
};

struct subtree {
	uint32_t root;
	uint32_t first_visit, end_visit;
	uint32_t first_depth, end_depth; /* in `by_depth` */
	uint32_t innermost;		 /* the node at its end */
	bool searched;			 /* for the callers that it reveals */
	struct call_effect ending;
};

struct subtree_range {
	uint32_t first, end;
};

/* Those of a flow's pieces. A zeroed one is empty. */
struct subtrees {
	ARRAY(struct subtree) list;
	ARRAY(struct subtree_node) nodes;
	ARRAY(struct visit) visits;
	ARRAY(uint64_t) by_depth; /* instructions */
	ARRAY(struct subtree_range) by_piece;
};

/*
 * Gives every execution a priority that is as good as random. It becomes a visit if that is below
 * the threshold, or below all that its run has had. So each run has a fair sample, however rare.
 */
struct run_sampling {
	uint32_t threshold;
	uint32_t priority; /* of the latest execution */
	uint16_t *records; /* by run: see priority_record() */
};

/* A worker's scratch space. A zeroed one is empty. */
struct subtree_builder {
	struct subtree_step *slots;
	uint64_t *times;      /* of the slots */
	ARRAY(uint32_t) used; /* slots, in the order of their first use */
	struct table children;
	ARRAY(struct subtree_node) open; /* while sampling: a call gets a node only for a visit */
	bool failed;
};

/* Builds them anew for the window's pieces. Without `sampling`, every execution is counted. */
bool subtrees_build(struct subtrees *subtrees, struct subtree_builder *builder,
		    const struct flow *flow, const struct decoded *decoded,
		    struct run_sampling *sampling);
void subtrees_clear(struct subtrees *subtrees);
void subtrees_free(struct subtrees *subtrees);
void subtree_builder_free(struct subtree_builder *builder);
