/*
 * An input that can be read only once, such as a pipe. Its bytes are kept, so that they can be read
 * by offset, until a sweep finds that nothing needs them any more.
 */
#pragma once

#include "base/array.h"
#include "base/io/scratch.h"
#include "perf/input/fingerprint.h"

#include <sys/types.h>

/* Where the bytes come from. It belongs to whoever made the stream. */
struct inflow {
	/* At most `size` bytes; 0 at the end; or -1 with `error` set. */
	ssize_t (*read)(void *context, void *bytes, size_t size, struct error *error);
	/* Optional. Whether nothing comes for a good while. */
	bool (*is_stalled)(void *context);
	void *context;
};

struct stream_block {
	uint8_t *bytes;		 /* NULL once it is dropped, or in the scratch file */
	uint64_t scratch_offset; /* plus 1, or 0 */
	bool needed;
};

/* A zeroed one, with its inflow set, is ready for use. */
struct stream {
	struct inflow inflow;
	struct hasher *hasher; /* or NULL. It gets the bytes as they come */
	uint64_t size;	       /* so far */
	bool ended;
	ARRAY(struct stream_block) blocks; /* from number `first_block` on */
	uint64_t first_block, swept_size;
	size_t blocks_in_memory;
	struct scratch scratch; /* for when too much is needed at once */
	ARRAY(uint64_t) free_offsets;
};

/* Reads until the stream has `size` bytes, or ends. */
bool stream_fill(struct stream *stream, uint64_t size, struct error *error);
/* The bytes must have come, and been kept. */
bool stream_read(const struct stream *stream, uint64_t offset, void *bytes, size_t size,
		 struct error *error);
/* Whether enough has come since the last sweep for another. */
bool stream_wants_sweep(const struct stream *stream);
/* Saves the bytes from the next sweep. */
void stream_keep(struct stream *stream, uint64_t offset, uint64_t size);
void stream_sweep(struct stream *stream);
void stream_free(struct stream *stream);
