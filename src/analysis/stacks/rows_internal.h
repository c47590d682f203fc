/* The steps from a profile's stacks to its rows. They note a lack of memory in the rows. */
#pragma once

#include "analysis/stacks/stack_rows.h"

/* leaves.c */

/*
 * Lists the wanted entries by instruction or by line, and what was sampled of the trace. The values
 * of the events that get `fractional` set are in units of COUNT_ONE.
 */
void rows_gather(struct stack_rows *rows, bool *fractional);

/* budget.c. The rows are in the order of their events and leaves. */

/* Keeps a fair sample of about `budget` rows, and at least one of each leaf. No leaf's sum changes.
 */
void rows_reduce(struct stack_rows *rows, size_t budget);

/* Multiplies each row whose factor is not 0, but keeps the sum of those of one leaf and thread. */
void rows_rescale(struct stack_rows *rows, const double *factors);

/* lending.c */

/* Whether rows lack callers that callchains might have. */
bool rows_can_borrow(const struct stack_rows *rows);
/* Shares the cut rows among callchains. That splits them, into at most `more` further rows. */
void rows_borrow_callers(struct stack_rows *rows, size_t more);

/* From 0 to 1, as good as random. */
static inline double fraction_of_hash(uint64_t a, uint64_t b)
{
	return (double)(hash_mix(hash_mix(hash_mix(1, a), b), 0) >> 11) * 0x1p-53;
}

/* Part `index` of `count` equal ones, which add up exactly. */
static inline uint64_t equal_part(uint64_t total, uint64_t index, uint64_t count)
{
	return total / count +
	       (total % count * (index + 1) / count - total % count * index / count);
}

static inline uint64_t row_sum(uint64_t a, uint64_t b)
{
	return a + MIN(b, UINT64_MAX - a);
}
