#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	BUILD_ID_MAX = 20,
	BUILD_ID_TEXT = 2 * BUILD_ID_MAX + 1
};

struct build_id {
	uint8_t bytes[BUILD_ID_MAX]; /* padded with zeros */
	uint32_t size;		     /* 0 when there is none */
};

/* A longer ID is cut to the 20 bytes that perf keeps. All zeros mean that there is none. */
static inline struct build_id build_id_of(const void *bytes, size_t size)
{
	struct build_id id = { .size = size < BUILD_ID_MAX ? (uint32_t)size : BUILD_ID_MAX };

	if (!bytes)
		return (struct build_id){ 0 };
	memcpy(id.bytes, bytes, id.size);
	if (memcmp(id.bytes, (uint8_t[BUILD_ID_MAX]){ 0 }, BUILD_ID_MAX) == 0)
		id.size = 0;
	return id;
}

/* None unless the text is whole bytes in hexadecimal. */
static inline struct build_id build_id_parse(const char *text)
{
	size_t digits = strlen(text);
	uint8_t bytes[BUILD_ID_MAX] = { 0 };

	if (digits % 2 || strspn(text, "0123456789abcdefABCDEF") != digits)
		return (struct build_id){ 0 };
	for (size_t i = 0; i < digits / 2 && i < BUILD_ID_MAX; i++)
		bytes[i] = (uint8_t)strtoul((char[]){ text[2 * i], text[2 * i + 1], 0 }, NULL, 16);
	return build_id_of(bytes, digits / 2);
}

/* Compares them padded, since simpleperf and old versions of perf do not record the size. */
static inline int build_id_compare(const struct build_id *a, const struct build_id *b)
{
	return memcmp(a->bytes, b->bytes, BUILD_ID_MAX);
}

static inline const char *build_id_format(const struct build_id *id, char text[BUILD_ID_TEXT])
{
	text[0] = 0;
	for (size_t i = 0; i < id->size; i++)
		snprintf(text + 2 * i, 3, "%02x", id->bytes[i]);
	return text;
}
