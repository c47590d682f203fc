/* What the files of this folder share. */
#pragma once

#include "base/array.h"
#include "image/image.h"
#include "process/space.h"

/* moved_code.c */

/*
 * Maps anonymous memory, but keeps the code of the files under it where it is likely to be a copy.
 * `program` is the process's executable, or NULL. False when memory runs out.
 */
bool map_anonymous(struct space *space, const struct mapping *memory, const struct image *program,
		   bool huge_pages);
/* Maps a file, and takes huge pages that stand in its code just before the mapping for a copy. */
bool map_file(struct space *space, const struct mapping *code);
/* For records that have no flags to say so. */
bool path_is_in_huge_pages(const char *path);

/* jit_memory.c */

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
