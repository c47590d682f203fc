#include "base/table.h"

#include "base/array.h"
#include "base/pages.h"

#include <string.h>

static uint64_t key_word(const void *key, size_t offset)
{
	uint64_t word;

	memcpy(&word, (const char *)key + offset, sizeof(word));
	return word;
}

static uint32_t hash_of(const struct table *table, const void *key)
{
	uint64_t hash = 0;

	for (size_t offset = 0; offset < table->key_size; offset += 8)
		hash = hash_mix(hash, key_word(key, offset));
	return (uint32_t)hash_mix(hash, 0);
}

/* A slot's low bits are an index plus 1. The rest, from the hash, saves a look at most other keys.
 */
static uint32_t mask_of(const struct table *table)
{
	return (uint32_t)(table->slot_count - 1);
}

static uint32_t slot_value(const struct table *table, uint32_t hash, size_t index)
{
	return (hash & ~mask_of(table)) | ((uint32_t)index + 1);
}

static void *entry_in(const struct table *table, uint32_t held)
{
	return table_at(table, (held & mask_of(table)) - 1);
}

/* The slot that holds the key, or the free one where it belongs. */
static uint32_t *find_slot(const struct table *table, const void *key, uint32_t hash)
{
	uint32_t mask = mask_of(table);

	for (uint32_t slot = hash & mask;; slot = (slot + 1) & mask) {
		uint32_t held = table->slots[slot];
		uint64_t difference = 0;

		if (!held)
			return &table->slots[slot];
		if ((held ^ hash) & ~mask)
			continue;
		for (size_t offset = 0; offset < table->key_size; offset += 8)
			difference |=
				key_word(key, offset) ^ key_word(entry_in(table, held), offset);
		if (!difference)
			return &table->slots[slot];
	}
}

static void prefetch_slots(const struct table *table, const char *entries, size_t count,
			   uint32_t *hashes)
{
	for (size_t i = 0; i < count; i++) {
		hashes[i] = hash_of(table, entries + i * table->entry_size);
		__builtin_prefetch(&table->slots[hashes[i] & mask_of(table)]);
	}
}

void table_prefetch(const struct table *table, const void *entries, size_t count)
{
	uint32_t hashes[TABLE_PREFETCH_COUNT];

	count = table->count ? MIN(count, TABLE_PREFETCH_COUNT) : 0;
	prefetch_slots(table, entries, count, hashes);
	for (size_t i = 0; i < count; i++)
		__builtin_prefetch(
			entry_in(table, MAX(table->slots[hashes[i] & mask_of(table)], 1)));
}

static void fill_slots(struct table *table)
{
	uint32_t hashes[TABLE_PREFETCH_COUNT];

	for (size_t first = 0; first < table->count; first += TABLE_PREFETCH_COUNT) {
		size_t count = MIN(table->count - first, TABLE_PREFETCH_COUNT);

		prefetch_slots(table, table_at(table, first), count, hashes);
		for (size_t i = 0; i < count; i++) {
			uint32_t slot = hashes[i] & mask_of(table);

			while (table->slots[slot])
				slot = (slot + 1) & mask_of(table);
			table->slots[slot] = slot_value(table, hashes[i], first + i);
		}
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
	pages_prefer_huge(slots, capacity * 2 * sizeof(*slots));
	pages_prefer_huge(entries, capacity * table->entry_size);
	table->entries = entries;
	table->capacity = capacity;
	table->slots = slots;
	table->slot_count = capacity * 2;
	fill_slots(table);
	return true;
}

void *table_find(const struct table *table, const void *key)
{
	uint32_t held = table->count ? *find_slot(table, key, hash_of(table, key)) : 0;

	return held ? entry_in(table, held) : NULL;
}

void *table_intern(struct table *table, const void *key)
{
	uint32_t hash = hash_of(table, key), *slot;
	char *entry;

	if (table->count == table->capacity && !grow(table))
		return NULL;
	slot = find_slot(table, key, hash);
	if (*slot)
		return entry_in(table, *slot);
	*slot = slot_value(table, hash, table->count);
	entry = table_at(table, table->count++);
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

void table_rehash(struct table *table, size_t count)
{
	table_clear(table);
	table->count = count;
	fill_slots(table);
}

void table_free(struct table *table)
{
	free(table->entries);
	free(table->slots);
	*table = (struct table){ .key_size = table->key_size, .entry_size = table->entry_size };
}
