#include "base/io/gzip.h"

#include "base/array.h"

enum {
	OUTPUT_SIZE = 16 << 10,
	MEMORY_LEVEL = 8
};

bool gzip_init(struct gzip *gzip, bool (*write)(void *context, const void *bytes, size_t size),
	       void *context)
{
	*gzip = (struct gzip){ .write = write, .context = context };
	/* Level 1: the higher ones would take longer than the decoding. */
	return deflateInit2(&gzip->stream, 1, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
			    Z_DEFAULT_STRATEGY) == Z_OK;
}

static bool compress_input(struct gzip *gzip, int flush)
{
	Bytef output[OUTPUT_SIZE];
	bool written;

	do {
		gzip->stream.next_out = output;
		gzip->stream.avail_out = sizeof(output);
		deflate(&gzip->stream, flush);
		written =
			gzip->write(gzip->context, output, sizeof(output) - gzip->stream.avail_out);
	} while (written && !gzip->stream.avail_out);
	gzip->stream.next_out = NULL;
	return written;
}

bool gzip_add(struct gzip *gzip, const void *bytes, size_t size)
{
	gzip->stream.next_in = (Bytef *)bytes;
	for (size_t step; (step = MIN(size, 1U << 30)); size -= step) {
		gzip->stream.avail_in = (uInt)step;
		if (!compress_input(gzip, Z_NO_FLUSH))
			return false;
	}
	return true;
}

bool gzip_finish(struct gzip *gzip)
{
	return compress_input(gzip, Z_FINISH);
}

void gzip_free(struct gzip *gzip)
{
	deflateEnd(&gzip->stream);
}
