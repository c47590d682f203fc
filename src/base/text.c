#include "base/text.h"

#include "base/array.h"

#include <stdio.h>
#include <utf8proc.h>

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

/* The length of the UTF-8 character at `at`, or 0 if there is none. */
static size_t next_character(const char *at, int32_t *code)
{
	utf8proc_ssize_t length =
		utf8proc_iterate((const uint8_t *)at, (utf8proc_ssize_t)strnlen(at, 4), code);

	return length > 0 ? (size_t)length : 0;
}

static bool is_control(int32_t code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x2028 || code == 0x2029;
}

void text_add_name(struct text *text, const char *name, const char *reserved)
{
	for (const char *at = name; *at;) {
		int32_t code;
		size_t length = next_character(at, &code);

		if (!length || is_control(code) || strchr(reserved, *at)) {
			text_printf(text, "\\x%02x", (uint8_t)*at++);
		} else {
			text_add_bytes(text, at, length);
			at += length;
		}
	}
}

void text_add_json(struct text *text, const char *name)
{
	text_add(text, "\"");
	for (const char *at = name; *at;) {
		int32_t code;
		size_t length = next_character(at, &code);

		if (!length || is_control(code))
			text_printf(text, "\\u%04x", length ? (unsigned)code : 0xfffd);
		else if (code == '"' || code == '\\')
			text_printf(text, "\\%c", *at);
		else
			text_add_bytes(text, at, length);
		at += MAX(length, 1);
	}
	text_add(text, "\"");
}

const char *after_columns(const char *string, size_t columns, size_t *used)
{
	size_t length, total = 0;

	for (int32_t code; *string; string += length) {
		size_t width = (length = next_character(string, &code))
				       ? (size_t)utf8proc_charwidth(code)
				       : 1;

		if (width > columns - total)
			break;
		total += width;
		length = MAX(length, 1);
	}
	if (used)
		*used = total;
	return string;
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

void text_add_bare_name(struct text *text, const char *name, size_t length, bool with_brackets)
{
	size_t depth = 0;

	for (const char *at = name; at < name + length; at++) {
		if (!depth && strncmp(at, "operator", strlen("operator")) == 0) {
			size_t size = strlen("operator") + strspn(at + strlen("operator"), "<>-");

			text_add_bytes(text, at, size);
			at += size - 1;
			continue;
		}
		/* Only qualifiers follow the parameters. */
		if (!depth && !with_brackets && at > name && at[-1] == ')' && *at == ' ')
			return;
		depth -= depth && (*at == '>' || *at == ')');
		if (!depth && (with_brackets || !strchr("<>()", *at)))
			text_add_bytes(text, at, 1);
		depth += *at == '<' || *at == '(';
	}
}
