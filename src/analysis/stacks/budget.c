/*
 * A row that holds at least a certain share of its event stays as it is. The lighter rows of each
 * leaf are laid end to end, and picked at even steps of at most that share. A pick stands for its
 * step, so every row keeps its value on average.
 */
#include "analysis/stacks/rows_internal.h"

#include <math.h>

enum {
	SEARCH_STEPS = 10
};

struct reduction {
	struct stack_row *rows;
	size_t count;
	float *shares; /* of their events; negative for the last row of a leaf */
};

static bool ends_leaf(const struct reduction *reduction, size_t index)
{
	const struct stack_row *row = &reduction->rows[index];

	return index + 1 == reduction->count || row[1].leaf != row->leaf ||
	       row[1].event != row->event;
}

/* Samples with no period weigh the same. */
static double weight_of(const struct stack_row *row)
{
	return (double)MAX(row->value, 1);
}

static void find_shares(struct reduction *reduction)
{
	const struct stack_row *rows = reduction->rows;

	for (size_t first = 0, end = 0; first < reduction->count; first = end) {
		double total = 0;

		for (; end < reduction->count && rows[end].event == rows[first].event; end++)
			total += weight_of(&rows[end]);
		for (size_t i = first; i < end; i++)
			reduction->shares[i] = (float)(weight_of(&rows[i]) /
						       (ends_leaf(reduction, i) ? -total : total));
	}
}

static size_t picks_for(float light, size_t light_rows, float least)
{
	return MIN((size_t)ceilf(light / least), light_rows);
}

static size_t rows_kept(const struct reduction *reduction, float least)
{
	size_t kept = 0, light_rows = 0;
	float light = 0;

	for (size_t i = 0; i < reduction->count; i++) {
		float share = fabsf(reduction->shares[i]);
		bool is_light = share < least;

		kept += !is_light;
		light_rows += is_light;
		light += share * (float)is_light;
		if (reduction->shares[i] < 0) {
			kept += picks_for(light, light_rows, least);
			light = 0;
			light_rows = 0;
		}
	}
	return kept;
}

/* If the leaves alone use up the budget, the hot ones still need several stacks each. */
static float least_share(const struct reduction *reduction, size_t budget)
{
	size_t leaves = rows_kept(reduction, 2);
	float high = 2, low = 0.001F / (float)budget;

	budget = leaves > budget ? leaves + budget / 4 : budget;
	for (unsigned i = 0; i < SEARCH_STEPS; i++) {
		float middle = sqrtf(low * high);

		*(rows_kept(reduction, middle) > budget ? &low : &high) = middle;
	}
	return high;
}

/* Moves what is kept of the leaf's rows to `kept`, and returns the end of those. */
static struct stack_row *reduce_leaf(const struct reduction *reduction, size_t first, size_t end,
				     float least, struct stack_row *kept)
{
	struct stack_row sum = reduction->rows[first];
	size_t light_rows = 0, picks, picked = 0;
	double weight = 0, passed = 0, offset = fraction_of_hash(sum.leaf, sum.event);
	float light = 0;

	sum.value = sum.samples = 0;
	for (size_t i = first; i < end; i++) {
		if (fabsf(reduction->shares[i]) >= least)
			continue;
		light += fabsf(reduction->shares[i]);
		light_rows++;
		weight += weight_of(&reduction->rows[i]);
		sum.value = row_sum(sum.value, reduction->rows[i].value);
		sum.samples = row_sum(sum.samples, reduction->rows[i].samples);
	}
	picks = picks_for(light, light_rows, least);
	for (size_t i = first, left = light_rows; i < end; i++) {
		struct stack_row row = reduction->rows[i];

		if (fabsf(reduction->shares[i]) < least && picks < light_rows) {
			passed += weight_of(&row);
			row.value = row.samples = 0;
			for (left--;
			     picked < picks &&
			     (!left || ((double)picked + offset) * weight < passed * (double)picks);
			     picked++) {
				row.value += equal_part(sum.value, picked, picks);
				row.samples += equal_part(sum.samples, picked, picks);
			}
		}
		if (row.value || row.samples)
			*kept++ = row;
	}
	return kept;
}

void rows_reduce(struct stack_rows *rows, size_t budget)
{
	struct reduction reduction = { rows->list.items, rows->list.count,
				       calloc(rows->list.count + 1, sizeof(float)) };
	struct stack_row *kept = rows->list.items;
	float least;

	rows->failed |= !reduction.shares;
	if (!reduction.shares)
		return;
	find_shares(&reduction);
	least = least_share(&reduction, MAX(budget, 1));
	for (size_t first = 0, i = 0; i < reduction.count; i++) {
		if (reduction.shares[i] >= 0)
			continue;
		kept = reduce_leaf(&reduction, first, i + 1, least, kept);
		first = i + 1;
	}
	rows->sampled |= kept < rows->list.items + rows->list.count;
	rows->list.count = (size_t)(kept - rows->list.items);
	free(reduction.shares);
}

struct leaf_sum {
	place_t leaf;
	uint32_t event, thread;
	uint64_t left; /* of its value */
	double weight; /* of the rows that are still to get theirs */
	size_t rows;
};

static struct leaf_sum *sum_of(struct stack_rows *rows, struct table *sums,
			       const struct stack_row *row)
{
	struct leaf_sum *sum =
		table_add(sums, &(struct leaf_sum){ row->leaf, row->event, .thread = row->thread },
			  &rows->failed);

	return sum;
}

void rows_rescale(struct stack_rows *rows, const double *factors)
{
	struct table sums = TABLE_OF(struct leaf_sum, left);
	struct leaf_sum *sum;

	array_each(row, &rows->list) {
		if (factors[row - rows->list.items] <= 0 || !(sum = sum_of(rows, &sums, row)))
			continue;
		sum->left = row_sum(sum->left, row->value);
		sum->weight += (double)row->value * factors[row - rows->list.items];
		sum->rows++;
	}
	array_each(row, &rows->list) {
		double weight = (double)row->value * factors[row - rows->list.items], value;

		if (factors[row - rows->list.items] <= 0 || !(sum = sum_of(rows, &sums, row)))
			continue;
		value = (double)sum->left * weight / MAX(sum->weight, 1e-9) +
			fraction_of_hash(row->leaf, row->node);
		row->value = --sum->rows ? MIN((uint64_t)MIN(value, 0x1p63), sum->left) : sum->left;
		sum->left -= row->value;
		sum->weight -= weight;
	}
	table_free(&sums);
}
