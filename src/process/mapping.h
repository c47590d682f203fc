/* A range of addresses that held some code for some time. */
#pragma once

#include "image/image.h"

/* The stamp and the sequence number of a record. */
struct change {
	uint64_t stamp, sequence;
};

#define NEVER ((struct change){ UINT64_MAX, UINT64_MAX })

struct mapping {
	struct image_mapping range;
	struct image *image;
	struct change born, died;
	/* The anonymous memory that the code was moved to, or its file's stand-in; or NULL. */
	struct image *memory;
	bool needs_trace; /* only trace that agrees can show that the code is the image's */
};

/* Its part from `start` to `end`, which must overlap it. */
static inline struct mapping mapping_part(struct mapping mapping, uint64_t start, uint64_t end)
{
	start = MAX(start, mapping.range.start);
	mapping.range.skipped += start - mapping.range.start;
	mapping.range.start = start;
	mapping.range.end = MIN(end, mapping.range.end);
	return mapping;
}
