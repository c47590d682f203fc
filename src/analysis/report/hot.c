#include "analysis/report/hot.h"

#include "analysis/report/loops.h"

bool hot_init(struct hot *hot, const struct measurement *measurement)
{
	struct images *images = measurement->profile->images;

	*hot = (struct hot){ .measurement = measurement, .images = images };
	return coverage_build(&hot->all, &measurement->profile->counts,
			      measurement->measure == MEASURE_SAMPLES, images) &&
	       coverage_build(&hot->cycles, &measurement->counts[COUNTS_OF_CYCLES], false,
			      images) &&
	       coverage_build(&hot->timed, &measurement->counts[COUNTS_OF_TIMED], false, images);
}

void hot_free(struct hot *hot)
{
	array_free(&hot->all.spans);
	array_free(&hot->cycles.spans);
	array_free(&hot->timed.spans);
}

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

static bool find_code(const struct hot *hot, enum view_by by, struct hot_rows *rows)
{
	struct code_map map = { 0 };
	bool found = code_map_build(&map, &hot->all, hot->images,
				    (struct code_division){ by, false, hot->measurement->threads });
	double *counts = found ? code_map_sum(&map, &hot->all) : NULL;
	double *cycles = found ? code_map_sum(&map, &hot->cycles) : NULL;
	double *timed = found ? code_map_sum(&map, &hot->timed) : NULL;

	found = counts && cycles && timed && array_reserve(&rows->list, map.rows.count);
	for (size_t i = 0; found && i < map.rows.count; i++)
		rows->list.items[rows->list.count++] =
			(struct hot_row){ map.rows.items[i].place, counts[i], cycles[i],
					  .timed = timed[i] };
	found = found && (by != VIEW_FUNCTION || count_entries(hot, &map, rows));
	free(counts);
	free(cycles);
	free(timed);
	code_map_free(&map);
	return found;
}

static bool add_loop(const struct hot *hot, const struct loops *loops, const struct loop *loop,
		     struct hot_rows *rows)
{
	struct hot_row row = { loop->header, .entries = count_value(loop->entries),
			       .iterations = count_value(loop->iterations), .depth = loop->depth };
	const struct coverage *coverages[] = { &hot->all, &hot->cycles, &hot->timed };
	double *sums[] = { &row.count, &row.cycles, &row.timed };

	for (size_t i = loop->first; i < loop->end; i++) {
		const struct counted_span *span = &hot->all.spans.items[loops->members[i]];

		for (size_t j = 0; j < COUNT_OF(sums); j++) {
			size_t at =
				j ? coverage_search(coverages[j], span->start) : loops->members[i];

			*sums[j] += coverage_sum(coverages[j], &at, span->start, span->end);
		}
	}
	return array_push(&rows->list, row);
}

static bool find_loops(const struct hot *hot, struct hot_rows *rows)
{
	struct loops loops = { 0 };
	struct hot_rows binaries = { 0 };
	bool found =
		loops_find(&loops, &hot->all, &hot->measurement->profile->counts, hot->images) &&
		find_code(hot, VIEW_BINARY, &binaries);

	array_each(loop, &loops.list)
		if (found && place_is_selected(hot->images, loop->header))
			found = add_loop(hot, &loops, loop, rows);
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
	const struct counted_span *span = coverage_span(&hot->all, place);

	if (!span)
		return 0;
	if (place + coverage_step(hot->images, place) < span->end)
		return span->count;
	return span->count - (hot->measurement->measure == MEASURE_EXACT ? MIN(taken, span->count)
									 : span->ending);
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
		    !array_push(&rows->list,
				(struct hot_row){ branch->from, count_value(taken + passed),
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

	array_each(span, &hot->all.spans) {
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

	return a->count != b->count		? ORDER(b->count, a->count)
	       : a->image_rank != b->image_rank ? ORDER(a->image_rank, b->image_rank)
						: ORDER(a->place, b->place);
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
					 : find_code(hot, by, rows);

	if (!found || !sort_rows(hot, rows))
		return false;
	for (size_t i = 0; by != VIEW_LOOP && i < rows->list.count; i++)
		rows->total += rows->list.items[i].count;
	return true;
}
