#include "image/kernel/address_list.h"

#include <errno.h>

static const char blanks[] = " \t";

void listing_open(struct listing *listing, struct images *images, const char *path)
{
	struct text_lines *lines = &listing->lines;

	*lines = (struct text_lines){ .line = malloc(TEXT_LINE_LIMIT) };
	if (lines->line)
		lines->file = text_file_open(path);
	if (!lines->line || (!lines->file && errno == ENOMEM))
		images_out_of_memory(images);
}

void listing_close(struct listing *listing)
{
	if (listing->lines.file)
		fclose(listing->lines.file);
	free(listing->lines.line);
}

static char *next_line(struct listing *listing)
{
	return listing->lines.file ? text_lines_next(&listing->lines) : NULL;
}

/* Cuts off the next word, which is empty at the end of the line. */
static char *next_word(char **rest)
{
	char *word = *rest + strspn(*rest, blanks), *end = word + strcspn(word, blanks);

	*rest = *end ? end + 1 : end;
	*end = 0;
	return word;
}

static bool next_number(char **rest, int base, uint64_t *value)
{
	char *word = next_word(rest), *end;

	*value = strtoull(word, &end, base);
	return end != word && !*end;
}

bool listing_next_kallsyms(struct listing *listing, struct kallsyms_entry *entry)
{
	for (char *rest; (rest = next_line(listing));) {
		char *module;

		if (!next_number(&rest, 16, &entry->address))
			continue;
		entry->type = *next_word(&rest);
		entry->name = next_word(&rest);
		module = next_word(&rest);
		module[strcspn(module, "]")] = 0;
		entry->module = *module == '[' ? module + 1 : NULL;
		if (*entry->name)
			return true;
	}
	return false;
}

bool listing_next_module(struct listing *listing, struct module_entry *entry)
{
	for (char *rest; (rest = next_line(listing));) {
		entry->name = next_word(&rest);
		if (!next_number(&rest, 10, &entry->size))
			continue;
		/* Its use count, its users and its state. */
		for (int i = 0; i < 3; i++)
			next_word(&rest);
		if (next_number(&rest, 16, &entry->address))
			return true;
	}
	return false;
}

bool listing_next_perf_map(struct listing *listing, struct perf_map_entry *entry)
{
	for (char *rest; (rest = next_line(listing));) {
		if (!next_number(&rest, 16, &entry->address) ||
		    !next_number(&rest, 16, &entry->size))
			continue;
		entry->name = rest + strspn(rest, blanks);
		if (*entry->name)
			return true;
	}
	return false;
}
