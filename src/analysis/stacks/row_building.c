#include "analysis/stacks/rows_internal.h"
#include "base/sort.h"

#include "profile/settings.h"

#include <inttypes.h>

enum {
	MOST_INSTRUCTIONS = 500000, /* beyond which rows are by line, if there is no budget */
	/* Of rows, for the sake of their outer callers. More are split if they are sampled anyway.
	 */
	FEW_SPLITS = 12500,
	MANY_SPLITS = 100000,
	USUAL_DEPTH = 32, /* where stacks are deeper, a viewer has room for fewer */
};

enum row_order {
	ORDER_BY_LEAF,
	ORDER_BY_STACK,
};

/* Shuffles the members of each key, so that sorting its words gives that order. */
static void shuffle_keys(struct stack_rows *rows, enum row_order order, bool undoes)
{
	/* In halves of words, the low one first: outer, event, the leaf's two, thread, node. */
	static const uint8_t sources[][6] = {
		[ORDER_BY_LEAF] = { 3, 1, 0, 2, 4, 5 }, [ORDER_BY_STACK] = { 0, 1, 4, 5, 2, 3 }
	};

	array_each(row, &rows->list) {
		uint32_t old[6], new[6];

		memcpy(old, row, sizeof(old));
		for (size_t i = 0; i < COUNT_OF(new); i++)
			new[undoes ? sources[order][i] : i] = old[undoes ? i : sources[order][i]];
		memcpy(row, new, sizeof(new));
	}
}

/* Also adds up those that are alike. */
static void sort_rows(struct stack_rows *rows, enum row_order order)
{
	struct stack_row *kept = rows->list.items;

	if (!rows->list.count)
		return;
	shuffle_keys(rows, order, false);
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
	shuffle_keys(rows, order, true);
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
	       instructions / 4 > (rows->budget ? rows->budget : MOST_INSTRUCTIONS / 4);
}

static size_t budget_for_depth(const struct stack_rows *rows)
{
	double total = 0, frames = 0;

	for (size_t i = 0; i < rows->list.count; i += 1 + rows->list.count / 10000) {
		struct caller_cursor cursor = callers_of(rows, &rows->list.items[i]);

		total++;
		frames += cursor.left + cursor.outer_left;
	}
	return (size_t)((double)rows->budget * MIN(USUAL_DEPTH * total / MAX(frames, 1), 1));
}

static bool is_over_budget(const struct stack_rows *rows)
{
	return rows->budget && rows->list.count > budget_for_depth(rows) && !rows->failed;
}

static void complete_stacks(struct stack_rows *rows, struct function_numbers *numbers)
{
	size_t room = rows->budget ? rows->budget : DEFAULT_MAX_STACKS;

	rows_borrow_callers(numbers, rows->list.count > room
					     ? MANY_SPLITS
					     : MIN(room - rows->list.count, FEW_SPLITS));
	if (is_over_budget(rows))
		sort_rows(rows, ORDER_BY_LEAF);
}

bool stack_rows_build(struct stack_rows *rows)
{
	bool *fractional = calloc(rows->profile->events.count + 1, sizeof(bool));
	struct function_numbers numbers;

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
	rows->failed |= !function_numbers_init(&numbers, rows);
	if (!rows->failed && rows_can_borrow(rows))
		complete_stacks(rows, &numbers);
	if (is_over_budget(rows))
		rows_reduce_calibrated(&numbers, budget_for_depth(rows));
	function_numbers_free(&numbers);
	sort_rows(rows, ORDER_BY_STACK);
	return !rows->failed;
}

void stack_rows_add_notes(const struct stack_rows *rows, struct notes *notes)
{
	const struct stack_tree *tree = &rows->profile->trace_stacks.tree;

	if (rows->sampled)
		notes_add(notes, NOTE_HINT, "stack-budget",
			  "there are too many stacks to keep: each line's own count is exact, but "
			  "how it divides among its callers is sampled; --max-stacks 0 keeps all");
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
