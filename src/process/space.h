/* An address space, with the history of its executable mappings. */
#pragma once

#include "image/image.h"

/*
 * When something happened, as far as is known: between two stamps. Only the records up to
 * `horizon` are consulted, so the answer does not depend on how far the reader has got.
 */
struct moment {
	uint64_t earliest, latest;
	uint64_t horizon;
};

/* The stamp and the sequence number of a record. */
struct change {
	uint64_t stamp, sequence;
};

#define NEVER ((struct change){ UINT64_MAX, UINT64_MAX })

struct mapping {
	struct image_mapping range;
	struct image *image;
	struct change born, died;
	uint64_t reach; /* the highest end among this and those before it in its list */
};

/* A zeroed one is empty. */
struct space {
	/* Two lists, each by start. New ones go in the short second one, so that few have to move.
	 */
	ARRAY(struct mapping) mappings;
	size_t settled; /* where the second begins */
	size_t live;
};

enum lookup {
	LOOKUP_FOUND,
	LOOKUP_UNMAPPED,
	LOOKUP_AMBIGUOUS, /* different code had the address within the moment */
};

/* Replaces whatever it overlaps. These are false when memory runs out. */
bool space_map(struct space *space, struct image_mapping range, struct image *image,
	       struct change now);
bool space_inherit(struct space *child, const struct space *parent, struct change now);
void space_clear(struct space *space, struct change now);
/* Drops the mappings that were gone before `stamp`. */
void space_forget(struct space *space, uint64_t stamp);
enum lookup space_find(const struct space *space, uint64_t address, const struct moment *moment,
		       struct mapping *found);
