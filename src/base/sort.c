/* A radix sort from the top, on whichever bits differ among the records at hand. */
#include "base/sort.h"

#include "base/array.h"

#include <stdint.h>
#include <string.h>

enum {
	DIGIT_BITS = 10,
	FEW_RECORDS = 24
};

typedef uint64_t __attribute__((may_alias)) word_t;

/* Each size of record gets its own copy, in which moving one is a few instructions. */
#define SPECIALISED static inline __attribute__((always_inline))

/* In two parts, since a key such as a place has a gap below its top bits. */
struct digit {
	size_t word;
	unsigned high_shift, low_shift;
	size_t high_mask, low_mask, mask;
};

SPECIALISED bool precedes(const word_t *a, const word_t *b, size_t key_words)
{
	size_t i = 0;

	while (i + 1 < key_words && a[i] == b[i])
		i++;
	return a[i] < b[i];
}

SPECIALISED void insertion_sort(word_t *records, size_t count, size_t words, size_t key_words)
{
	for (size_t i = 1; i < count; i++) {
		word_t *at = records + i * words, held[SORT_MAX_WORDS];

		if (!precedes(at, at - words, key_words))
			continue;
		memcpy(held, at, words * sizeof(*at));
		for (; at > records && precedes(held, at - words, key_words); at -= words)
			memcpy(at, at - words, words * sizeof(*at));
		memcpy(at, held, words * sizeof(*at));
	}
}

/* The highest bits that differ. False if the records are in order already. */
SPECIALISED bool choose_digit(const word_t *records, size_t count, size_t words, size_t key_words,
			      struct digit *digit)
{
	unsigned bits = MIN(DIGIT_BITS, 62 - (unsigned)__builtin_clzll(count)), top, low_bits;
	uint64_t differing = 0;
	size_t sorted = 1;

	while (sorted < count &&
	       !precedes(records + sorted * words, records + (sorted - 1) * words, key_words))
		sorted++;
	if (sorted == count)
		return false;
	for (digit->word = 0;; digit->word++) {
		for (size_t i = 1; i < count; i++)
			differing |= records[i * words + digit->word] ^ records[digit->word];
		if (differing)
			break;
	}
	top = 64 - (unsigned)__builtin_clzll(differing);
	bits = MIN(bits, top);
	digit->high_shift = top - bits;
	digit->mask = ((size_t)1 << bits) - 1;
	low_bits = (unsigned)__builtin_ctzll(differing >> digit->high_shift);
	differing &= (UINT64_C(1) << digit->high_shift) - 1;
	top = 64 - (unsigned)__builtin_clzll(differing | 1);
	digit->low_shift = top - MIN(top, low_bits);
	digit->low_mask = ((size_t)1 << low_bits) - 1;
	digit->high_mask = digit->mask & ~digit->low_mask;
	return true;
}

SPECIALISED size_t digit_of(const word_t *record, struct digit digit)
{
	return (record[digit.word] >> digit.high_shift & digit.high_mask) |
	       (record[digit.word] >> digit.low_shift & digit.low_mask);
}

/*
 * Each sweep sends every record that it meets to its bucket, without looking at the one that it
 * gets in exchange. So no move waits for the last, as it would in following a cycle.
 */
SPECIALISED void distribute(word_t *records, size_t count, size_t words, struct digit digit,
			    size_t *ends)
{
	size_t next[1 << DIGIT_BITS], placed = 0;

	memset(ends, 0, (digit.mask + 1) * sizeof(*ends));
	for (size_t i = 0; i < count; i++)
		ends[digit_of(records + i * words, digit)]++;
	for (size_t bucket = 0; bucket <= digit.mask; bucket++) {
		next[bucket] = bucket ? ends[bucket - 1] : 0;
		ends[bucket] += next[bucket];
	}
	while (placed < count) {
		for (size_t bucket = 0; bucket <= digit.mask; bucket++) {
			placed += ends[bucket] - next[bucket];
			for (size_t i = next[bucket]; i < ends[bucket]; i++) {
				word_t *from = records + i * words, held[SORT_MAX_WORDS];
				word_t *to = records + next[digit_of(from, digit)]++ * words;

				memcpy(held, to, words * sizeof(*to));
				memmove(to, from, words * sizeof(*to));
				memcpy(from, held, words * sizeof(*to));
			}
		}
	}
}

/* Returns how many buckets are left to sort. */
SPECIALISED size_t split(word_t *records, size_t count, size_t words, size_t key_words,
			 size_t *ends)
{
	struct digit digit;

	if (count <= FEW_RECORDS) {
		insertion_sort(records, count, words, key_words);
		return 0;
	}
	if (!choose_digit(records, count, words, key_words, &digit))
		return 0;
	distribute(records, count, words, digit, ends);
	return digit.mask + 1;
}

static __attribute__((noinline)) size_t split_any(word_t *records, size_t count, size_t words,
						  size_t key_words, size_t *ends)
{
	if (words == 4)
		return split(records, count, 4, key_words, ends);
	if (words == 5)
		return split(records, count, 5, key_words, ends);
	return split(records, count, words, key_words, ends);
}

/* Going on with the largest bucket keeps the recursion shallow. */
// NOLINTNEXTLINE(misc-no-recursion)
void sort_records(void *records, size_t count, size_t words, size_t key_words)
{
	size_t ends[1 << DIGIT_BITS], buckets;

	while ((buckets = split_any(records, count, words, key_words, ends))) {
		word_t *all = records;
		size_t half = count / 2;

		count = 0;
		for (size_t bucket = 0, start = 0; bucket < buckets; start = ends[bucket++]) {
			size_t size = ends[bucket] - start;

			if (size > half) {
				records = all + start * words;
				count = size;
			} else if (size > 1) {
				sort_records(all + start * words, size, words, key_words);
			}
		}
	}
}
