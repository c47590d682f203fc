/* A function's callers and callees: their calls from the counts, and their cost from the stacks. */
#include "analysis/report/function/focus.h"
#include "base/path.h"
#include "symbol/clones.h"

/* Where a stub of the PLT jumps most often. */
struct plt_exit {
	place_t stub, target;
	uint64_t count;
};

struct relating {
	struct focus *focus;
	const struct hot *hot;
	struct table stubs, callers, callees;
	bool failed; /* memory ran out */
};

/* Code in no function is told apart by its binary. */
static place_t start_of(const struct relating *relating, place_t place)
{
	const struct function *function = function_at_place(relating->hot->images, place);

	return place_of(place_image(place), function ? function->start : 0);
}

static place_t behind_stub(const struct relating *relating, place_t start)
{
	const struct plt_exit *exit = table_find(&relating->stubs, &start);

	return exit ? exit->target : start;
}

static void find_stubs(struct relating *relating)
{
	array_each(branch, &relating->hot->measurement->profile->counts.branches) {
		const struct function *from = function_at_place(relating->hot->images,
								branch->from),
				      *to;
		place_t stub = from ? place_of(place_image(branch->from), from->start) : 0;
		struct plt_exit *exit;

		if (!from || !path_ends_with(from->symbol, "@plt") ||
		    focus_holds(relating->focus, stub) ||
		    !(to = function_at_place(relating->hot->images, branch->to)) ||
		    to->start != place_offset(branch->to) || strcmp(to->symbol, ".plt") == 0)
			continue;
		relating->failed |= !(exit = table_intern(&relating->stubs, &stub));
		if (exit && branch->count > exit->count)
			*exit = (struct plt_exit){ stub, branch->to, branch->count };
	}
}

static void relate(struct relating *relating, struct table *table, struct related_function part)
{
	struct related_function *total = table_add(table, &part, &relating->failed);

	if (!total)
		return;
	total->calls += part.calls;
	total->inclusive += part.inclusive;
}

static bool is_behind_stub(const struct relating *relating, place_t start)
{
	table_each(const struct plt_exit, entry, &relating->stubs)
		if (entry->target == start)
			return true;
	return false;
}

/* Its resolver completes the first call through a stub, and seldom has a name. */
static bool is_in_loader(const struct relating *relating, place_t place)
{
	struct image *image = images_at(relating->hot->images, place_image(place));

	return image && strncmp(image_short_name(image), "ld-", strlen("ld-")) == 0;
}

/* A call, or a jump to the start of another function. What goes through a stub counts once. */
static bool is_call(const struct relating *relating, const struct branch_count *branch,
		    place_t caller)
{
	const struct function *from = function_at_place(relating->hot->images, branch->from);
	const struct function *to = function_at_place(relating->hot->images, branch->to);
	bool is_within =
		focus_holds(relating->focus, caller) && focus_holds(relating->focus, branch->to);

	if (to && is_within && to != from && to->clones & CLONE_PART)
		return false;
	if (branch_is_call((unsigned)branch->kind))
		return true;
	return to && to != from && to->start == place_offset(branch->to) &&
	       !(to->clones & CLONE_MOVED_BLOCKS) && branch->kind != BRANCH_RETURN &&
	       branch->kind != BRANCH_EXCEPTION_RETURN && !table_find(&relating->stubs, &caller) &&
	       !(is_in_loader(relating, branch->from) && is_behind_stub(relating, branch->to));
}

static void add_calls(struct relating *relating)
{
	array_each(branch, &relating->hot->measurement->profile->counts.branches) {
		place_t caller = start_of(relating, branch->from);
		place_t callee = behind_stub(relating, start_of(relating, branch->to));
		bool from = focus_holds(relating->focus, caller),
		     to = focus_holds(relating->focus, callee);
		double calls = count_value(branch->count);

		if (!(from || to) || !is_call(relating, branch, caller))
			continue;
		if (from)
			relate(relating, &relating->callees,
			       (struct related_function){ callee, .calls = calls });
		if (to)
			relate(relating, &relating->callers,
			       (struct related_function){ caller, .calls = calls });
		relating->focus->row.entries += to ? calls : 0;
	}
}

/* In recursion, the stack counts for the outermost caller and the innermost callee. */
static void add_stack(struct relating *relating, const struct stack_row *row)
{
	const struct measurement *measurement = relating->hot->measurement;
	struct caller_cursor cursor = callers_of(relating->hot->stacks, row);
	place_t place = row->leaf, inner = behind_stub(relating, start_of(relating, place));
	struct related_function caller = { .inclusive = (double)row->value }, callee = caller;
	struct focus *focus = relating->focus;
	bool holds = focus_holds(focus, start_of(relating, place)), after_member = holds;

	for (uint32_t node; (node = next_caller(&cursor));) {
		place_t start;

		place = place_of_call(relating->hot->images,
				      stacks_node(cursor.stacks, node)->return_place, place);
		start = start_of(relating, place);
		caller.place = after_member ? start : caller.place;
		after_member = focus_holds(focus, start);
		callee.place = after_member && !holds ? inner : callee.place;
		holds |= after_member;
		inner = start;
	}
	if (!holds)
		return;
	if (measured_is_of(&measurement->executions, row->event))
		focus->inclusive_executions += (double)row->value;
	else
		focus->inclusive_cost += (double)row->value;
	if (!measured_is_of(measurement->shown, row->event))
		return;
	focus->row.inclusive += (double)row->value;
	if (caller.place && !after_member)
		relate(relating, &relating->callers, caller);
	if (callee.place && !focus_holds(focus, callee.place))
		relate(relating, &relating->callees, callee);
}

static int largest_first(const void *left, const void *right, void *images)
{
	const struct related_function *a = left, *b = right;
	int order = a->inclusive != b->inclusive ? ORDER(b->inclusive, a->inclusive)
						 : ORDER(b->calls, a->calls);

	return order ? order : place_compare(images, a->place, b->place);
}

static void list(struct relating *relating, struct table *table,
		 struct related_functions *functions)
{
	const struct measured *executions = &relating->hot->measurement->executions;

	for (size_t i = 0; i < table->count; i++) {
		const struct related_function *own = table_at(table, i);

		/* After a tail call, two functions are neighbours on the stack with no call between
		 * them. */
		if (own->calls > 0 || !executions->all || executions->measure != MEASURE_EXACT)
			relating->failed |= !array_push(functions, *own);
	}
	if (functions->count)
		qsort_r(functions->items, functions->count, sizeof(*functions->items),
			largest_first, relating->hot->images);
	table_free(table);
}

bool focus_find_calls(struct focus *focus, const struct hot *hot)
{
	struct relating relating = { focus, hot, TABLE_OF(struct plt_exit, target),
				     TABLE_OF(struct related_function, calls),
				     .callees = TABLE_OF(struct related_function, calls) };

	find_stubs(&relating);
	add_calls(&relating);
	for (size_t i = 0; hot->stacks && i < hot->stacks->list.count; i++)
		add_stack(&relating, &hot->stacks->list.items[i]);
	list(&relating, &relating.callers, &focus->callers);
	list(&relating, &relating.callees, &focus->callees);
	table_free(&relating.stubs);
	return !relating.failed;
}
