/* A hash table from three integers to one, for the truth's counts. */
#ifndef RECORDER_TABLE_H
#define RECORDER_TABLE_H

#include <stddef.h>
#include <stdint.h>

struct table_entry {
	uint64_t key[3];
	uint64_t value; /* 0: the slot is free */
};

/* Mirrored in native.py. */
struct table {
	struct table_entry *entries;
	size_t capacity;
	size_t used;
};

/* The key's value, which the caller must leave nonzero. */
uint64_t *table_at(struct table *table, uint64_t a, uint64_t b, uint64_t c);
void table_clear(struct table *table);

#endif
