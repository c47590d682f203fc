/* Writes one gzip member through a function. */
#pragma once

#include "base/error.h"

#include <zlib.h>

enum {
	GZIP_WINDOW_BITS = 16 + MAX_WBITS
};

/* A zeroed one may be freed. */
struct gzip {
	z_stream stream;
	bool (*write)(void *context, const void *bytes, size_t size);
	void *context;
};

/* False when memory runs out. */
bool gzip_init(struct gzip *gzip, bool (*write)(void *context, const void *bytes, size_t size),
	       void *context);
/* These are false when `write` is. */
bool gzip_add(struct gzip *gzip, const void *bytes, size_t size);
bool gzip_finish(struct gzip *gzip);
void gzip_free(struct gzip *gzip);
