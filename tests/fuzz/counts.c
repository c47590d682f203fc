/*
 * The readers of both versions of the counts file, and the writers that trust what they accept. The
 * first byte chooses the format, and whether the rest is the file or its message: few mutations
 * would pass gzip's check.
 */
#include "base/array.h"
#include "base/io/gzip.h"
#include "fuzz.h"

enum {
	ALREADY_GZIPPED = 0x80
};

static const char *const choices[][5] = {
	{ "format", "counts" },
	{ "format", "pprof" },
	{ "format", "folded" },
	{ "format", "bolt", "binary", "calls-tiny" },
	{ "format", "autofdo", "binary", "calls-tiny" },
	{ "format", "llvm", "binary", "calls-tiny" },
};

static const char *gzipped_file(const uint8_t *bytes, size_t size)
{
	z_stream stream = { .next_in = (Bytef *)bytes, .avail_in = (uInt)size };
	const char *path;
	uint8_t *packed;

	require(deflateInit2(&stream, 0, Z_DEFLATED, GZIP_WINDOW_BITS, 1, 0) == Z_OK);
	stream.avail_out = (uInt)deflateBound(&stream, size);
	stream.next_out = packed = malloc(stream.avail_out);
	require(deflate(&stream, Z_FINISH) == Z_STREAM_END);
	path = fuzz_file(packed, stream.total_out);
	deflateEnd(&stream);
	free(packed);
	return path;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	if (size)
		fuzz_convert(bytes[0] & ALREADY_GZIPPED ? fuzz_file(bytes + 1, size - 1)
							: gzipped_file(bytes + 1, size - 1),
			     choices[bytes[0] % COUNT_OF(choices)]);
	return 0;
}
