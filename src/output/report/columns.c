#include "output/report/columns.h"

#include <stdio.h>

enum {
	GAP = 2,
	BAR_WIDTH = 8,
	NARROWEST_NAME = 12,
};

static const char ellipsis[] = "..";

void columns_add_line(struct columns *columns)
{
	if (!columns->texts.count)
		text_add_bytes(&columns->texts, "", 1);
	if (!array_push(&columns->lines, (struct line_of_cells){ 0 }))
		columns->texts.failed = true;
}

static void add_safely(struct text *text, const char *format, va_list arguments)
	__attribute__((format(printf, 2, 0)));

static void add_safely(struct text *text, const char *format, va_list arguments)
{
	struct text raw = { 0 };

	text_vprintf(&raw, format, arguments);
	text_add_name(text, text_string(&raw), "");
	text->failed |= raw.failed;
	text_free(&raw);
}

void columns_set(struct columns *columns, size_t column, const char *format, ...)
{
	va_list arguments;

	if (columns->texts.failed)
		return;
	array_last(&columns->lines)->cells[column].start = columns->texts.count;
	va_start(arguments, format);
	add_safely(&columns->texts, format, arguments);
	va_end(arguments);
	text_add_bytes(&columns->texts, "", 1);
}

void columns_set_tone(struct columns *columns, size_t column, enum tone tone)
{
	if (!columns->texts.failed)
		array_last(&columns->lines)->cells[column].tone = tone;
}

void columns_set_count(struct columns *columns, size_t column, const char *sign, double count)
{
	const char *unit = "kMGTPEZY";
	char digits[NUMBER_SIZE];

	if (count < 99999.5) {
		columns_set(columns, column, "%s%.0f", sign, count);
		return;
	}
	for (count /= 1000; count >= 999.5 && unit[1]; count /= 1000)
		unit++;
	columns_set(columns, column, "%s%s%c", sign,
		    spell_decimal(count, count < 9.995 ? 2 : count < 99.95, digits), *unit);
}

void columns_set_bar(struct columns *columns, size_t column, double length, enum tone tone)
{
	static const char *const parts[] = { "", "▏", "▎", "▍", "▌", "▋", "▊", "▉" };
	static const char whole[] = "████████";
	size_t eighths = (size_t)(MIN(length, 1) * BAR_WIDTH * 8 + 0.5);

	if (!columns->screen->bars)
		return;
	columns_set(columns, column, "%.*s%s", (int)(eighths / 8 * strlen("█")), whole,
		    parts[eighths % 8]);
	columns_set_tone(columns, column, tone);
}

/* Empties the brackets of a C++ name, which leaves what tells it from others at a glance. */
static void drop_arguments(struct text *brief, const char *name)
{
	size_t depth = 0;

	for (const char *at = name; *at; at++) {
		if (!depth && strncmp(at, "operator", strlen("operator")) == 0) {
			size_t length = strlen("operator") + strspn(at + strlen("operator"), "<>-");

			text_add_bytes(brief, at, length);
			at += length - 1;
			continue;
		}
		depth -= depth && (*at == '>' || *at == ')');
		if (!depth)
			text_add_bytes(brief, at, 1);
		depth += *at == '<' || *at == '(';
	}
}

static void fit(struct text *fitted, const char *text, enum column_kind kind, size_t width)
{
	size_t indent = MIN(strspn(text, " "), width * 3 / 4), kept;
	struct text brief = { 0 };

	if (display_width(text) > width) {
		text_add_bytes(fitted, text, indent);
		text += strspn(text, " ");
		width -= indent;
	}
	kept = width - MIN(width, strlen(ellipsis));
	if (display_width(text) > width && kind == COLUMN_NAME) {
		drop_arguments(&brief, text);
		fitted->failed |= brief.failed;
		text = text_string(&brief);
	}
	if (display_width(text) <= width) {
		text_add(fitted, text);
	} else if (kind == COLUMN_PLACE || strstr(text, "::") || strstr(text, "+0x")) {
		const char *tail = after_columns(text, display_width(text) - kept, NULL);

		/* The cut may have fallen inside a wide character. */
		text_add(fitted, ellipsis);
		text_add(fitted, display_width(tail) > kept ? after_columns(tail, 2, NULL) : tail);
	} else {
		text_add_bytes(fitted, text, (size_t)(after_columns(text, kept, NULL) - text));
		text_add(fitted, ellipsis);
	}
	text_free(&brief);
}

/* Takes from the widest names until the table fits. False if it does not. */
static bool choose_widths(const struct columns *columns, bool bars,
			  size_t widths[static MAX_COLUMNS])
{
	size_t total = 0;

	for (size_t i = 0; i < columns->count; i++) {
		widths[i] = 0;
		if (columns->list[i].kind == COLUMN_BAR && !bars)
			continue;
		array_each(line, &columns->lines)
			widths[i] = MAX(widths[i],
					display_width(columns->texts.items + line->cells[i].start));
		if (widths[i]) {
			widths[i] = MIN(MAX(widths[i], strlen(columns->list[i].heading)),
					columns->screen->width);
			total += widths[i] + (total ? GAP : 0);
		}
	}
	for (; total > columns->screen->width; total--) {
		size_t *widest = NULL, most = 0;

		for (size_t i = 0; i < columns->count; i++) {
			/* A function's name is worth more room than its file's. */
			size_t claim = widths[i] * (columns->list[i].kind == COLUMN_NAME ? 2 : 3);

			if (columns->list[i].kind >= COLUMN_NAME && widths[i] > NARROWEST_NAME &&
			    claim > most) {
				widest = &widths[i];
				most = claim;
			}
		}
		if (!widest)
			return false;
		--*widest;
	}
	return true;
}

static void write_line(const struct columns *columns, const size_t *widths,
		       const struct line_of_cells *line, struct text *text)
{
	static const char *const codes[] = { [TONE_HEADING] = "1",
					     [TONE_FAINT] = "2",
					     [TONE_RED] = "31",
					     [TONE_YELLOW] = "33",
					     [TONE_GREEN] = "32" };
	struct text fitted = { 0 };
	size_t blanks = 0;

	for (size_t i = 0; i < columns->count; i++) {
		enum tone tone = line ? line->cells[i].tone : TONE_HEADING;
		bool right = columns->list[i].kind == COLUMN_NUMBER;
		size_t slack;

		if (!widths[i])
			continue;
		fitted.count = 0;
		fit(&fitted,
		    line ? columns->texts.items + line->cells[i].start : columns->list[i].heading,
		    columns->list[i].kind, widths[i]);
		slack = widths[i] - MIN(display_width(text_string(&fitted)), widths[i]);
		blanks += right ? slack : 0;
		if (fitted.count && tone && columns->screen->colour)
			text_printf(text, "%*s\033[%sm%s\033[0m", (int)blanks, "", codes[tone],
				    fitted.items);
		else if (fitted.count)
			text_printf(text, "%*s%s", (int)blanks, "", fitted.items);
		blanks = (fitted.count ? 0 : blanks) + (right ? 0 : slack) + GAP;
	}
	text_add(text, "\n");
	text->failed |= fitted.failed;
	text_free(&fitted);
}

void columns_write(struct columns *columns, struct text *text)
{
	size_t widths[MAX_COLUMNS] = { 0 };

	text->failed |= columns->texts.failed;
	if (!text->failed && columns->lines.count) {
		if (!choose_widths(columns, true, widths))
			choose_widths(columns, false, widths);
		write_line(columns, widths, NULL, text);
		array_each(line, &columns->lines)
			write_line(columns, widths, line, text);
	}
	array_free(&columns->lines);
	text_free(&columns->texts);
}

void screen_say(const struct screen *screen, struct text *text, const char *format, ...)
{
	struct text safe = { 0 };
	va_list arguments;

	va_start(arguments, format);
	add_safely(&safe, format, arguments);
	va_end(arguments);
	for (const char *at = text_string(&safe); *at; at += *at == ' ') {
		const char *end = after_columns(at, screen->width, NULL);
		const char *blank = *end ? memrchr(at, ' ', (size_t)(end - at) + 1) : NULL;

		end = blank && blank > at ? blank : end;
		text_add_bytes(text, at, (size_t)(end - at));
		text_add(text, "\n");
		at = end;
	}
	text->failed |= safe.failed;
	text_free(&safe);
}
