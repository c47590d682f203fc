/* An input file, read by offset. It is never mapped, so that a file which shrinks is an error. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

struct source {
	int fd;
	uint64_t size;
	char *name; /* for messages */
	uint8_t *buffer;
	uint64_t buffer_offset;
	size_t buffer_size, buffer_capacity;
};

/* "-" is standard input. What cannot seek is first copied to a scratch file. */
bool source_open(struct source *source, const char *path, struct error *error);
/* Accepts a zeroed source. */
void source_close(struct source *source);
bool source_read(const struct source *source, uint64_t offset, void *bytes, size_t size,
		 struct error *error);
/* The same through a buffer that reads ahead. The bytes last until the next call. */
const uint8_t *source_view(struct source *source, uint64_t offset, size_t size,
			   struct error *error);
