/*
 * A sample of the rows gives each function's count with callees only roughly, although all the rows
 * knew it. So the kept rows are scaled, function by function, until they agree with that. Each
 * leaf's sum is restored after every round. Surveys call this raking.
 */
#include "analysis/stacks/rows_internal.h"

enum {
	ROUNDS = 6,
	FEWEST_ROWS = 8 /* with fewer, a function's rows would be bent for its sake alone */
};

/* Of one event. */
struct function_target {
	double inclusive;
	uint32_t latest; /* the last stack that held it */
	uint32_t end;	 /* of its rows, among the members */
};

struct targets_of_event {
	ARRAY(struct function_target) functions; /* by number */
	double total;
};

struct calibration {
	struct function_numbers *numbers;
	struct stack_rows *rows;
	uint32_t stack;
	ARRAY(uint32_t) held;
};

static void hold(struct calibration *own, struct targets_of_event *targets, uint32_t number)
{
	while (targets->functions.count <= number && !own->rows->failed)
		own->rows->failed = !array_push(&targets->functions, (struct function_target){ 0 });
	if (own->rows->failed)
		return;
	own->held.items[own->held.count] = number;
	own->held.count += targets->functions.items[number].latest != own->stack;
	targets->functions.items[number].latest = own->stack;
}

/* Adds the row's functions, each once, to those that are held. */
static void list_functions(struct calibration *own, struct targets_of_event *targets,
			   const struct stack_row *row)
{
	struct caller_cursor cursor = callers_of(own->rows, row);

	own->rows->failed |=
		!array_reserve(&own->held, 2 + (size_t)cursor.left + cursor.outer_left);
	own->stack++;
	hold(own, targets, function_of_leaf(own->numbers, row->leaf));
	for (uint32_t node; (node = next_caller(&cursor));)
		hold(own, targets, function_of_node(own->numbers, node));
	/* Number 0 stands for the callers that were not traced. */
	if (row->cut)
		hold(own, targets, 0);
}

static void find_targets(struct calibration *own, struct targets_of_event *events)
{
	const struct stack_row *last = array_last(&own->rows->list);

	array_each(row, &own->rows->list) {
		struct targets_of_event *targets = &events[row->event];
		uint32_t ahead = row[MIN(last - row, 8)].node;

		if (ahead)
			__builtin_prefetch(stacks_node(&own->rows->profile->stacks, ahead));
		own->held.count = 0;
		list_functions(own, targets, row);
		if (own->rows->failed || !targets->functions.items)
			return;
		array_each(number, &own->held)
			targets->functions.items[*number].inclusive += (double)row->value;
		targets->total += (double)row->value;
	}
}

/* Lists the rows by function. The caller frees them. */
static uint32_t *list_members(struct calibration *own, struct targets_of_event *targets,
			      const struct stack_row *rows, size_t count)
{
	uint32_t *members, passed = 0, row = 0;

	own->held.count = 0;
	for (size_t i = 0; i < count; i++) {
		list_functions(own, targets, &rows[i]);
		own->rows->failed |= !array_push(&own->held, UINT32_MAX);
	}
	if (own->rows->failed || !targets->functions.items ||
	    !(members = calloc(own->held.count + 1, sizeof(*members))))
		return NULL;
	array_each(number, &own->held)
		if (*number != UINT32_MAX)
			targets->functions.items[*number].end++;
	array_each(function, &targets->functions) {
		passed += function->end;
		function->end = passed - function->end;
	}
	array_each(number, &own->held) {
		if (*number == UINT32_MAX)
			row++;
		else
			members[targets->functions.items[*number].end++] = row;
	}
	return members;
}

static void scale_functions(const struct targets_of_event *targets, const uint32_t *members,
			    double *values)
{
	double total = targets->total;
	uint32_t first = 0;

	for (size_t i = 0; i < targets->functions.count;
	     first = targets->functions.items[i++].end) {
		const struct function_target *function = &targets->functions.items[i];
		double sum = 0, wanted = function->inclusive / targets->total, factor;

		if (function->end - first < FEWEST_ROWS || wanted > 0.9999)
			continue;
		for (uint32_t at = first; at < function->end; at++)
			sum += values[members[at]];
		if (sum <= 0)
			continue;
		factor = MIN(MAX(wanted / (1 - wanted) * (total - sum) / sum, 0.5), 2);
		for (uint32_t at = first; at < function->end; at++)
			values[members[at]] *= factor;
		total += sum * (factor - 1);
	}
}

/* In the last round, the rows get their new values, which add up exactly. */
static void restore_leaves(struct stack_row *rows, size_t count, double *values, bool is_last)
{
	for (size_t first = 0, end = 0; first < count; first = end) {
		double scaled = 0, passed = 0;
		uint64_t sum = 0, given = 0;

		for (; end < count && rows[end].leaf == rows[first].leaf; end++) {
			sum = row_sum(sum, rows[end].value);
			scaled += values[end];
		}
		for (size_t i = first; i < end && scaled > 0; i++) {
			passed += values[i] *= (double)sum / scaled;
			if (!is_last)
				continue;
			rows[i].value = (i + 1 < end ? MIN((uint64_t)MIN(passed + 0.5, 0x1p63), sum)
						     : sum) -
					given;
			given += rows[i].value;
		}
	}
}

static void calibrate(struct calibration *own, struct targets_of_event *targets,
		      struct stack_row *rows, size_t count)
{
	uint32_t *members = list_members(own, targets, rows, count);
	double *values = members ? calloc(count, sizeof(*values)) : NULL;

	own->rows->failed |= !values;
	for (size_t i = 0; values && i < count; i++)
		values[i] = (double)rows[i].value;
	for (unsigned round = 1; values && targets->total > 0 && round <= ROUNDS; round++) {
		scale_functions(targets, members, values);
		restore_leaves(rows, count, values, round == ROUNDS);
	}
	free(members);
	free(values);
}

void rows_reduce_calibrated(struct function_numbers *numbers, size_t budget)
{
	struct stack_rows *rows = numbers->rows;
	struct targets_of_event *events = calloc(rows->profile->events.count, sizeof(*events));
	struct calibration own = { numbers, .rows = rows };

	rows->failed |= !events;
	if (!events)
		return;
	find_targets(&own, events);
	rows_reduce(rows, budget);
	for (size_t first = 0, end = 0; first < rows->list.count && !rows->failed; first = end) {
		struct stack_row *list = rows->list.items;

		while (end < rows->list.count && list[end].event == list[first].event)
			end++;
		calibrate(&own, &events[list[first].event], list + first, end - first);
	}
	array_keep(row, &rows->list, row->value || row->samples);
	for (size_t i = 0; i < rows->profile->events.count; i++)
		array_free(&events[i].functions);
	free(events);
	array_free(&own.held);
}
