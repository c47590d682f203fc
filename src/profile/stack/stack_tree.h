/* Where the stacks of windows are added up: the profile's stacks, or a compiler's contexts. */
#pragma once

#include "code/graph.h"
#include "profile/counts/breakdown.h"

/* Executions of one run under one stack. */
struct visit {
	uint32_t run, node;
	uint32_t priority; /* of one that was sampled */
	uint32_t count;
	uint64_t time : 63; /* of each of its instructions in all, in units of COUNT_ONE */
	uint64_t cut : 1;   /* the stack does not reach the start of its thread */
};

/* What a window's executions and time count as. */
struct pricing {
	const struct event *events[QUANTITIES]; /* the second is NULL if there is no time */
	uint64_t weight;			/* in units of COUNT_ONE */
	bool is_weighted;			/* so that executions have fractions */
	bool may_be_sampled;
};

/* What a window's visits have in common. */
struct visit_source {
	struct graph *graph;
	const struct run *runs; /* of a branch stack, instead of the graph's */
	struct thread_name thread;
	struct pricing pricing;
	bool is_sampled; /* see struct run_sampling */
};

/* Node 0 has no callers. */
struct stack_tree {
	/* The node for a call on top of `parent`. It keeps no more than `caller_limit` callers. */
	uint32_t (*call)(struct stack_tree *tree, uint32_t parent, place_t return_place);
	/* Asked of each visit that was sampled, before its node is looked up. */
	bool (*wants)(struct stack_tree *tree, const struct visit_source *source,
		      const struct visit *visit);
	void (*add)(struct stack_tree *tree, const struct visit_source *source,
		    const struct visit *visits, size_t count);
	/* Here it may number its nodes anew, after stack_tree_renumber(). */
	void (*end_window)(struct stack_tree *tree);
	size_t caller_limit;
	uint32_t retired_nodes; /* frames keep their nodes above this, which outdates older ones */
	uint64_t callchains, unfitting_callchains; /* of windows that have their own */
	bool failed;				   /* memory ran out */
};

/* False if numbers would run out, so that the nodes must stay as they are. */
static inline bool stack_tree_renumber(struct stack_tree *tree, size_t node_count)
{
	if (tree->retired_nodes + (uint64_t)node_count >= INT32_MAX)
		return false;
	tree->retired_nodes += (uint32_t)node_count + 1;
	return true;
}

static inline struct run visit_run(const struct visit_source *source, const struct visit *visit)
{
	return source->runs ? source->runs[visit->run] : graph_run(source->graph, visit->run);
}
