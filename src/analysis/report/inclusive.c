/* Counts with callees: a stack counts once for each row that any of its frames lies in. */
#include "analysis/report/hot.h"

static void add_place(struct table *places, place_t place, bool *added)
{
	*added = *added && table_intern(places, &place);
}

bool inclusive_code(const struct hot *hot, struct coverage *code)
{
	struct table places = SET_OF(place_t);
	struct coverage framed = { 0 };
	struct counts counts = { 0 };
	bool made = true;

	for (size_t i = 0; i < hot->stacks->list.count; i++) {
		const struct stack_row *row = &hot->stacks->list.items[i];
		struct caller_cursor cursor = callers_of(hot->stacks, row);
		place_t place = row->leaf;

		add_place(&places, place, &made);
		for (uint32_t node; (!i || !rows_share_callers(hot->stacks, row, row - 1)) &&
				    (node = next_caller(&cursor));) {
			place = place_of_call(
				hot->images, stacks_node(cursor.stacks, node)->return_place, place);
			add_place(&places, place, &made);
		}
	}
	for (size_t i = 0; made && i < places.count; i++) {
		place_t place = *(const place_t *)table_at(&places, i);

		if (place || !hot->measurement->one_binary)
			made = array_push(&counts.ranges,
					  (struct range_count){ place, place, .count = 1 });
	}
	made = made && counts_sort_ranges(&counts) &&
	       coverage_build(&framed, &counts, true, hot->images) &&
	       coverage_unite(code, &hot->measurement->code, &framed);
	table_free(&places);
	counts_free(&counts);
	array_free(&framed.spans);
	return made;
}

struct inclusion {
	const struct code_map *map;
	struct hot_rows *rows;
	size_t *latest; /* by row: the last group of stacks whose callers lie in it */
	size_t group;
};

/* The stacks in [first, end) have the same callers. */
static double add_group(const struct hot *hot, struct inclusion *inclusion,
			const struct stack_row *first, const struct stack_row *end)
{
	struct caller_cursor cursor = callers_of(hot->stacks, first);
	struct hot_row *rows = inclusion->rows->list.items;
	double all = 0, counted = 0;
	place_t place = first->leaf;
	bool by_callers = false;

	inclusion->group++;
	for (const struct stack_row *stack = first; stack < end; stack++)
		all += (double)stack->value;
	for (uint32_t node; (node = next_caller(&cursor));) {
		uint32_t row;

		place = place_of_call(hot->images, stacks_node(cursor.stacks, node)->return_place,
				      place);
		row = code_map_row(inclusion->map, place);
		if (row == UINT32_MAX || inclusion->latest[row] == inclusion->group)
			continue;
		inclusion->latest[row] = inclusion->group;
		rows[row].inclusive += all;
		by_callers = true;
	}
	for (const struct stack_row *stack = first; stack < end; stack++) {
		uint32_t row = code_map_row(inclusion->map, stack->leaf);

		if (row != UINT32_MAX && inclusion->latest[row] != inclusion->group)
			rows[row].inclusive += (double)stack->value;
		counted += by_callers || row != UINT32_MAX ? (double)stack->value : 0;
	}
	return counted;
}

bool inclusive_add(const struct hot *hot, const struct code_map *map, struct hot_rows *rows)
{
	struct inclusion inclusion = { map, rows, calloc(map->rows.count + 1, sizeof(size_t)), 0 };
	const struct stack_row *stacks = hot->stacks->list.items;
	struct hot_row cut = { .kind = ROW_OF_CUT_STACKS };

	if (!inclusion.latest)
		return false;
	for (size_t first = 0, end = 0; first < hot->stacks->list.count; first = end) {
		double counted;

		while (end < hot->stacks->list.count && stacks[end].event == stacks[first].event &&
		       rows_share_callers(hot->stacks, &stacks[first], &stacks[end]))
			end++;
		if (!measured_is_of(hot->measurement->shown, stacks[first].event))
			continue;
		counted = add_group(hot, &inclusion, stacks + first, stacks + end);
		rows->inclusive_total += counted;
		cut.inclusive += stacks[first].cut ? counted : 0;
	}
	free(inclusion.latest);
	return cut.inclusive <= 0 || array_push(&rows->list, cut);
}
