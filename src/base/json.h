/*
 * Writes JSON into a text, and puts the commas in. A key is a plain literal, or NULL for an item of
 * an array. The functions are inline because timelines and samples write millions of values.
 */
#pragma once

#include "base/text.h"

struct json {
	struct text *text;
	bool after_value;
};

/* Begins a value of at most `size` bytes. Returns where it goes, or NULL; json_end() ends it. */
static inline char *json_begin(struct json *json, const char *key, size_t size)
{
	char *at = text_reserve(json->text, size + (key ? strlen(key) : 0) + strlen(",\"\":"));

	if (at && json->after_value)
		*at++ = ',';
	if (at && key) {
		*at++ = '"';
		at = mempcpy(mempcpy(at, key, strlen(key)), "\":", 2);
	}
	json->after_value = true;
	return at;
}

static inline void json_end(struct json *json, const char *end)
{
	json->text->count = (size_t)(end - json->text->items);
}

/* A value that is JSON already. */
static inline void json_raw(struct json *json, const char *key, const char *value, size_t size)
{
	char *at = json_begin(json, key, size);

	if (at)
		json_end(json, mempcpy(at, value, size));
}

/* White space before the next member or item. */
static inline void json_space(struct json *json, const char *space)
{
	json_raw(json, NULL, space, strlen(space));
	json->after_value = false;
}

/* `bracket` is '{' or '['. */
static inline void json_open(struct json *json, const char *key, char bracket)
{
	json_raw(json, key, &bracket, 1);
	json->after_value = false;
}

/* Closing brackets, with any white space around them. */
static inline void json_close(struct json *json, const char *brackets)
{
	json->after_value = false;
	json_raw(json, NULL, brackets, strlen(brackets));
}

static inline void json_null(struct json *json, const char *key)
{
	json_raw(json, key, "null", strlen("null"));
}

static inline void json_bool(struct json *json, const char *key, bool value)
{
	json_raw(json, key, value ? "true" : "false", strlen(value ? "true" : "false"));
}

/* null for NULL. Invalid bytes become U+FFFD. */
static inline void json_string(struct json *json, const char *key, const char *value)
{
	json_raw(json, key, "null", value ? 0 : strlen("null"));
	if (value)
		text_add_json(json->text, value);
}

/* A string of our own, with nothing to escape. */
static inline void json_word(struct json *json, const char *key, const char *word)
{
	char *at = json_begin(json, key, strlen(word) + 2);

	if (at)
		json_end(json, mempcpy(stpcpy(mempcpy(at, "\"", 1), word), "\"", 1));
}

static inline void json_unsigned(struct json *json, const char *key, uint64_t value)
{
	char *at = json_begin(json, key, 20);

	if (at)
		json_end(json, put_decimal(at, value));
}

static inline void json_signed(struct json *json, const char *key, int32_t value)
{
	char *at = json_begin(json, key, 11);

	if (at && value < 0)
		*at++ = '-';
	if (at)
		json_end(json, put_decimal(at, (uint64_t)(value < 0 ? -(int64_t)value : value)));
}

/* A string such as "0x4f0", since many readers hold numbers in doubles. */
static inline void json_address(struct json *json, const char *key, uint64_t value)
{
	char *at = json_begin(json, key, 20);

	if (at)
		json_end(json, mempcpy(put_hex(mempcpy(at, "\"0x", 3), value), "\"", 1));
}
