#include "base/table.h"

#include "base/array.h"

#include <string.h>

static uint64_t key_word(const void *key, size_t offset)
{
	uint64_t word;

	memcpy(&word, (const char *)key + offset, sizeof(word));
	return word;
}

/* The slot that holds the key, or the free one where it belongs. */
static uint32_t *find_slot(const struct table *table, const void *key)
{
	size_t mask = table->slot_count - 1;
	uint64_t hash = 0;

	for (size_t offset = 0; offset < table->key_size; offset += 8)
		hash = hash_mix(hash, key_word(key, offset));
	for (size_t slot = hash_mix(hash, 0) & mask;; slot = (slot + 1) & mask) {
		uint32_t held = table->slots[slot];
		uint64_t difference = 0;

		for (size_t offset = 0; held && offset < table->key_size; offset += 8)
			difference |=
				key_word(key, offset) ^ key_word(table_at(table, held - 1), offset);
		if (!difference)
			return &table->slots[slot];
	}
}

static bool grow(struct table *table)
{
	size_t capacity = MAX(table->capacity * 2, 16);
	uint32_t *slots;
	void *entries;

	/* table_index() divides in 32 bits. */
	if (capacity > UINT32_MAX / table->entry_size)
		return false;
	slots = calloc(capacity * 2, sizeof(*slots));
	entries = slots ? reallocarray(table->entries, capacity, table->entry_size) : NULL;
	if (!entries) {
		free(slots);
		return false;
	}
	free(table->slots);
	table->entries = entries;
	table->capacity = capacity;
	table->slots = slots;
	table->slot_count = capacity * 2;
	for (size_t i = 0; i < table->count; i++)
		*find_slot(table, table_at(table, i)) = (uint32_t)i + 1;
	return true;
}

void *table_find(const struct table *table, const void *key)
{
	uint32_t held = table->count ? *find_slot(table, key) : 0;

	return held ? table_at(table, held - 1) : NULL;
}

void *table_intern(struct table *table, const void *key)
{
	uint32_t *slot;
	char *entry;

	if (table->count == table->capacity && !grow(table))
		return NULL;
	slot = find_slot(table, key);
	if (*slot)
		return table_at(table, *slot - 1);
	entry = table_at(table, table->count++);
	*slot = (uint32_t)table->count;
	memcpy(entry, key, table->key_size);
	memset(entry + table->key_size, 0, table->entry_size - table->key_size);
	return entry;
}

void table_clear(struct table *table)
{
	if (table->count)
		memset(table->slots, 0, table->slot_count * sizeof(*table->slots));
	table->count = 0;
}

void table_free(struct table *table)
{
	free(table->entries);
	free(table->slots);
	*table = (struct table){ .key_size = table->key_size, .entry_size = table->entry_size };
}
