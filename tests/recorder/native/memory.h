/* Allocation for test code, where running out of memory ends the run. */
#ifndef RECORDER_MEMORY_H
#define RECORDER_MEMORY_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline _Noreturn void die(const char *what)
{
	perror(what);
	abort();
}

static inline void *allocate(size_t size)
{
	void *memory = calloc(1, size);

	if (!memory)
		die("recorder");
	return memory;
}

/* Mirrored in native.py, which reads and empties it. */
struct bytes {
	uint8_t *data;
	size_t size;
	size_t capacity;
};

/* Appends size uninitialised bytes and returns them. */
static inline void *bytes_extend(struct bytes *bytes, size_t size)
{
	if (bytes->size + size > bytes->capacity) {
		bytes->capacity = 2 * (bytes->size + size);
		bytes->data = realloc(bytes->data, bytes->capacity);
		if (!bytes->data)
			die("recorder");
	}
	bytes->size += size;
	return bytes->data + bytes->size - size;
}

static inline void bytes_grow_zeroed(struct bytes *bytes, size_t size)
{
	if (size > bytes->size) {
		size_t missing = size - bytes->size;

		memset(bytes_extend(bytes, missing), 0, missing);
	}
}

#endif
