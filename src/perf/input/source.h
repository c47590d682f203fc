/* An input, read by offset. A file is never mapped, so that one which shrinks is an error. */
#pragma once

#include "base/reader.h"
#include "perf/input/stream.h"

/* Asked now and then while a pipe is idle. It gives up the wait by returning false. */
struct wait_check {
	bool (*ask)(void *context);
	void *context;
};

struct source {
	int fd;
	uint64_t size;	       /* of a stream: so far */
	char *name;	       /* for messages */
	struct stream *stream; /* NULL for a file */
	struct pipe_end *pipe; /* what the stream reads, if that is a pipe */
	uint8_t *buffer;
	uint64_t buffer_offset;
	size_t buffer_size, buffer_capacity;
};

/* "-" is standard input. Close the source even if one of these two fails. */
bool source_open(struct source *source, const char *path, struct wait_check wait_check,
		 struct error *error);
bool source_open_stream(struct source *source, const char *name, struct inflow inflow,
			struct error *error);
/* For a file that is known to the user by another name than its path. */
bool source_rename(struct source *source, const char *name, struct error *error);
/* Accepts a zeroed source. */
void source_close(struct source *source);
/* Frees all but its name and size. */
void source_end_reading(struct source *source);
/* Makes a stream's `size` reach at least this far, unless it ends sooner. */
bool source_await(struct source *source, uint64_t size, struct error *error);
/* Writes all of it to a scratch file. If that is -1, errno says why. */
bool source_copy(struct source *source, int copy, struct error *error);
/* Makes a stream a file, by copying all of it to $TMPDIR. */
bool source_spool(struct source *source, struct error *error);
/* Hashes it from its start. A stream goes on adding to the hasher as it is read. */
bool source_hash(struct source *source, struct hasher *hasher, struct error *error);
bool source_read(const struct source *source, uint64_t offset, void *bytes, size_t size,
		 struct error *error);
/* The same through a buffer that reads ahead. The bytes last until the next call. */
const uint8_t *source_view(struct source *source, uint64_t offset, size_t size,
			   struct error *error);
/*
 * For one who reads it once from start to end: the next bytes from `offset`, which are none at the
 * end. A stream forgets those before.
 */
bool source_next(struct source *source, uint64_t offset, struct reader *bytes, struct error *error);
