/*
 * The bounds-checked reader that every length, offset and count in a file passes.
 * A read past the end gives zeros and sets `overrun`, so a parser checks once, at its end.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct reader {
	const uint8_t *at;
	size_t left;
	bool overrun;
};

/* Whether [offset, offset + size) lies inside [0, limit), without overflow. */
static inline bool range_fits(uint64_t offset, uint64_t size, uint64_t limit)
{
	return offset <= limit && size <= limit - offset;
}

static inline struct reader reader_of(const void *bytes, size_t size)
{
	return (struct reader){ .at = bytes, .left = size };
}

/* The next `size` bytes, or NULL. */
static inline const uint8_t *read_bytes(struct reader *reader, uint64_t size)
{
	const uint8_t *bytes = reader->at;

	if (size > reader->left || !bytes) {
		reader->overrun |= size > 0;
		reader->left = 0;
		return NULL;
	}
	reader->at += size;
	reader->left -= (size_t)size;
	return bytes;
}

static inline const uint8_t *read_items(struct reader *reader, uint64_t count, uint64_t item_size)
{
	uint64_t size;

	return read_bytes(reader,
			  __builtin_mul_overflow(count, item_size, &size) ? UINT64_MAX : size);
}

/* A reader of the next `size` bytes alone. */
static inline struct reader read_part(struct reader *reader, uint64_t size)
{
	const uint8_t *bytes = read_bytes(reader, size);

	return (struct reader){ bytes, bytes ? (size_t)size : 0, reader->overrun };
}

/* A little-endian integer of up to 8 bytes. configure accepts little-endian hosts only. */
static inline uint64_t read_integer(struct reader *reader, size_t size)
{
	const uint8_t *bytes = read_bytes(reader, size);
	uint64_t value = 0;

	if (bytes)
		memcpy(&value, bytes, size);
	return value;
}

static inline uint8_t read_u8(struct reader *reader)
{
	return (uint8_t)read_integer(reader, 1);
}

static inline uint16_t read_u16(struct reader *reader)
{
	return (uint16_t)read_integer(reader, 2);
}

static inline uint32_t read_u32(struct reader *reader)
{
	return (uint32_t)read_integer(reader, 4);
}

static inline int32_t read_i32(struct reader *reader)
{
	return (int32_t)read_u32(reader);
}

static inline uint64_t read_u64(struct reader *reader)
{
	return read_integer(reader, 8);
}

/* Bits beyond the 64th are dropped. */
static inline uint64_t read_leb128(struct reader *reader, bool is_signed)
{
	uint64_t value = 0;
	unsigned shift = 0;
	uint8_t byte;

	do {
		byte = read_u8(reader);
		value |= shift < 64 ? (uint64_t)(byte & 0x7f) << shift : 0;
		shift += shift < 64 ? 7 : 0;
	} while (byte & 0x80);
	return is_signed && shift < 64 && byte & 0x40 ? value | UINT64_MAX << shift : value;
}

static inline uint64_t read_uleb128(struct reader *reader)
{
	return read_leb128(reader, false);
}

/* A string whose NUL lies inside the reader, or "". */
static inline const char *read_string(struct reader *reader)
{
	const uint8_t *end = reader->left ? memchr(reader->at, 0, reader->left) : NULL;
	const uint8_t *text =
		read_bytes(reader, end ? (uint64_t)(end - reader->at) + 1 : UINT64_MAX);

	return text ? (const char *)text : "";
}
