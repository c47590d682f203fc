/*
 * An address space, with the history of its executable mappings. A mapping that is partly replaced
 * is split, so an address has only as much history as it had changes. A forked space looks through
 * to its parent's as of the fork, and copies only the mappings that it replaces.
 */
#pragma once

#include "process/mapping.h"

/*
 * When something happened, as far as is known: between two stamps. Only the records up to
 * `horizon` are consulted, so the answer does not depend on how far the reader has got.
 */
struct moment {
	uint64_t earliest, latest;
	uint64_t horizon;
};

enum mapping_lookup {
	LOOKUP_FOUND,
	LOOKUP_UNMAPPED,
	LOOKUP_AMBIGUOUS, /* different code had the address within the moment */
};

struct space;

/* `copies` counts the mappings that all spaces have copied from their parents. NULL on failure. */
struct space *space_new(size_t *copies);
/* It lives on while a child looks through to it. Accepts NULL. */
void space_release(struct space *space);
/* These are false when memory runs out. The child must be new. */
bool space_inherit(struct space *child, struct space *parent, struct change now);
/* Replaces whatever it overlaps, from its birth on. */
bool space_map(struct space *space, const struct mapping *mapping);
/* Makes the inherited mappings that overlap the range its own, for space_first_live(). */
bool space_own(struct space *space, uint64_t start, uint64_t end);
/* The lowest of its own that overlaps [start, end) now, or NULL. It lasts until the next change. */
const struct mapping *space_first_live(const struct space *space, uint64_t start, uint64_t end);
void space_clear(struct space *space, struct change now);
/* Drops the mappings that were gone before `stamp`. */
void space_forget(struct space *space, uint64_t stamp);
enum mapping_lookup space_find(const struct space *space, uint64_t address,
			       const struct moment *moment, struct mapping *found);
/* How many mappings it holds, live or replaced, and how many parts of them are replaced. */
size_t space_size(const struct space *space);
size_t space_replaced(const struct space *space);
