/* Sorts millions of records in place by integer keys, several times as fast as qsort(). */
#pragma once

#include "base/array.h"

enum {
	SORT_MAX_WORDS = 6
};

/* A record is `words` 64-bit words. It is ordered by the first `key_words` of them, in turn. */
void sort_records(void *records, size_t count, size_t words, size_t key_words);

/* For an array whose key is every member before `first_value`. */
#define array_sort_by_key(array, first_value)                                                      \
	sort_records((array)->items, (array)->count, sizeof(*(array)->items) / 8,                  \
		     offsetof(__typeof__(*(array)->items), first_value) / 8)

/* Sorts so, and leaves one item for each key: `add` is run for each further `item` of a `total`. */
#define array_add_up_by_key(array, first_value, total, item, add)                                  \
	do {                                                                                       \
		__typeof__ (&*(array)->items)(total) = (array)->items;                             \
		array_sort_by_key(array, first_value);                                             \
		array_each(item, array)                                                            \
			if ((item) > (total) &&                                                    \
			    !memcmp(item, total, offsetof(__typeof__(*(item)), first_value)))      \
				(add);                                                             \
			else if ((item) > (total))                                                 \
				*++(total) = *(item);                                              \
		(array)->count = (array)->count ? (size_t)((total) - (array)->items) + 1 : 0;      \
	} while (0)
