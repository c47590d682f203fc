/*
 * A hash map of fixed-size entries that begin with their key. Entries are stored in the order of
 * their insertion, so an index is a stable ID. A pointer lasts until the next insertion.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	TABLE_PREFETCH_COUNT = 32
};

struct table {
	void *entries;
	size_t count, capacity;
	uint32_t *slots; /* index + 1, or 0 when free */
	size_t slot_count;
	size_t key_size; /* a multiple of 8, with no padding inside */
	size_t entry_size;
};

/* An empty table of `type`, whose key is every member before `first_value`. */
#define TABLE_OF(type, first_value)                                                                \
	((struct table){ .key_size = offsetof(type, first_value), .entry_size = sizeof(type) })
/* An empty table whose entries are all key. */
#define SET_OF(type) ((struct table){ .key_size = sizeof(type), .entry_size = sizeof(type) })

void *table_find(const struct table *table, const void *key);
/* Finds the entry, or adds it with a zeroed value. NULL when memory runs out. */
void *table_intern(struct table *table, const void *key);
/* Speeds up the lookup of the first few of `count` entries' keys, in a table that is large. */
void table_prefetch(const struct table *table, const void *entries, size_t count);
/* After its first `count` entries were rewritten in place, with keys that still differ. */
void table_rehash(struct table *table, size_t count);
void table_clear(struct table *table);
/* Leaves the table empty and usable. */
void table_free(struct table *table);

static inline void *table_at(const struct table *table, size_t index)
{
	return (char *)table->entries + index * table->entry_size;
}

/* table_intern() for a caller that notes a lack of memory, and goes on. */
static inline void *table_add(struct table *table, const void *key, bool *failed)
{
	void *entry = table_intern(table, key);

	*failed |= !entry;
	return entry;
}

/* The loop must not add to the table. */
#define table_each(type, item, table)                                                              \
	for (__typeof__(type) *(item) = (table)->entries;                                          \
	     (item) && (void *)(item) < table_at(table, (table)->count); (item)++)

static inline uint32_t table_index(const struct table *table, const void *entry)
{
	return (uint32_t)((uint32_t)((const char *)entry - (const char *)table->entries) /
			  (uint32_t)table->entry_size);
}

static inline uint64_t hash_mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
	return hash ^ hash >> 32;
}

/* The same as table_add(), but it gives the entry's index plus 1, or 0. */
static inline uint32_t table_number(struct table *table, const void *key, bool *failed)
{
	const void *entry = table_add(table, key, failed);

	return entry ? table_index(table, entry) + 1 : 0;
}
