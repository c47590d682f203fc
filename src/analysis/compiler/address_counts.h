/* Ranges that overlap, as the number of times that each stretch of code ran. */
#pragma once

#include "analysis/compiler/binary_counts.h"

/* It holds up to the next step's address. The last step's count is 0. */
struct address_counts_step {
	uint64_t address;
	uint64_t count;
};

/* A zeroed one is empty. Addresses are ELF virtual addresses. */
struct address_counts {
	struct address_counts_step *items;
	size_t count, capacity;
};

/* A range of offsets that includes its end. False when memory runs out. */
bool address_counts_add(struct address_counts *coverage, struct image *image, uint64_t start,
			uint64_t end, uint64_t count);
bool address_counts_add_counts(struct address_counts *coverage, struct image *image,
			       const struct binary_counts *counts);
/* Turns what was added into steps, with whole counts. False if a count overflows. */
bool address_counts_sum(struct address_counts *coverage);
/* The index of the first step beyond an address. */
size_t address_counts_after(const struct address_counts *coverage, uint64_t address);

static inline uint64_t saturated_sum(uint64_t a, uint64_t b)
{
	return a > INT64_MAX || b > INT64_MAX - a ? INT64_MAX : a + b;
}

static inline uint64_t saturated_product(uint64_t a, uint64_t b)
{
	uint64_t product;

	return __builtin_mul_overflow(a, b, &product) || product > INT64_MAX ? INT64_MAX : product;
}
