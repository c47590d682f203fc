#include "table.h"

#include "memory.h"

static struct table_entry *find(const struct table *table, uint64_t a, uint64_t b, uint64_t c)
{
	uint64_t hash = a * 0x9e3779b97f4a7c15U + b * 0xc2b2ae3d27d4eb4fU + c * 0x165667b19e3779f9U;

	for (size_t slot = hash >> 32;; slot++) {
		struct table_entry *entry = &table->entries[slot & (table->capacity - 1)];

		if (!entry->value ||
		    (entry->key[0] == a && entry->key[1] == b && entry->key[2] == c))
			return entry;
	}
}

static void grow(struct table *table)
{
	struct table old = *table;

	table->capacity = old.capacity ? 2 * old.capacity : 256;
	table->entries = allocate(table->capacity * sizeof(*table->entries));
	for (size_t i = 0; i < old.capacity; i++) {
		const struct table_entry *entry = &old.entries[i];

		if (entry->value)
			*find(table, entry->key[0], entry->key[1], entry->key[2]) = *entry;
	}
	free(old.entries);
}

uint64_t *table_at(struct table *table, uint64_t a, uint64_t b, uint64_t c)
{
	struct table_entry *entry;

	if (2 * table->used >= table->capacity)
		grow(table);
	entry = find(table, a, b, c);
	if (!entry->value) {
		*entry = (struct table_entry){ .key = { a, b, c } };
		table->used++;
	}
	return &entry->value;
}

void table_clear(struct table *table)
{
	free(table->entries);
	*table = (struct table){ 0 };
}
