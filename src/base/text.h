/* Text built in memory, and names from files made safe to show. */
#pragma once

#include "base/error.h"

#include <endian.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* A zeroed one is empty. Once memory runs out, additions are dropped and `failed` is set. */
struct text {
	char *items;
	size_t count, capacity;
	bool failed;
};

char *text_grow(struct text *text, size_t size);
void text_add_bytes(struct text *text, const void *bytes, size_t size);
void text_printf(struct text *text, const char *format, ...) PRINTF_LIKE(2);
void text_vprintf(struct text *text, const char *format, va_list arguments)
	__attribute__((format(printf, 2, 0)));
/* Lower case, with no 0x. */
void text_add_hex(struct text *text, uint64_t value);
void text_add_decimal(struct text *text, uint64_t value);

/*
 * Adds a name as valid UTF-8 on one line. Control characters, invalid bytes and the characters
 * in `reserved` come out as \xNN.
 */
void text_add_name(struct text *text, const char *name, const char *reserved);
/* Adds a name as a JSON string, with its quotes. Invalid bytes become U+FFFD. */
void text_add_json(struct text *text, const char *name);

/* Adds the first bytes of a C++ name without what is in its brackets, and perhaps without those. */
void text_add_bare_name(struct text *text, const char *name, size_t length, bool with_brackets);

/* The end of what fits so many columns of a terminal. `used` is NULL, or gets how many it takes. */
const char *after_columns(const char *string, size_t columns, size_t *used);

/* The text so far, which lasts until the next addition. */
const char *text_string(struct text *text);
void text_free(struct text *text);

/* Room for `size` bytes and a NUL, or NULL. The caller adds what it wrote to `count`. */
static inline char *text_reserve(struct text *text, size_t size)
{
	return !text->failed && text->capacity - text->count > size ? text->items + text->count
								    : text_grow(text, size);
}

static inline void text_add(struct text *text, const char *string)
{
	text_add_bytes(text, string, strlen(string));
}

static inline size_t display_width(const char *string)
{
	size_t width;

	after_columns(string, SIZE_MAX, &width);
	return width;
}

/* The eight hexadecimal digits of the value, in the order of memory. */
static inline uint64_t hex_digits(uint32_t value)
{
	uint64_t nibbles = ((uint64_t)value << 16 | value) & UINT64_C(0x0000ffff0000ffff), letters;

	nibbles = (nibbles << 8 | nibbles) & UINT64_C(0x00ff00ff00ff00ff);
	nibbles = (nibbles << 4 | nibbles) & UINT64_C(0x0f0f0f0f0f0f0f0f);
	letters = (nibbles + UINT64_C(0x0606060606060606)) >> 4 & UINT64_C(0x0101010101010101);
	return htobe64(nibbles + UINT64_C(0x3030303030303030) + letters * ('a' - '9' - 1));
}

/* For hot loops: writes the digits into room for 16, and returns their end. */
static inline char *put_hex(char *at, uint64_t value)
{
	unsigned count = (67U - (unsigned)__builtin_clzll(value | 1)) / 4;
	uint64_t first = value << (64 - 4 * count), digits = hex_digits((uint32_t)(first >> 32));

	memcpy(at, &digits, sizeof(digits));
	if (count > 8) {
		digits = hex_digits((uint32_t)first);
		memcpy(at + 8, &digits, sizeof(digits));
	}
	return at + count;
}

/* The same, with room for 20. */
static inline char *put_decimal(char *at, uint64_t value)
{
	char *end = at + 1;

	for (uint64_t rest = value; rest >= 10; rest /= 10)
		end++;
	for (char *digit = end; digit > at; value /= 10)
		*--digit = (char)('0' + value % 10);
	return end;
}
