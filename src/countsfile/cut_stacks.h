/*
 * The rows of the stacks that keep only their innermost callers. Such a stack is a stretch of a
 * longer chain in the profile's trie, so the trie does not give their order. In deep recursion
 * they share next to nothing, so none is spelled out for longer than it is looked at.
 */
#pragma once

#include "countsfile/head.h"

struct ranked_stack {
	uint64_t frame; /* a frame or a node, below its rank in the order of the file */
	uint64_t leaf;
	uint64_t extent; /* its instructions, above a bit for whether callers are missing */
	uint64_t event;
	uint64_t values[2];
};

struct spelled_stack {
	uint32_t node;
	ARRAY(place_t) callers;
};

/* A zeroed one may be freed. */
struct cut_stacks {
	struct rows rows; /* first, so that a step finds the rest */
	const struct numbering *numbering;
	ARRAY(struct ranked_stack)
	list; /* the caller's to fill, each with only its node as its frame */
	struct spelled_stack spelled[2];
	size_t next;
};

/* Sorts the list, and makes ready for the first step. False when memory runs out. */
bool cut_stacks_start(struct cut_stacks *stacks, const struct numbering *numbering);
void cut_stacks_free(struct cut_stacks *stacks);
