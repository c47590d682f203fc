/*
 * How often each run of code ran under each chain of calls within its binary. It is gathered as the
 * trace passes, and needs no debug information.
 */
#pragma once

#include "base/table.h"
#include "profile/stack/stack_tree.h"

/* Chain 0 is no caller, and every other has a greater number than its parent. */
struct call_chain {
	place_t return_place;
	uint32_t parent;
	uint32_t folded; /* the chain that stands for it without a repetition or its outer calls;
			    else 0 */
	uint32_t depth;
	/* A chain's children are a binary tree, which a hash of their places steers through. They
	 * lie close together, where a table of millions would miss the cache at every call. */
	uint32_t children, siblings[2];
};

struct known_run {
	place_t start;
	place_t target;	    /* 0 unless it could be the start of a function in the same binary */
	uint32_t span;	    /* from its first instruction to its last */
	uint32_t exit;	    /* enum branch_kind */
	uint64_t successor; /* the run that followed it last */
	uint64_t merged;    /* its count in the chains that were given up */
};

/* Most are seen once or twice, so they are listed as they come and added up by sorting. */
struct chain_visit {
	uint64_t key; /* a chain above the index of a run */
	uint64_t count;
};

struct call_tree {
	struct stack_tree tree; /* whose nodes are the chains */
	ARRAY(struct call_chain) chains;
	struct table runs;
	ARRAY(struct chain_visit) visits;
	uint32_t *recent; /* a cache of positions in `visits` */
	size_t visit_limit;
	bool pruned, overflowed;
};

/* False when memory runs out. It is to be freed all the same. */
bool call_tree_init(struct call_tree *tree);
void call_tree_free(struct call_tree *tree);
/* Once all is read: sorts the visits, and leaves no key twice. */
void call_tree_sum_visits(struct call_tree *tree);
