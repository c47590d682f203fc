#include "output/report/columns.h"

#include <stdio.h>

enum {
	GAP = 2,
	BAR_WIDTH = 8,
	NARROWEST_NAME = 12,
};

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

void columns_set_percent(struct columns *columns, size_t column, double share)
{
	char buffer[NUMBER_SIZE];

	columns_set(columns, column, "%s%%", spell_decimal(100 * share, 1, buffer));
}

void columns_set_ratio(struct columns *columns, size_t column, double ratio)
{
	char buffer[NUMBER_SIZE];

	if (ratio > 0)
		columns_set(columns, column, "%s", spell_decimal(ratio, 2, buffer));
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

/* Takes from the widest names until the table fits. False if it does not. Each bit is a kind of
 * column. */
static bool choose_widths(const struct columns *columns, unsigned left_out,
			  size_t widths[static MAX_COLUMNS])
{
	size_t total = 0;

	for (size_t i = 0; i < columns->count; i++) {
		widths[i] = 0;
		if (left_out & 1U << columns->list[i].kind)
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
	size_t blanks = 0;

	for (size_t i = 0; i < columns->count; i++) {
		const char *cell = line ? columns->texts.items + line->cells[i].start
					: columns->list[i].heading;
		enum tone tone = line ? line->cells[i].tone : TONE_HEADING;
		bool right = columns->list[i].kind <= COLUMN_SPARE_NUMBER;
		size_t slack;

		if (!widths[i])
			continue;
		slack = widths[i] - MIN(display_width(cell), widths[i]);
		blanks += right ? slack : 0;
		if (*cell && tone && columns->screen->colour)
			text_printf(text, "%*s\033[%sm%s\033[0m", (int)blanks, "", codes[tone],
				    cell);
		else if (*cell)
			text_printf(text, "%*s%s", (int)blanks, "", cell);
		blanks = (*cell ? 0 : blanks) + (right ? 0 : slack) + GAP;
	}
	text_add(text, "\n");
}

void columns_write(struct columns *columns, struct text *text)
{
	size_t widths[MAX_COLUMNS] = { 0 };

	if (!columns->texts.failed && !choose_widths(columns, 0, widths) &&
	    !choose_widths(columns, 1U << COLUMN_BAR, widths))
		choose_widths(columns, 1U << COLUMN_BAR | 1U << COLUMN_SPARE_NUMBER, widths);
	for (size_t i = 0; i < columns->count && !columns->texts.failed; i++)
		if (widths[i] && columns->list[i].kind >= COLUMN_NAME)
			columns_shorten(columns, i, widths[i]);
	text->failed |= columns->texts.failed;
	if (!text->failed && columns->lines.count) {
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
