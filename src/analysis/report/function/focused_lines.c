/* A function's source lines, with those that never ran. */
#include "analysis/report/function/focus.h"

enum {
	LONGEST_FUNCTION = 1 << 24 /* in bytes; a symbol may claim any size */
};

static struct focused_line line_at(struct images *images, place_t place)
{
	const struct source_frame *frames;
	size_t count =
		image_frames(images_at(images, place_image(place)), place_offset(place), &frames);

	if (!count || !frames[count - 1].line || !*frames[count - 1].file)
		return (struct focused_line){ .file = "" };
	return (struct focused_line){ frames[count - 1].file, .line = frames[count - 1].line };
}

static int by_line(const void *left, const void *right)
{
	const struct focused_line *a = left, *b = right;
	int order = strcmp(a->file, b->file);

	return order ? order : ORDER(a->line, b->line);
}

static bool add_instructions(struct focus *focus, const struct hot *hot, place_t start)
{
	const struct measurement *measurement = hot->measurement;
	const struct function *function = function_at_place(hot->images, start);
	uint64_t step = coverage_step(hot->images, start);

	for (place_t at = start;
	     at - start < MIN(function->end - function->start, LONGEST_FUNCTION); at += step) {
		const struct counted_span *span =
			coverage_span(&measurement->executions.coverage, at);
		struct focused_line line = line_at(hot->images, at), *last;

		if ((!focus->lines.count || by_line(&line, array_last(&focus->lines))) &&
		    !array_push(&focus->lines, line))
			return false;
		last = array_last(&focus->lines);
		last->row.executions += measured_between(&measurement->executions, at, at + step);
		last->row.cost += measured_between(&measurement->cost, at, at + step);
		last->runs = MAX(last->runs, span ? count_value(span->count) : 0);
	}
	return true;
}

static void add_up_lines(struct focus *focus, const struct measurement *measurement)
{
	struct focused_line *kept = NULL;

	array_sort(&focus->lines, by_line);
	array_each(line, &focus->lines) {
		if (!kept || by_line(kept, line)) {
			*(kept = kept ? kept + 1 : line) = *line;
		} else {
			kept->row.executions += line->row.executions;
			kept->row.cost += line->row.cost;
			kept->runs = MAX(kept->runs, line->runs);
		}
		kept->row.count = measurement->shown == &measurement->cost ? kept->row.cost
									   : kept->row.executions;
	}
	focus->lines.count = kept ? (size_t)(kept + 1 - focus->lines.items) : 0;
}

static int by_line_and_place(const void *left, const void *right, void *images)
{
	place_t a = ((const struct hot_row *)left)->place,
		b = ((const struct hot_row *)right)->place;
	struct focused_line lines[] = { line_at(images, a), line_at(images, b) };
	int order = by_line(&lines[0], &lines[1]);

	return order ? order : ORDER(a, b);
}

static bool add_branches(struct focus *focus, const struct hot *hot)
{
	struct hot_rows all = { 0 };
	bool found = !hot->measurement->executions.all || hot_find(hot, VIEW_BRANCH, &all);

	array_each(row, &all.list) {
		const struct function *function = function_at_place(hot->images, row->place);

		if (function &&
		    focus_holds(focus, place_of(place_image(row->place), function->start)))
			found = found && array_push(&focus->branches, *row);
	}
	array_free(&all.list);
	if (focus->branches.count)
		qsort_r(focus->branches.items, focus->branches.count, sizeof(struct hot_row),
			by_line_and_place, hot->images);
	array_each(branch, &focus->branches) {
		struct focused_line key = line_at(hot->images, branch->place);
		size_t at = array_search(line, &focus->lines, by_line(line, &key) < 0);

		if (at < focus->lines.count && !by_line(&focus->lines.items[at], &key) &&
		    !focus->lines.items[at].branch_count++)
			focus->lines.items[at].first_branch =
				(size_t)(branch - focus->branches.items);
	}
	return found;
}

bool focus_find_lines(struct focus *focus, const struct hot *hot)
{
	for (size_t i = 0; i < focus->members.count; i++)
		if (!add_instructions(focus, hot, *(const place_t *)table_at(&focus->members, i)))
			return false;
	add_up_lines(focus, hot->measurement);
	return add_branches(focus, hot);
}
