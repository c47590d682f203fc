/* Interned strings: equal text gives the same pointer and index until the set is freed. */
#pragma once

#include "base/table.h"

/* A zeroed one is empty. */
struct names {
	struct table table;
};

/* NULL when memory runs out. */
const char *names_intern(struct names *names, const char *text);
/* Indexes count from 0 in the order of arrival. False when memory runs out. */
bool names_index(struct names *names, const char *text, uint32_t *index);
bool names_contain(const struct names *names, const char *text);
/* The same without adding it. False if it is not there. */
bool names_find(const struct names *names, const char *text, uint32_t *index);
const char *names_at(const struct names *names, size_t index);
void names_free(struct names *names);

static inline size_t names_count(const struct names *names)
{
	return names->table.count;
}
