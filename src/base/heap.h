/*
 * A binary heap in an ARRAY, with the least item first. `is_less` compares two pointers to items.
 */
#pragma once

#include "base/array.h"

/* Puts an item at `place`, or as far below as it belongs. */
#define heap_sift_down(heap, place, item, is_less)                                                 \
	({                                                                                         \
		__typeof__(*(heap)->items) *items_ = (heap)->items, moved_ = (item);               \
		size_t at_ = (place), count_ = (heap)->count;                                      \
		for (size_t child_; (child_ = 2 * at_ + 1) < count_; at_ = child_) {               \
			child_ += child_ + 1 < count_ &&                                           \
				  is_less(&items_[child_ + 1], &items_[child_]);                   \
			if (!is_less(&items_[child_], &moved_))                                    \
				break;                                                             \
			items_[at_] = items_[child_];                                              \
		}                                                                                  \
		items_[at_] = moved_;                                                              \
	})

/* Room for it has been reserved. */
#define heap_push(heap, item, is_less)                                                             \
	({                                                                                         \
		__typeof__(*(heap)->items) *items_ = (heap)->items, added_ = (item);               \
		size_t at_ = (heap)->count++;                                                      \
		for (; at_ && is_less(&added_, &items_[(at_ - 1) / 2]); at_ = (at_ - 1) / 2)       \
			items_[at_] = items_[(at_ - 1) / 2];                                       \
		items_[at_] = added_;                                                              \
	})

#define heap_pop(heap, is_less)                                                                    \
	({                                                                                         \
		__typeof__(*(heap)->items) least_ = (heap)->items[0];                              \
		heap_sift_down(heap, 0, (heap)->items[--(heap)->count], is_less);                  \
		least_;                                                                            \
	})
