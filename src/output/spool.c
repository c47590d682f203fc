#include "output/spool.h"

#include "base/outfile.h"

#include <unistd.h>

enum {
	CHUNK_SIZE = 32 << 10
};

bool spool_drain(struct spool *spool, struct spool_stream *stream, struct error *error)
{
	struct spool_chunk chunk = { spool->size, stream->text.count };

	if (stream->text.failed)
		return fail_memory(error);
	if (chunk.size < CHUNK_SIZE)
		return true;
	if (!array_push(&stream->chunks, chunk))
		return fail_memory(error);
	if (!spool->size)
		spool->fd = scratch_file_open();
	spool->size += chunk.size;
	stream->text.count = 0;
	return (spool->fd >= 0 && write_all(spool->fd, stream->text.items, chunk.size)) ||
	       fail(error, ERROR_OUTPUT,
		    "cannot write a scratch file: %m; set TMPDIR to a directory with room");
}

bool spool_replay(const struct spool *spool, const struct spool_stream *stream,
		  bool (*take)(void *context, const char *bytes, size_t size), void *context,
		  struct error *error)
{
	struct text buffer = { 0 };
	bool taken = true;

	for (size_t i = 0; taken && i < stream->chunks.count; i++) {
		const struct spool_chunk *chunk = &stream->chunks.items[i];
		char *bytes = text_reserve(&buffer, chunk->size);

		if (!bytes)
			taken = fail_memory(error);
		else if (pread(spool->fd, bytes, chunk->size, (off_t)chunk->offset) !=
			 (ssize_t)chunk->size)
			taken = fail(error, ERROR_OUTPUT, "cannot read a scratch file back: %m");
		else
			taken = take(context, bytes, chunk->size);
	}
	text_free(&buffer);
	return taken && take(context, stream->text.items, stream->text.count);
}

void spool_stream_free(struct spool_stream *stream)
{
	text_free(&stream->text);
	array_free(&stream->chunks);
}

void spool_close(struct spool *spool)
{
	if (spool->size && spool->fd >= 0)
		close(spool->fd);
	*spool = (struct spool){ 0 };
}
