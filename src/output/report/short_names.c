/* Shortens the cells of a column. Names that differ still do afterwards. */
#include "output/report/columns.h"

#include <ctype.h>

enum {
	ROUNDS = 3 /* of looking for a difference, before names are numbered */
};

static const char ellipsis[] = "..";

struct shortened {
	const char *whole; /* without its indent, which it keeps if there is room */
	size_t indent;
	struct text text;
	struct cell *cell;
};

static void add_head(struct text *fitted, const char *text, size_t width)
{
	bool fits = display_width(text) <= width;

	text_add_bytes(
		fitted, text,
		(size_t)(after_columns(text, fits ? width : width - MIN(width, strlen(ellipsis)),
				       NULL) -
			 text));
	text_add(fitted, fits ? "" : ellipsis);
}

static void fit(struct text *fitted, const char *text, enum column_kind kind, size_t width)
{
	struct text brief = { 0 };
	size_t kept = width - MIN(width, strlen(ellipsis));

	if (display_width(text) > width && kind == COLUMN_NAME) {
		text_add_bare_name(&brief, text, strlen(text), true);
		fitted->failed |= brief.failed;
		text = text_string(&brief);
	}
	if (display_width(text) > width && kind != COLUMN_SOURCE &&
	    (kind == COLUMN_PLACE || strstr(text, "::") || strstr(text, "+0x"))) {
		const char *tail = after_columns(text, display_width(text) - kept, NULL);

		/* The cut may have fallen inside a wide character. */
		text_add(fitted, ellipsis);
		text_add(fitted, display_width(tail) > kept ? after_columns(tail, 2, NULL) : tail);
	} else {
		add_head(fitted, text, width);
	}
	text_free(&brief);
}

static int by_text(const void *left, const void *right)
{
	const struct shortened *a = left, *b = right;
	int order = strcmp(a->text.items, b->text.items);

	return order ? order : strcmp(a->whole, b->whole);
}

/* Where two names part: at the start of that word, if it is near. */
static size_t parting(const char *a, const char *b, size_t reach)
{
	size_t at = 0, start;

	while (a[at] && a[at] == b[at])
		at++;
	for (start = at; start && at - start < reach &&
			 (isalnum((unsigned char)a[start - 1]) || a[start - 1] == '_');)
		start--;
	while (start && (a[start] & 0xc0) == 0x80)
		start--;
	return start;
}

/* The group is in the order of its whole names, so its first and last part earliest. */
static void tell_apart(struct shortened *first, struct shortened *end, size_t room, bool by_number)
{
	size_t from = parting(first->whole, end[-1].whole, room / 4), number = 0, used;
	struct text ending = { 0 };

	for (struct shortened *name = first; name < end; name++) {
		size_t width = room - name->indent;

		number += name == first || strcmp(name->whole, name[-1].whole) != 0;
		ending.count = name->text.count = 0;
		if (by_number) {
			text_printf(&ending, " #%zu", number);
			fit(&name->text, name->whole, COLUMN_NAME,
			    width - MIN(ending.count, width));
		} else {
			add_head(&ending, name->whole + from, from ? width / 2 : width);
			used = display_width(text_string(&ending)) + strlen(ellipsis);
			if (from)
				fit(&name->text, name->whole, COLUMN_NAME,
				    width - MIN(used, width));
			if (from && name->text.count && *array_last(&name->text) != '.')
				text_add(&name->text, ellipsis);
		}
		text_add(&name->text, text_string(&ending));
		name->text.failed |= ending.failed;
		text_string(&name->text);
	}
	text_free(&ending);
}

static bool keep_distinct(struct shortened *names, size_t count, size_t width)
{
	bool alike = true, failed = false;

	for (unsigned round = 0; round <= ROUNDS && alike && !failed; round++) {
		qsort(names, count, sizeof(*names), by_text);
		alike = false;
		for (struct shortened *first = names, *end; first < names + count; first = end) {
			for (end = first; end < names + count &&
					  strcmp(end->text.items, first->text.items) == 0;)
				end++;
			if (strcmp(first->whole, end[-1].whole) == 0)
				continue;
			tell_apart(first, end, width, round == ROUNDS);
			alike = true;
		}
		for (size_t i = 0; i < count; i++)
			failed |= names[i].text.failed;
	}
	return !failed;
}

void columns_shorten(struct columns *columns, size_t column, size_t width)
{
	struct shortened *names = calloc(columns->lines.count, sizeof(*names));
	size_t count = names ? columns->lines.count : 0;
	bool failed = !names;

	for (size_t i = 0; i < count; i++) {
		names[i].cell = &columns->lines.items[i].cells[column];
		names[i].whole = columns->texts.items + names[i].cell->start;
		names[i].indent = strspn(names[i].whole, " ");
		if (display_width(names[i].whole) > width)
			names[i].indent = MIN(names[i].indent, width * 3 / 4);
		names[i].whole += strspn(names[i].whole, " ");
		fit(&names[i].text, names[i].whole, columns->list[column].kind,
		    width - names[i].indent);
		failed |= !text_reserve(&names[i].text, 0);
		text_string(&names[i].text);
	}
	if (!failed && columns->list[column].kind == COLUMN_NAME)
		failed = !keep_distinct(names, count, width);
	for (size_t i = 0; i < count; i++) {
		names[i].cell->start = columns->texts.count;
		text_printf(&columns->texts, "%*s", (int)names[i].indent, "");
		text_add_bytes(&columns->texts, text_string(&names[i].text),
			       names[i].text.count + 1);
		text_free(&names[i].text);
	}
	columns->texts.failed |= failed;
	free(names);
}
