#include "countsfile/wire/inflater.h"

#include "base/array.h"

#include <stdio.h>

enum {
	INFLATE_STEP = 256 << 10,
	ALLOCATION_OVERHEAD = 32
};

bool inflater_init(struct inflater *inflater, struct error *error)
{
	return inflateInit2(&inflater->stream, GZIP_WINDOW_BITS) == Z_OK || fail_memory(error);
}

bool inflater_fail(const struct inflater *inflater, const char *fault, struct error *error)
{
	if (inflater->out_of_memory)
		return fail_memory(error);
	return fail(error, ERROR_INPUT, "%s: damaged counts file: %s", inflater->name, fault);
}

static bool refill(struct inflater *inflater, struct error *error)
{
	struct reader bytes;

	if (inflater->stream.avail_in)
		return true;
	if (!inflater->read(inflater->context, &bytes, error))
		return false;
	inflater->stream.next_in = (Bytef *)bytes.at;
	inflater->stream.avail_in = (uInt)bytes.left;
	return true;
}

/* Not gzread(), which would join concatenated files into one message with the wrong meaning. */
bool inflater_take(struct inflater *inflater, size_t size, struct error *error)
{
	z_stream *stream = &inflater->stream;

	while (size && !inflater->ended) {
		size_t step = MIN(size, INFLATE_STEP);
		int status;

		stream->next_out = (Bytef *)text_reserve(&inflater->bytes, step);
		stream->avail_out = (uInt)step;
		if (!stream->next_out)
			return fail_memory(error);
		if (!refill(inflater, error))
			return false;
		status = inflate(stream, Z_NO_FLUSH);
		inflater->bytes.count += step - stream->avail_out;
		size -= step - stream->avail_out;
		inflater->out_of_memory |= status == Z_MEM_ERROR;
		inflater->ended = status == Z_STREAM_END;
		if (status != Z_OK && !inflater->ended)
			return inflater_fail(inflater,
					     status == Z_BUF_ERROR ? "it is cut short"
								   : "gzip finds an error",
					     error);
		if (inflater->ended && (!refill(inflater, error) || stream->avail_in))
			return inflater_fail(
				inflater, "data follows its end; merge files with convert, not cat",
				error);
	}
	return true;
}

static void *allocate(void *context, size_t size)
{
	struct inflater *inflater = context;
	void *memory;

	if (!range_fits(inflater->allocated, size, inflater->allocation_limit))
		return NULL;
	inflater->allocated += size + ALLOCATION_OVERHEAD;
	memory = malloc(size);
	inflater->out_of_memory |= !memory;
	return memory;
}

static void release(void *context, void *memory)
{
	(void)context;
	free(memory);
}

void *inflater_unpack(struct inflater *inflater, const ProtobufCMessageDescriptor *type,
		      size_t limit, struct error *error)
{
	ProtobufCMessage *message;
	char fault[64];

	inflater->allocated = 0;
	inflater->allocation_limit = limit;
	message = protobuf_c_message_unpack(
		type, &(ProtobufCAllocator){ allocate, release, inflater }, inflater->bytes.count,
		(const uint8_t *)inflater->bytes.items);
	if (!message) {
		snprintf(fault, sizeof(fault), "it does not parse, or needs more than %zu MiB to",
			 limit >> 20);
		inflater_fail(inflater, fault, error);
	}
	return message;
}

void inflater_free(struct inflater *inflater)
{
	inflateEnd(&inflater->stream);
	text_free(&inflater->bytes);
}
