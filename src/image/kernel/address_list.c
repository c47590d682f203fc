#include "image/kernel/address_list.h"

#include <errno.h>

enum {
	LINE_LIMIT = 1 << 16 /* the rest of a longer line is dropped */
};

static const char blanks[] = " \t";

void listing_open(struct listing *listing, struct images *images, const char *path)
{
	*listing = (struct listing){ .line = malloc(LINE_LIMIT) };
	if (listing->line)
		listing->file = text_file_open(path);
	if (!listing->line || (!listing->file && errno == ENOMEM))
		images_out_of_memory(images);
}

void listing_close(struct listing *listing)
{
	if (listing->file)
		fclose(listing->file);
	free(listing->line);
}

static char *next_line(struct listing *listing)
{
	char *line = listing->line;
	size_t length = 0;
	int c;

	if (!listing->file)
		return NULL;
	while ((c = getc_unlocked(listing->file)) != EOF && c != '\n')
		if (length < LINE_LIMIT - 1)
			line[length++] = (char)c;
	if (c == EOF && !length)
		return NULL;
	while (length && strchr(" \t\r", line[length - 1]))
		length--;
	line[length] = 0;
	/* Some editors begin a file with a byte order mark. */
	return strncmp(line, "\xef\xbb\xbf", 3) == 0 ? line + 3 : line;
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
