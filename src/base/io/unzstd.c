#include "base/io/unzstd.h"

#include <zstd.h>
#include <zstd_errors.h>

bool is_zstd(struct reader bytes)
{
	return read_u32(&bytes) == ZSTD_MAGICNUMBER;
}

static const char *unpack(ZSTD_DStream *stream, ZSTD_inBuffer in, size_t limit, struct text *out)
{
	for (;;) {
		ZSTD_outBuffer part = { text_reserve(out, ZSTD_BLOCKSIZE_MAX), ZSTD_BLOCKSIZE_MAX,
					0 };
		size_t wanted = part.dst ? ZSTD_decompressStream(stream, &part, &in) : 0;

		out->failed |= ZSTD_getErrorCode(wanted) == ZSTD_error_memory_allocation;
		if (out->failed || ZSTD_isError(wanted))
			return "holds damaged zstd data";
		out->count += part.pos;
		if (out->count > limit)
			return "expands past the limit for its size";
		if (in.pos == in.size && (!wanted || part.pos < part.size))
			return wanted ? "holds zstd data that is cut short" : NULL;
	}
}

const char *unzstd(struct reader packed, size_t limit, struct text *out)
{
	ZSTD_DStream *stream = ZSTD_createDStream();
	const char *fault;

	out->count = 0;
	out->failed |= !stream;
	fault = unpack(stream, (ZSTD_inBuffer){ packed.at, packed.left, 0 }, limit, out);
	ZSTD_freeDStream(stream);
	return fault;
}
