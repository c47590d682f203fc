/*
 * A forked process compiles into the memory that it has inherited, and names that in its own map.
 */
#include "process/process_internal.h"

#include "image/find/perf_map.h"

enum {
	/* A JIT has one or two kinds of memory. Any beyond these keep their parent's names. */
	MAX_JIT_IMAGES = 16
};

bool jit_memory_add(struct jit_memory *memory, struct image *image)
{
	array_each(known, &memory->images)
		if (known->mapped == image)
			return true;
	return memory->images.count == MAX_JIT_IMAGES ||
	       array_push(&memory->images, (struct jit_image){ image, image });
}

bool jit_memory_inherit(struct jit_memory *child, const struct jit_memory *parent,
			struct images *images, int32_t pid)
{
	bool has_map = parent->images.count && images_have_perf_map(images, pid);

	array_each(inherited, &parent->images) {
		struct jit_image image = *inherited;

		if (has_map)
			image.own = images_get(
				images, &(struct image_request){ .path = image_name(image.own),
								 .pid = pid,
								 .forked_from = image.own });
		if (!image.own || !array_push(&child->images, image))
			return false;
	}
	return true;
}

struct image *jit_memory_own(const struct jit_memory *memory, struct image *mapped)
{
	array_each(known, &memory->images)
		if (known->mapped == mapped)
			return known->own;
	return mapped;
}
