/* The steps from a profile's stacks to its rows. They note a lack of memory in the rows. */
#pragma once

#include "analysis/stacks/stack_rows.h"

/* leaves.c */

/*
 * Lists the wanted entries by instruction or by line, and what was sampled of the trace. The values
 * of the events that get `fractional` set are in units of COUNT_ONE.
 */
void rows_gather(struct stack_rows *rows, bool *fractional);

/* function_numbers.c */

enum {
	FUNCTION_NONE = 1 /* the number of all code that is in no function */
};

/* Small numbers for the functions that rows and their callers lie in. */
struct function_numbers {
	struct stack_rows *rows;
	struct table places, functions;
	uint32_t *of_nodes; /* 0 until it is looked up */
	place_t latest_place;
	uint32_t latest_number;
};

bool function_numbers_init(struct function_numbers *numbers, struct stack_rows *rows);
void function_numbers_free(struct function_numbers *numbers);
uint32_t function_of_leaf(struct function_numbers *numbers, place_t leaf);
uint32_t function_of_new_node(struct function_numbers *numbers, uint32_t node);

static inline uint32_t function_of_node(struct function_numbers *numbers, uint32_t node)
{
	return numbers->of_nodes[node] ? numbers->of_nodes[node]
				       : function_of_new_node(numbers, node);
}

/* budget.c. The rows are in the order of their events and leaves. */

/*
 * Keeps a fair sample of about `budget` rows, and at least one of each leaf. No leaf's sum changes.
 */
void rows_reduce(struct stack_rows *rows, size_t budget);
/* Multiplies each row whose factor is not 0, but keeps the sum of those of one leaf and thread. */
void rows_rescale(struct stack_rows *rows, const double *factors);

/* calibration.c */

/* As rows_reduce(), but functions also keep their counts with callees, as nearly as they can. */
void rows_reduce_calibrated(struct function_numbers *numbers, size_t budget);

/* lending.c */

/* Whether rows lack callers that callchains might have. */
bool rows_can_borrow(const struct stack_rows *rows);
/* Shares the cut rows among callchains. That splits them, into at most `more` further rows. */
void rows_borrow_callers(struct function_numbers *numbers, size_t more);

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
