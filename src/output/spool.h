/*
 * Output that cannot take its final form until the input ends. Any number of streams share one
 * scratch file, so neither memory nor descriptors grow with the recording.
 */
#pragma once

#include "base/array.h"
#include "base/io/scratch.h"
#include "base/text.h"

/* A zeroed one is empty. */
struct spool {
	struct scratch file;
};

struct spool_chunk {
	uint64_t offset;
	size_t size;
};

/* A zeroed one is empty. */
struct spool_stream {
	struct text text; /* where to add to it */
	ARRAY(struct spool_chunk) chunks;
};

/* Moves the stream's text to the file once there is enough of it. */
bool spool_drain(struct spool *spool, struct spool_stream *stream, struct error *error);
/* Hands the stream to `take` in order, in pieces that end where spool_drain() was called. */
bool spool_replay(const struct spool *spool, const struct spool_stream *stream,
		  bool (*take)(void *context, const char *bytes, size_t size), void *context,
		  struct error *error);
void spool_stream_free(struct spool_stream *stream);
void spool_close(struct spool *spool);
