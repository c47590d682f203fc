#include "base/names.h"

#include <stdlib.h>
#include <string.h>

struct name {
	uint64_t hash;
	char *text;
};

/* Leaves in `key` where the text is, or would be. */
static struct name *find(const struct names *names, const char *text, struct name *key)
{
	struct name *name;

	for (const char *c = text; *c; c++)
		key->hash = hash_mix(key->hash + 1, (uint8_t)*c);
	/* Different text with the same hash takes the next key. */
	while ((name = table_find(&names->table, key)) && strcmp(name->text, text) != 0)
		key->hash++;
	return name;
}

bool names_contain(const struct names *names, const char *text)
{
	return names_find(names, text, &(uint32_t){ 0 });
}

bool names_find(const struct names *names, const char *text, uint32_t *index)
{
	const struct name *name =
		names_count(names) ? find(names, text, &(struct name){ 0 }) : NULL;

	if (name)
		*index = table_index(&names->table, name);
	return name != NULL;
}

bool names_index(struct names *names, const char *text, uint32_t *index)
{
	struct name key = { 0 }, *name;

	if (!names->table.entry_size)
		names->table = TABLE_OF(struct name, text);
	name = find(names, text, &key);
	if (!name) {
		char *copy = strdup(text);

		name = copy ? table_intern(&names->table, &key) : NULL;
		if (!name) {
			free(copy);
			return false;
		}
		name->text = copy;
	}
	*index = table_index(&names->table, name);
	return true;
}

const char *names_at(const struct names *names, size_t index)
{
	return ((const struct name *)table_at(&names->table, index))->text;
}

const char *names_intern(struct names *names, const char *text)
{
	uint32_t index;

	return names_index(names, text, &index) ? names_at(names, index) : NULL;
}

void names_free(struct names *names)
{
	table_each(struct name, entry, &names->table)
		free(entry->text);
	table_free(&names->table);
}
