#include "base/text.h"

#include "base/array.h"

#include <stdio.h>

char *text_grow(struct text *text, size_t size)
{
	if (!text->failed && array_reserve(text, size + 1))
		return text->items + text->count;
	text->failed = true;
	return NULL;
}

void text_add_bytes(struct text *text, const void *bytes, size_t size)
{
	char *at = size ? text_reserve(text, size) : NULL;

	if (!at)
		return;
	memcpy(at, bytes, size);
	text->count += size;
}

void text_vprintf(struct text *text, const char *format, va_list arguments)
{
	char *formatted;

	if (vasprintf(&formatted, format, arguments) < 0) {
		text->failed = true;
		return;
	}
	text_add(text, formatted);
	free(formatted);
}

void text_printf(struct text *text, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	text_vprintf(text, format, arguments);
	va_end(arguments);
}

void text_add_hex(struct text *text, uint64_t value)
{
	char digits[16];

	text_add_bytes(text, digits, (size_t)(put_hex(digits, value) - digits));
}

void text_add_decimal(struct text *text, uint64_t value)
{
	char digits[20];

	text_add_bytes(text, digits, (size_t)(put_decimal(digits, value) - digits));
}

/*
 * The length of the UTF-8 character at `at`, or 0 if there is none. The C library's decoder is no
 * use to a library, since it follows the program's locale.
 */
static size_t next_character(const uint8_t *at, uint32_t *code)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	size_t length = (size_t)__builtin_clz(~((uint32_t)at[0] << 24));

	*code = at[0] & (0x7fU >> length);
	if (length == 0)
		return 1;
	if (length == 1 || length > 4)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((at[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (at[i] & 0x3f);
	}
	return *code < smallest[length] || *code > 0x10ffff || *code >> 11 == 0x1b ? 0 : length;
}

static bool is_control(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x2028 || code == 0x2029;
}

void text_add_name(struct text *text, const char *name, const char *reserved)
{
	for (const uint8_t *at = (const uint8_t *)name; *at;) {
		uint32_t code;
		size_t length = next_character(at, &code);

		if (!length || is_control(code) || strchr(reserved, *at)) {
			text_printf(text, "\\x%02x", *at++);
		} else {
			text_add_bytes(text, at, length);
			at += length;
		}
	}
}

void text_add_json(struct text *text, const char *name)
{
	text_add(text, "\"");
	for (const uint8_t *at = (const uint8_t *)name; *at;) {
		uint32_t code;
		size_t length = next_character(at, &code);

		if (!length || is_control(code))
			text_printf(text, "\\u%04x", length ? code : 0xfffd);
		else if (code == '"' || code == '\\')
			text_printf(text, "\\%c", *at);
		else
			text_add_bytes(text, at, length);
		at += MAX(length, 1);
	}
	text_add(text, "\"");
}

void text_add_member(struct text *text, const char *key, const char *name)
{
	text_printf(text, ",\"%s\":%s", key, name ? "" : "null");
	if (name)
		text_add_json(text, name);
}

const char *text_string(struct text *text)
{
	if (!text->items)
		return "";
	text->items[text->count] = 0;
	return text->items;
}

void text_free(struct text *text)
{
	array_free(text);
	text->failed = false;
}
