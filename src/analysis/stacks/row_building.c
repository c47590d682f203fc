#include "analysis/stacks/rows_internal.h"
#include "base/sort.h"

#include <inttypes.h>

enum {
	MOST_INSTRUCTIONS = 500000, /* beyond which rows are by line, whatever the budget */
	MOST_SPLITS = 12500,	    /* of rows, for the sake of their outer callers */
};

enum row_order {
	ORDER_BY_LEAF,
	ORDER_BY_STACK,
};

static void swap_leaves_and_stacks(struct stack_rows *rows)
{
	array_each(row, &rows->list) {
		uint64_t words[3];

		memcpy(words, row, sizeof(words));
		memcpy(row, (uint64_t[]){ words[0], words[2], words[1] }, sizeof(words));
	}
}

/* Also adds up those that are alike. */
static void sort_rows(struct stack_rows *rows, enum row_order order)
{
	struct stack_row *kept = rows->list.items;

	if (!rows->list.count)
		return;
	if (order == ORDER_BY_STACK)
		swap_leaves_and_stacks(rows);
	array_sort_by_key(&rows->list, value);
	for (const struct stack_row *row = kept + 1; row <= array_last(&rows->list); row++) {
		if (memcmp(row, kept, offsetof(struct stack_row, value)) != 0) {
			*++kept = *row;
			continue;
		}
		kept->value = row_sum(kept->value, row->value);
		kept->samples = row_sum(kept->samples, row->samples);
	}
	rows->list.count = (size_t)(kept + 1 - rows->list.items);
	if (order == ORDER_BY_STACK)
		swap_leaves_and_stacks(rows);
}

/* What rounding takes from a row goes to the next, so that no function's sum drifts. */
static void round_values(struct stack_rows *rows, const bool *fractional)
{
	uint32_t event = UINT32_MAX;
	uint64_t carried = 0;
	size_t kept = 0;

	array_each(row, &rows->list) {
		if (row->event != event)
			carried = COUNT_ONE / 2;
		if (fractional[event = row->event]) {
			carried += row->value % COUNT_ONE;
			row->value = row->value / COUNT_ONE + carried / COUNT_ONE;
			carried %= COUNT_ONE;
		}
		if (row->value || row->samples)
			rows->list.items[kept++] = *row;
	}
	rows->list.count = kept;
}

static bool has_too_many_instructions(const struct stack_rows *rows)
{
	const struct table *entries = &rows->profile->stacks.entries;
	uint64_t instructions = 0;

	table_each(const struct stack_entry, entry, entries)
		instructions += rows->events[entry->event].present ? entry->instructions : 0;
	return rows->profile->trace_stacks.runs.count ||
	       instructions / 4 > MAX(MOST_INSTRUCTIONS / 4, rows->budget);
}

static bool is_over_budget(const struct stack_rows *rows)
{
	return rows->budget && rows->list.count > rows->budget && !rows->failed;
}

bool stack_rows_build(struct stack_rows *rows)
{
	bool *fractional = calloc(rows->profile->events.count + 1, sizeof(bool)), borrows;
	size_t budget = rows->budget ? rows->budget : SIZE_MAX, splits;

	if (!fractional)
		return false;
	for (rows->by_line |= has_too_many_instructions(rows);; rows->by_line = true) {
		rows_gather(rows, fractional);
		sort_rows(rows, ORDER_BY_LEAF);
		if (rows->by_line || !is_over_budget(rows))
			break;
	}
	round_values(rows, fractional);
	free(fractional);
	borrows = rows_can_borrow(rows);
	splits = borrows ? MIN(budget / 8, MOST_SPLITS) : 0;
	if (is_over_budget(rows))
		rows_reduce(rows, budget - splits);
	else
		splits = MIN(budget - rows->list.count, MOST_SPLITS);
	if (borrows && !rows->failed)
		rows_borrow_callers(rows, splits);
	sort_rows(rows, ORDER_BY_STACK);
	return !rows->failed;
}

void stack_rows_add_notes(const struct stack_rows *rows, struct notes *notes)
{
	const struct stack_tree *tree = &rows->profile->trace_stacks.tree;

	if (rows->sampled)
		notes_add(notes, NOTE_HINT, "stack-budget",
			  "there are too many stacks to keep: each line's own count is exact, but "
			  "how "
			  "it divides among its callers is sampled; --max-stacks 0 keeps all");
	if (rows->callchains)
		notes_add(notes, NOTE_HINT, "estimated-callers",
			  "%u%% of the trace took its outer callers from %" PRIu64
			  " sampled callchains, and %u%% stays under " CUT_FRAME_NAME,
			  (unsigned)(100 * MAX(rows->lent, 0) + 0.5), rows->callchains,
			  (unsigned)(100 * rows->still_cut + 0.5));
	if (tree->unfitting_callchains)
		notes_add(notes, NOTE_HINT, "partial-stacks",
			  "%" PRIu64 " of %" PRIu64
			  " windows do not fit their callchains; for whole "
			  "stacks, compile with -fno-omit-frame-pointer",
			  tree->unfitting_callchains, tree->callchains);
}
