/* A table of text, aligned, that fits a width by shortening its names. */
#pragma once

#include "base/array.h"
#include "output/report/numbers.h"

enum {
	USUAL_WIDTH = 80,
	NARROWEST_WIDTH = 40,
	WIDEST_WIDTH = 10000,
	MAX_COLUMNS = 14
};

/* Where the text goes. */
struct screen {
	size_t width;
	bool bars, colour;
};

/* `columns` is the terminal's, or 0. */
static inline size_t screen_width(uint64_t columns)
{
	return columns ? (size_t)MIN(MAX(columns, NARROWEST_WIDTH), WIDEST_WIDTH) : USUAL_WIDTH;
}

enum column_kind {
	COLUMN_NUMBER,	     /* aligned to the right */
	COLUMN_SPARE_NUMBER, /* the second to go if there is no room */
	COLUMN_TEXT,
	COLUMN_BAR,  /* the first to go if there is no room */
	COLUMN_NAME, /* of a function; this and the rest are shortened if need be */
	COLUMN_FILE,
	COLUMN_PLACE,  /* its end matters most */
	COLUMN_SOURCE, /* its start does */
};

struct column {
	const char *heading;
	enum column_kind kind;
};

enum tone {
	TONE_PLAIN,
	TONE_HEADING,
	TONE_FAINT,
	TONE_RED,
	TONE_YELLOW,
	TONE_GREEN,
};

struct cell {
	size_t start; /* of a string in the texts, or 0 */
	enum tone tone;
};

struct line_of_cells {
	struct cell cells[MAX_COLUMNS];
};

/* Set the first three members. A column whose cells are all empty is left out. */
struct columns {
	const struct screen *screen;
	const struct column *list;
	size_t count;
	ARRAY(struct line_of_cells) lines;
	struct text texts;
};

void columns_add_line(struct columns *columns);
/* These fill a cell of the last line. Names may be passed as they are: the text is made safe. */
void columns_set(struct columns *columns, size_t column, const char *format, ...) PRINTF_LIKE(3);
void columns_set_percent(struct columns *columns, size_t column, double share);
/* With two decimals, and nothing for 0. */
void columns_set_ratio(struct columns *columns, size_t column, double ratio);
/* In at most six characters, such as 12345 or 93.5M. */
void columns_set_count(struct columns *columns, size_t column, const char *sign, double count);
/* Only on a terminal. `length` is from 0 to 1. */
void columns_set_bar(struct columns *columns, size_t column, double length, enum tone tone);
void columns_set_tone(struct columns *columns, size_t column, enum tone tone);
/* Writes and frees the table. Memory that has run out is noted in `text`. */
void columns_write(struct columns *columns, struct text *text);

/* In short_names.c, for columns_write(). */
void columns_shorten(struct columns *columns, size_t column, size_t width);

/* Adds a sentence that may hold names, broken into lines, and a newline. */
void screen_say(const struct screen *screen, struct text *text, const char *format, ...)
	PRINTF_LIKE(3);
