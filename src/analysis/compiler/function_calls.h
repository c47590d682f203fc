/* The calls between a binary's functions, tail calls included. */
#pragma once

#include "analysis/compiler/binary_counts.h"
#include "symbol/symbols.h"

struct function_call {
	uint64_t to, from; /* offsets: the callee's start, and the call */
	uint64_t count;	   /* fixed-point */
};

/* A zeroed one is empty. */
struct function_calls {
	struct function_call *items;
	size_t count, capacity;
};

/*
 * Sorted by callee. A call through the PLT or a linker's thunk goes to the function behind it, or
 * is left out if that is in another binary. False when memory runs out.
 */
bool function_calls_find(struct function_calls *calls, struct image *image,
			 const struct binary_counts *counts);
