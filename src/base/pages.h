/*
 * Memory for large tables. Huge pages make it several times cheaper both to touch for the first
 * time and to reach at random, which is most of the cost of a large program's profile.
 */
#pragma once

#include "base/array.h"
#include "base/huge_pages.h"

/* Zeroed, and resident only where it is touched. NULL when memory runs out. */
void *pages_alloc(size_t size);
/* Moves all of `from` to the start of larger pages, and frees it. It is never resident twice. */
void *pages_move(void *to, void *from, size_t size);
/* Accepts NULL. */
void pages_free(void *pages, size_t size);

/* Small blocks that are all freed together. A zeroed one is empty. */
struct arena {
	ARRAY(char *) pages;
	size_t left; /* in the last */
};

/* `size` is at most half a huge page. NULL when memory runs out. */
void *arena_take(struct arena *arena, size_t size);
void arena_free(struct arena *arena);
