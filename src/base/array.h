/* Typed arrays that grow. A zeroed one is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(items) (sizeof(items) / sizeof((items)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
/* -1, 0 or 1, for comparison functions. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

#define ARRAY(type)                                                                                \
	struct {                                                                                   \
		__typeof__(type) *items;                                                           \
		size_t count, capacity;                                                            \
	}

/* Returns the new storage, or the old with the capacity unchanged when memory runs out. */
void *array_grow(void *items, size_t *capacity, size_t needed, size_t item_size);

/* Makes room for `extra` more items. False when memory runs out, as is array_push(). */
#define array_reserve(array, extra)                                                                \
	((array)->capacity - (array)->count >= (size_t)(extra) ||                                  \
	 ((array)->items = array_grow((array)->items, &(array)->capacity,                          \
				      (array)->count + (size_t)(extra), sizeof(*(array)->items)),  \
	  (array)->capacity - (array)->count >= (size_t)(extra)))

#define array_push(array, ...)                                                                     \
	(array_reserve(array, 1) &&                                                                \
	 ((array)->items[(array)->count] = (__VA_ARGS__), (array)->count++, true))

#define array_last(array) (&(array)->items[(array)->count - 1])

#define array_each(item, array)                                                                    \
	for (__typeof__ (&*(array)->items)(item) = (array)->items;                                 \
	     (item) && (item) < (array)->items + (array)->count; (item)++)

/* Removes each `item` that is not wanted. */
#define array_keep(item, array, is_wanted)                                                         \
	do {                                                                                       \
		size_t kept_ = 0;                                                                  \
		array_each(item, array)                                                            \
			if (is_wanted)                                                             \
				(array)->items[kept_++] = *(item);                                 \
		(array)->count = kept_;                                                            \
	} while (0)

#define array_drop_first(array, dropped)                                                           \
	((dropped) ? (void)memmove((array)->items, (array)->items + (dropped),                     \
				   ((array)->count -= (dropped)) * sizeof(*(array)->items))        \
		   : (void)0)

#define array_sort(array, compare)                                                                 \
	((array)->count ? qsort((array)->items, (array)->count, sizeof(*(array)->items), compare)  \
			: (void)0)

#define array_free(array)                                                                          \
	(free((array)->items), (array)->items = NULL, (array)->count = (array)->capacity = 0)

/* The first index in [first, end) for which `is_before` is false, if it is true only before that.
 */
#define binary_search(index, first, end, is_before)                                                \
	({                                                                                         \
		size_t low_ = (first), high_ = (end);                                              \
		while (low_ < high_) {                                                             \
			size_t index = low_ + (high_ - low_) / 2;                                  \
			if (is_before)                                                             \
				low_ = (index) + 1;                                                \
			else                                                                       \
				high_ = (index);                                                   \
		}                                                                                  \
		low_;                                                                              \
	})

/* How many items of a sorted array satisfy `is_before`, in which `item` points to one. */
#define array_search(item, array, is_before)                                                       \
	binary_search(index_, 0, (array)->count, ({                                                \
			      __typeof__ (&*(array)->items)(item) = &(array)->items[index_];       \
			      is_before;                                                           \
		      }))
