/* With --buildid-mmap, perf gives the vdso no build ID and does not save it. */
#pragma once

#include "image/image.h"

/* What a recording says of the kernel that it ran under. */
struct vdso_origin {
	struct build_id kernel_id; /* if it has mapped the kernel */
	const char *release;	   /* or NULL */
	bool is_this_host;
	unsigned machine;
};

struct known_vdso {
	struct build_id id; /* none if there is no file that can be checked */
	const char *file;   /* NULL if it is in the cache; else it lasts as long as the set */
};

/* That of a 64-bit process: this host's own, or the only one in the cache for that release. */
struct known_vdso images_identify_vdso(struct images *images, const struct vdso_origin *origin);
