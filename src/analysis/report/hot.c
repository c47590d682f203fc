#include "analysis/report/hot.h"

#include "analysis/report/loops.h"

enum {
	LOCATED_BYTES = 256 /* of each of a loop's spans, in which a line is looked for */
};

/* Calls, and jumps from outside the function, which are tail calls. */
static bool count_entries(const struct hot *hot, const struct code_map *map, struct hot_rows *rows)
{
	struct table starts = SET_OF(place_t);
	bool made = true;

	/* One for each row, so that they have the same indexes. Two may start at one place. */
	for (size_t i = 0; made && i < map->rows.count; i++) {
		const struct code_row *row = &map->rows.items[i];

		made = table_intern(&starts, row->function && !table_find(&starts, &row->place)
						     ? &row->place
						     : &(place_t){ ~(place_t)i });
	}
	array_each(branch, &hot->measurement->profile->counts.branches) {
		const place_t *start = made && branch->kind != BRANCH_RETURN
					       ? table_find(&starts, &branch->to)
					       : NULL;
		size_t row = start ? table_index(&starts, start) : 0;
		const struct function *function = start ? map->rows.items[row].function : NULL;

		if (function && (branch_is_call((unsigned)branch->kind) ||
				 branch->from - branch->to >= function->end - function->start))
			rows->list.items[row].entries += count_value(branch->count);
	}
	table_free(&starts);
	return made;
}

static void show(const struct hot *hot, struct hot_row *row)
{
	row->count =
		hot->measurement->shown == &hot->measurement->cost ? row->cost : row->executions;
}

static bool find_code(const struct hot *hot, enum view_by by, struct hot_rows *rows)
{
	const struct measurement *measurement = hot->measurement;
	struct coverage with_calls = { 0 };
	struct code_map map = { 0 };
	bool found =
		(!hot->stacks || inclusive_code(hot, &with_calls)) &&
		code_map_build(&map, hot->stacks ? &with_calls : &measurement->code, hot->images,
			       (struct code_division){ by, false, measurement->threads });
	double *executions = found ? measured_by_row(&measurement->executions, &map) : NULL;
	double *costs = found ? measured_by_row(&measurement->cost, &map) : NULL;

	found = executions && costs && array_reserve(&rows->list, map.rows.count);
	for (size_t i = 0; found && i < map.rows.count; i++) {
		rows->list.items[rows->list.count++] =
			(struct hot_row){ map.rows.items[i].place, .executions = executions[i],
					  .cost = costs[i] };
		show(hot, array_last(&rows->list));
	}
	found = found && (by != VIEW_FUNCTION || count_entries(hot, &map, rows)) &&
		(!hot->stacks || inclusive_add(hot, &map, rows));
	free(executions);
	free(costs);
	array_free(&with_calls.spans);
	code_map_free(&map);
	return found;
}

static bool find_threads(const struct hot *hot, struct hot_rows *rows)
{
	const struct measurement *measurement = hot->measurement;
	const struct table *parts = &measurement->profile->breakdown.threads;
	struct table threads = SET_OF(int64_t);
	bool found = true;

	for (size_t i = 0; found && i < parts->count; i++) {
		const struct thread_part *part = table_at(parts, i);
		bool is_cost = measurement->cost.all && part->source == measurement->cost.source;
		const void *known;
		struct hot_row *row;

		if (!is_cost && part->source != QUANTITY_EXECUTIONS)
			continue;
		known = table_intern(&threads, (int32_t[]){ part->thread.pid, part->thread.tid });
		found = known && (threads.count == rows->list.count ||
				  array_push(&rows->list, (struct hot_row){ 0 }));
		if (!found)
			break;
		row = &rows->list.items[table_index(&threads, known)];
		row->thread = part->thread;
		*(is_cost ? &row->cost : &row->executions) += part->value;
		show(hot, row);
	}
	table_free(&threads);
	return found;
}

/* Its line in the function itself, and not in what is inlined there. */
static bool has_own_line(struct images *images, place_t place)
{
	struct image *image = images_at(images, place_image(place));
	const struct source_frame *frames;
	size_t count = image ? image_frames(image, place_offset(place), &frames) : 0;

	return count && frames[count - 1].line;
}

/* The header, or if that has no line, the nearest instruction of the loop that has one. */
static void locate_loop(const struct hot *hot, const struct counted_span *span, struct hot_row *row)
{
	uint64_t step = coverage_step(hot->images, span->start);

	for (place_t at = span->start; at < MIN(span->end, span->start + LOCATED_BYTES); at += step)
		if ((!row->located || at - row->place < row->located - row->place) &&
		    has_own_line(hot->images, at))
			row->located = at;
}

static bool add_loop(const struct hot *hot, const struct loops *loops, const struct loop *loop,
		     struct hot_rows *rows)
{
	const struct measurement *measurement = hot->measurement;
	struct hot_row row = { loop->header, .entries = count_value(loop->entries),
			       .iterations = count_value(loop->iterations), .depth = loop->depth };

	row.located = has_own_line(hot->images, row.place) ? row.place : 0;
	for (size_t i = loop->first; i < loop->end; i++) {
		const struct counted_span *span =
			&measurement->executions.coverage.spans.items[loops->members[i]];

		row.executions +=
			measured_between(&measurement->executions, span->start, span->end);
		row.cost += measured_between(&measurement->cost, span->start, span->end);
		if (row.located != row.place)
			locate_loop(hot, span, &row);
	}
	show(hot, &row);
	return array_push(&rows->list, row);
}

static bool find_loops(const struct hot *hot, struct hot_rows *rows)
{
	struct loops loops = { 0 };
	struct hot_rows binaries = { 0 };
	bool found = loops_find(&loops, &hot->measurement->executions.coverage,
				&hot->measurement->profile->counts, hot->images) &&
		     find_code(hot, VIEW_BINARY, &binaries);

	array_each(loop, &loops.list)
		if (found && place_is_selected(hot->images, loop->header))
			found = add_loop(hot, &loops, loop, rows);
	rows->unsearched_depth = loops.unsearched_depth;
	/* Loops nest, and some code is in none. */
	array_each(binary, &binaries.list)
		rows->total += binary->count;
	array_free(&binaries.list);
	loops_free(&loops);
	return found;
}

/*
 * A range that ends at a branch without taking it was cut there. In full trace the branch did run,
 * but the ranges of SPE all end before the outcome is known.
 */
static uint64_t times_passed(const struct hot *hot, place_t place, uint64_t taken)
{
	const struct counted_span *span =
		coverage_span(&hot->measurement->executions.coverage, place);

	if (!span)
		return 0;
	if (place + coverage_step(hot->images, place) < span->end)
		return span->count;
	return span->count -
	       (!hot->measurement->profile->counted_event ? MIN(taken, span->count) : span->ending);
}

/* The branches from one place are neighbours. Returns the index after them. */
static size_t sum_targets(const struct counts *counts, size_t first, uint64_t *sum)
{
	size_t end = first;

	for (*sum = 0; end < counts->branches.count &&
		       counts->branches.items[end].from == counts->branches.items[first].from;
	     end++)
		*sum += counts->branches.items[end].count;
	return end;
}

static bool find_taken(const struct hot *hot, enum view_by by, struct hot_rows *rows)
{
	const struct counts *counts = &hot->measurement->profile->counts;

	for (size_t first = 0, end; first < counts->branches.count; first = end) {
		const struct branch_count *branch = &counts->branches.items[first];
		bool is_call = branch_is_call((unsigned)branch->kind);
		uint64_t taken, passed = 0;

		end = sum_targets(counts, first, &taken);
		if (!branch->from || is_call != (by == VIEW_CALL) ||
		    !place_is_selected(hot->images, branch->from))
			continue;
		if (!is_call)
			passed = times_passed(hot, branch->from, taken);
		if ((is_call || branch->kind == BRANCH_CONDITIONAL ||
		     (branch->kind == BRANCH_UNKNOWN && passed)) &&
		    !array_push(&rows->list, (struct hot_row){ branch->from,
							       .count = count_value(taken + passed),
							       .taken = count_value(taken),
							       .first_target = first,
							       .target_count = end - first }))
			return false;
	}
	return true;
}

/* The counts know nothing of a branch that was never taken, but the code does. */
static bool find_never_taken(const struct hot *hot, struct hot_rows *rows)
{
	size_t taken = 0, taken_count = rows->list.count;

	array_each(span, &hot->measurement->executions.coverage.spans) {
		struct image *image = images_at(hot->images, place_image(span->start));
		const struct isa *isa = image && image_selected(image) ? image_isa(image) : NULL;

		for (place_t at = span->start; isa && isa->branch_kind && at < span->end;
		     at += isa->size) {
			uint32_t instruction = instruction_at(hot->images, at);
			uint64_t passed;

			if (!instruction)
				break;
			if (isa->branch_kind(instruction) != BRANCH_CONDITIONAL)
				continue;
			while (taken < taken_count && rows->list.items[taken].place < at)
				taken++;
			if ((taken == taken_count || rows->list.items[taken].place != at) &&
			    (passed = times_passed(hot, at, 0)) &&
			    !array_push(&rows->list,
					(struct hot_row){ at, .count = count_value(passed) }))
				return false;
		}
	}
	return true;
}

static int hottest_first(const void *left, const void *right)
{
	const struct hot_row *a = left, *b = right;
	int order = ORDER(b->inclusive, a->inclusive);

	order = order ? order : ORDER(b->count, a->count);
	order = order ? order : ORDER(b->executions, a->executions);
	order = order ? order : ORDER(a->image_rank, b->image_rank);
	order = order ? order : ORDER(a->thread.tid, b->thread.tid);
	return order ? order : ORDER(a->place, b->place);
}

static int by_image(const void *left, const void *right)
{
	return image_compare(*(struct image *const *)left, *(struct image *const *)right);
}

static bool sort_rows(const struct hot *hot, struct hot_rows *rows)
{
	uint32_t count = images_count(hot->images), *ranks = calloc(count + 1, sizeof(*ranks));
	ARRAY(struct image *) used = { 0 };
	bool sorted = ranks != NULL;

	array_each(row, &rows->list) {
		uint32_t id = place_image(row->place);

		if (sorted && id && !ranks[id]++)
			sorted = array_push(&used, images_at(hot->images, id));
	}
	array_sort(&used, by_image);
	for (size_t i = 0; sorted && i < used.count; i++)
		ranks[image_id(used.items[i])] = (uint32_t)i + 1;
	for (size_t i = 0; sorted && i < rows->list.count; i++)
		rows->list.items[i].image_rank = ranks[place_image(rows->list.items[i].place)];
	array_sort(&rows->list, hottest_first);
	array_free(&used);
	free(ranks);
	return sorted;
}

bool hot_find(const struct hot *hot, enum view_by by, struct hot_rows *rows)
{
	bool found = by == VIEW_LOOP	 ? find_loops(hot, rows)
		     : by == VIEW_CALL	 ? find_taken(hot, by, rows)
		     : by == VIEW_BRANCH ? find_taken(hot, by, rows) && find_never_taken(hot, rows)
		     : by == VIEW_THREAD ? find_threads(hot, rows)
					 : find_code(hot, by, rows);

	if (!found || !sort_rows(hot, rows))
		return false;
	for (size_t i = 0; by != VIEW_LOOP && i < rows->list.count; i++)
		rows->total += rows->list.items[i].count;
	return true;
}
