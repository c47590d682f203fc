/* The table of options, as the command and other front ends see it. */
#include "options/option_table.h"

enum {
	HELP_COLUMN = 23,
	HELP_WIDTH = 80
};

const char *auxprof_option_name(size_t index)
{
	return option_at(index) ? option_at(index)->name : NULL;
}

char auxprof_option_letter(size_t index)
{
	return (char)(option_at(index) ? option_at(index)->letter : 0);
}

int auxprof_option_takes_value(size_t index)
{
	return option_at(index) && option_at(index)->argument;
}

/* `line` is where the line at hand begins in the text. */
static void add_wrapped(struct text *text, size_t line, const char *words)
{
	for (int gap = text->count - line < HELP_COLUMN ? (int)(line + HELP_COLUMN - text->count)
							: 2;
	     *words; words += strspn(words, " "), gap = 1) {
		size_t length = strcspn(words, " ");

		if (text->count - line + (size_t)gap + length > HELP_WIDTH) {
			text_add(text, "\n");
			line = text->count;
			gap = HELP_COLUMN;
		}
		text_printf(text, "%*s%.*s", gap, "", (int)length, words);
		words += length;
	}
	text_add(text, "\n");
}

static void add_description(struct text *text, size_t line, const char *help)
{
	struct text words = { 0 };

	if (strncmp(help, "%s", 2) == 0) {
		formats_list(&words);
		help += 2;
	}
	text_add(&words, help);
	add_wrapped(text, line, text_string(&words));
	text->failed |= words.failed;
	text_free(&words);
}

char *auxprof_option_help(void)
{
	const struct option_row *row;
	struct text text = { 0 };
	bool shares_line = false;
	size_t line = 0;

	for (size_t i = 0; (row = option_at(i)); i++) {
		if (row->heading)
			text_printf(&text, "%s:\n", row->heading);
		if (!shares_line)
			line = text.count;
		text_add(&text, shares_line ? ", " : row->letter ? "  " : "      ");
		if (row->letter)
			text_printf(&text, "-%c, ", row->letter);
		text_printf(&text, "--%s%s%s", row->name, row->argument ? " " : "",
			    row->argument ? row->argument : "");
		shares_line = !row->help;
		if (row->help)
			add_description(&text, line, row->help);
	}
	text_string(&text);
	if (text.failed)
		text_free(&text);
	return text.items;
}
