/*
 * Functions under their chains of callers, in terms of the source. There are millions, and nearly
 * all turn out cold. So their counts are only listed, and the hot ones picked out at the end.
 */
#pragma once

#include "analysis/compiler/placer.h"

/* Context 0 is the root, and every other has a greater number than its parent. */
struct context {
	location_t call;
	uint32_t parent, name;
	uint32_t children, siblings[2]; /* a binary tree, as among call chains */
	uint32_t first_line;		/* its base line with the lowest location, plus 1 */
	uint64_t first_count, total, entries;
	bool inlined;
};

/* A count of a base line or target, in one context. */
struct context_count {
	uint32_t context, base;
	uint64_t count;
};

struct context_counts {
	struct context_count *items;
	size_t count, capacity;
};

struct context_tree {
	ARRAY(struct context) contexts;
	struct context_counts lines, targets;
	/* The sums over all contexts, in which a `node` is a function's name. */
	struct source_profile bases;
	bool failed;
};

void context_tree_init(struct context_tree *tree);
void context_tree_free(struct context_tree *tree);
/* Finds or adds the context of a call. A site's node is a context here. */
uint32_t context_tree_call(struct context_tree *tree, struct site site, uint32_t callee);
/* These find or add a base, and return its index. */
uint32_t context_tree_line(struct context_tree *tree, uint32_t name, location_t location);
uint32_t context_tree_target(struct context_tree *tree, uint32_t name, location_t location,
			     uint32_t callee);
void context_tree_count_line(struct context_tree *tree, struct context_count count);
void context_tree_count_target(struct context_tree *tree, struct context_count count);
/*
 * Adds the hot contexts to a profile that has only its names, and merges each of the others into
 * its function's own node, as llvm-profgen does.
 */
void context_tree_finish(struct context_tree *tree, struct source_profile *profile);
