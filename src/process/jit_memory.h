/* A forked process compiles into the memory that it has inherited, and names that in its own map.
 */
#pragma once

#include "base/array.h"
#include "image/image.h"

struct jit_image {
	struct image *mapped, *own;
};

/* The anonymous images in one process's mappings. A zeroed one is empty. */
struct jit_memory {
	ARRAY(struct jit_image) images;
};

/* These are false when memory runs out. */
bool jit_memory_add(struct jit_memory *memory, struct image *image);
bool jit_memory_inherit(struct jit_memory *child, const struct jit_memory *parent,
			struct images *images, int32_t pid);
/* The image that has the names of this process for that of one of its mappings. */
struct image *jit_memory_own(const struct jit_memory *memory, struct image *mapped);
