#include "output/report/report.h"

#include <sys/stat.h>

enum {
	LARGEST_SOURCE = 1 << 28,
	LONGEST_LINE = 1000,
	TAB_WIDTH = 4
};

/* Debug information may name anything, such as a pipe. */
static FILE *open_regular(const char *folder, const char *path, struct stat *status)
{
	struct text whole = { 0 };
	FILE *file = NULL;

	text_printf(&whole, "%s%s%s", folder, *folder ? "/" : "", path);
	if (stat(text_string(&whole), status) == 0 && S_ISREG(status->st_mode) &&
	    status->st_size > 0 && status->st_size < LARGEST_SOURCE)
		file = fopen(whole.items, "re");
	text_free(&whole);
	return file;
}

/* A tree that has moved keeps the ends of its paths. */
static FILE *open_source(const char *path, const struct image_search *search, struct stat *status)
{
	FILE *file = open_regular("", path, status);

	if (!file && search->symfs)
		file = open_regular(search->symfs, path, status);
	for (const char *end = path; end && !file; end = strchr(end + 1, '/'))
		for (size_t i = 0; i < search->directory_count && !file && !strstr(end, "../"); i++)
			file = open_regular(search->directories[i], end, status);
	return file;
}

/* Passes a line, and adds it to `text` unless that is NULL. False at the end of the file. */
static bool read_line(FILE *file, struct text *text)
{
	size_t column = 0;
	int c = getc_unlocked(file);

	if (c == EOF)
		return false;
	for (; c != EOF && c != '\n' && c != '\r'; c = getc_unlocked(file)) {
		size_t size = c == '\t' ? TAB_WIDTH - column % TAB_WIDTH : 1;

		if (text && c && column < LONGEST_LINE)
			text_add_bytes(text, c == '\t' ? "    " : &(char){ (char)c }, size);
		column += size;
	}
	if (c == '\r' && (c = getc_unlocked(file)) != '\n')
		ungetc(c, file);
	return true;
}

/* False if the file is too short to be the one that was compiled. */
static bool read_lines(struct focus_report *report, FILE *file, size_t first, size_t end)
{
	struct text *texts = &report->source.texts;
	uint32_t number = 0;

	(void)!fscanf(file, "\xef\xbb\xbf");
	for (size_t i = first; i < end; i++) {
		size_t start = texts->count;

		while (++number < report->focus.lines.items[i].line)
			if (!read_line(file, NULL))
				return false;
		if (!read_line(file, texts))
			return false;
		text_add_bytes(texts, "", 1);
		report->source.starts[i] = start + 1;
	}
	return true;
}

static void add_name(struct text *names, const char *path)
{
	text_printf(names, "%s%s", names->count ? ", " : "", path);
	text_string(names);
}

bool source_texts_read(struct focus_report *report, const struct image_search *search)
{
	const struct focused_line *lines = report->focus.lines.items;
	const char *binary =
		image_status(images_at(report->hot.images, place_image(report->focus.row.place)))
			.path;
	struct source_texts *source = &report->source;
	struct stat built, status;

	if (!(source->starts = calloc(report->focus.lines.count + 1, sizeof(size_t))))
		return false;
	for (size_t first = 0, end = 0; first < report->focus.lines.count; first = end) {
		FILE *file =
			*lines[first].file ? open_source(lines[first].file, search, &status) : NULL;

		while (end < report->focus.lines.count &&
		       strcmp(lines[end].file, lines[first].file) == 0)
			end++;
		if (!file && *lines[first].file)
			add_name(&source->missing, lines[first].file);
		if (!file)
			continue;
		if (!read_lines(report, file, first, end) ||
		    (binary && stat(binary, &built) == 0 && status.st_mtime > built.st_mtime))
			add_name(&source->changed, lines[first].file);
		fclose(file);
	}
	return !source->texts.failed && !source->missing.failed && !source->changed.failed;
}

void source_texts_free(struct source_texts *source)
{
	text_free(&source->texts);
	text_free(&source->missing);
	text_free(&source->changed);
	free(source->starts);
}
