/*
 * Code that a linker puts between a call and its function: the PLT, thunks, veneers, and the jump
 * tables of control-flow integrity. No compiler knows of it. Places here are offsets.
 */
#pragma once

#include "analysis/compiler/binary_counts.h"
#include "base/table.h"

struct stubs {
	struct image *image;
	struct table exits, unnamed_code;
};

/* Branches into a binary, from inside it or not. A zeroed one is empty. */
struct inward_branches {
	struct branch_count *items;
	size_t count, capacity;
};

/* Finds those that ran, and where each leads. False when memory runs out. It is to be freed. */
bool stubs_find(struct stubs *stubs, struct image *image, const struct binary_counts *counts);
void stubs_free(struct stubs *stubs);
/* Whether an instruction that ran is in one. */
bool stubs_hold(const struct stubs *stubs, uint64_t offset);
/*
 * Moves a branch's target past any stubs. False if they lead out of the binary, or nowhere known.
 */
bool stubs_pass(const struct stubs *stubs, uint64_t *target);
/* The branches that may enter a function, as if there were no stubs. False when memory runs out. */
bool stubs_bypass(const struct stubs *stubs, const struct binary_counts *counts,
		  struct inward_branches *branches);
