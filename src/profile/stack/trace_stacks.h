/*
 * Adds the stacks of windows to the profile's. A large program has far more of them than a viewer
 * can show. So from some point on, each run is still counted exactly, but only a sample of its
 * executions has its stack looked up. The run's count is divided among those.
 */
#pragma once

#include "profile/stack/stacks.h"
#include "profile/stack/subtrees.h"

/* One execution. */
struct stack_sample {
	uint32_t run; /* an index in `runs` */
	uint32_t node, priority;
	uint32_t thread : 31, cut : 1;
	float weights[QUANTITIES];
};

enum {
	DELIVERY_SAMPLER /* the first of `workers` */
};

/* What a worker keeps while it samples. It must get its windows in their order. */
struct sampling_worker {
	_Alignas(64) uint16_t *records;
	size_t capacity, usual_tally;
};

struct trace_stacks {
	struct stack_tree tree;
	struct stacks *stacks;
	size_t entry_limit; /* of `stacks`, beyond which it samples */
	size_t exact_entries;
	struct recent_visit *recent; /* until it samples */
	/* The reader's. Windows that count as other events are never sampled. */
	struct pricing pricing;

	_Atomic uint32_t threshold; /* 0 until it samples; then it only falls */
	struct sampling_worker *workers;
	size_t worker_count;
	struct tallies tallies[QUANTITIES];
	struct table runs;
	ARRAY(uint32_t) run_indexes;	    /* by the graph's number; plus 1, or 0 */
	ARRAY(struct stack_sample) samples; /* those below the threshold */
};

/* Free it even if memory runs out. */
bool trace_stacks_init(struct trace_stacks *own, struct stacks *stacks, size_t entry_limit,
		       struct graph *graph, size_t workers);
void trace_stacks_free(struct trace_stacks *own);
/* For the reader: sets `may_be_sampled`. */
void trace_stacks_admit(struct trace_stacks *own, struct pricing *pricing);
bool trace_stacks_sample(const struct trace_stacks *own, const struct pricing *pricing);
/* For a worker: counts a window's runs, and builds subtrees of a sample of them. */
bool trace_stacks_build_sampled(struct trace_stacks *own, size_t worker, struct subtrees *subtrees,
				struct subtree_builder *builder, const struct flow *flow,
				const struct decoded *decoded, uint64_t weight, uint64_t seed);
/* Once all is read, and while the graph is still there. */
void trace_stacks_collect(struct trace_stacks *own);
/* Gives `take` all that was sampled, as entries. Several may have one key. */
void trace_stacks_list(struct trace_stacks *own,
		       void (*take)(void *context, const struct stack_entry *entry), void *context);
