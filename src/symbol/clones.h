/* The suffixes that compilers and BOLT give to copies and parts of a function: f.isra.0.cold. */
#pragma once

#include "symbol/function.h"

#include <stddef.h>

enum clone_kind {
	CLONE_MOVED_BLOCKS = 1 << 0, /* .cold and its like, which the function jumps to */
	CLONE_PART = 1 << 1,	     /* .part.N: what was left of it when its start was inlined */
	CLONE_PROMOTED = 1 << 2,     /* .llvm.N: a static function that ThinLTO made global */
	CLONE_COPY = 1 << 3,	     /* .constprop.N and its like */
	CLONE_OTHER = 1 << 4, /* a bare number, as of a nested function, or an unknown word */
	CLONE_ANY = (1 << 5) - 1
};

/* The kinds of a symbol's suffixes, by its spelling alone. Prefer a function's `clones`. */
unsigned clone_kinds(const char *symbol);
/*
 * The length of a name, demangled or not, without the suffixes of these kinds at its end. If
 * `function` is given and its dots belong to its own name, as in Go, nothing is taken off.
 */
size_t clone_base_length(const struct function *function, const char *name, unsigned kinds);
