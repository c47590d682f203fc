/*
 * A window of trace seldom sees its outer callers, but the callchains that were sampled beside it
 * do. So a cut stack is shared among the callchains that hold its outermost function: those of its
 * thread, or if there are none, of its process. No times are needed.
 *
 * Windows are cut at a function only if its call outlasts them. A callchain therefore counts for
 * less, the more of the time under its call of that function the trace shows by itself.
 * If the trace shows more than all of it, the windows have happened to favour that call, as when
 * they keep step with a loop. Both then estimate its share, and are averaged by their precision.
 */
#include "analysis/stacks/rows_internal.h"
#include "base/sort.h"
#include "symbol/symbols.h"

#include <math.h>

/* Some weight is left to each callchain, in case the trace seems to show all of them. */
static const double least_unseen = 0.02;
/* Of the whole trace. Less is not worth a correction. */
static const double least_excess = 0.002;

/* A function at which stacks of one thread or process are cut. */
struct cut_function {
	uint64_t function; /* its number */
	int64_t owner;
	size_t visit;	   /* the latest stack that held it */
	double sampled;	   /* the weight of all its lenders */
	size_t first, end; /* of those */
};

/* One call of it, and its shares of its owner's callchains and trace. */
struct cut_call {
	uint64_t function;
	place_t return_place;
	double sampled, traced;
	double excess; /* the part of its trace that is taken for chance */
};

enum stack_role {
	ROLE_CALLCHAIN,
	ROLE_TRACE,
	ROLE_QUERY, /* it adds nothing */
};

struct lender {
	uint32_t outer, function;
	uint64_t call;
	double weight;
};

struct owner_totals {
	int64_t owner;
	double sampled, traced;
	double callchains;
};

/* A part of a cut row. Those of one function are shuffled, and laid along its lenders. */
struct borrower {
	uint32_t order, function;
	uint64_t row, value;
};

struct lending {
	struct stack_rows *rows;
	const struct stacks *stacks;
	bool by_thread, has_lent;
	uint32_t sampled_event, traced_event;
	double *largest_parts; /* by event */
	struct function_numbers *numbers;
	uint32_t *cuts; /* by row: its cut function plus 1, or 0 */
	struct table functions, calls, lenders, owners;
	size_t visit;
};

static bool is_callchain(const struct profile *profile, const struct stack_entry *entry)
{
	return entry->samples && !entry->cut &&
	       profile->events.items[entry->event]->source == SOURCE_SAMPLES;
}

static bool borrows(const struct stack_rows *rows, const struct stack_row *row)
{
	return row->cut && !row->samples && !row->outer &&
	       stacks_depth(&rows->profile->stacks, row->node) <
		       rows->profile->trace_stacks.tree.caller_limit;
}

bool rows_can_borrow(const struct stack_rows *rows)
{
	const struct table *entries = &rows->profile->stacks.entries;
	bool has_cut = false;

	array_each(row, &rows->list)
		has_cut |= borrows(rows, row);
	for (size_t i = 0; has_cut && i < entries->count; i++)
		if (is_callchain(rows->profile, table_at(entries, i)))
			return true;
	return false;
}

/* A counts file has no threads, so all that it holds has one owner. */
static int64_t owner_of(const struct lending *lending, uint32_t number)
{
	const struct thread_name *thread =
		number ? table_at(&lending->stacks->threads, number - 1) : NULL;

	return !thread ? INT64_MIN : lending->by_thread ? thread->tid : thread->pid;
}

static struct cut_function cut_of(const struct lending *lending, const struct stack_row *row)
{
	struct caller_cursor cursor = callers_of(lending->rows, row);
	uint32_t outermost = 0;

	for (uint32_t node; (node = next_caller(&cursor));)
		outermost = node;
	return (struct cut_function){ outermost ? function_of_node(lending->numbers, outermost)
						: function_of_leaf(lending->numbers, row->leaf),
				      .owner = owner_of(lending, row->thread) };
}

static void *intern(struct lending *lending, struct table *table, const void *key)
{
	return table_add(table, key, &lending->rows->failed);
}

/* Returns the call's excess. */
static double add_call(struct lending *lending, struct cut_function *cut, uint32_t outer,
		       double weight, enum stack_role role)
{
	struct cut_call key = {
		table_index(&lending->functions, cut),
		.return_place = outer ? stacks_node(lending->stacks, outer)->return_place : 0
	};
	struct cut_call *call = role == ROLE_CALLCHAIN ? intern(lending, &lending->calls, &key)
						       : table_find(&lending->calls, &key);
	struct lender *lender;

	if (!call)
		return 0;
	call->traced += role == ROLE_TRACE ? weight : 0;
	if (role == ROLE_CALLCHAIN &&
	    (lender = intern(lending, &lending->lenders,
			     &(struct lender){ outer, (uint32_t)key.function,
					       table_index(&lending->calls, call), 0 }))) {
		call->sampled += weight;
		lender->weight += weight;
	}
	return call->excess;
}

/* A function that recurs counts at its innermost call. Returns the largest excess of the calls. */
static double add_stack(struct lending *lending, const struct stack_row *row, enum stack_role role)
{
	struct cut_function key = { function_of_leaf(lending->numbers, row->leaf),
				    .owner = owner_of(lending, row->thread) };
	struct owner_totals *totals = intern(lending, &lending->owners, &key.owner);
	struct caller_cursor cursor = callers_of(lending->rows, row);
	double weight = (double)MAX(row->value, 1), excess = 0;

	if (!totals)
		return 0;
	totals->sampled += role == ROLE_CALLCHAIN ? weight : 0;
	totals->traced += role == ROLE_TRACE ? weight : 0;
	totals->callchains += (double)row->samples;
	for (lending->visit++;;) {
		struct cut_function *cut = table_find(&lending->functions, &key);
		uint32_t outer = next_caller(&cursor);

		if (cut && cut->visit != lending->visit && (outer || !row->cut)) {
			cut->visit = lending->visit;
			excess = fmax(excess, add_call(lending, cut, outer, weight, role));
		}
		if (!outer)
			return excess;
		key.function = function_of_node(lending->numbers, outer);
	}
}

static void find_lenders(struct lending *lending)
{
	struct stack_rows *rows = lending->rows;

	array_each(row, &rows->list) {
		struct cut_function cut =
			borrows(rows, row) ? cut_of(lending, row) : (struct cut_function){ 0 };

		const struct cut_function *known =
			cut.function > FUNCTION_NONE ? intern(lending, &lending->functions, &cut)
						     : NULL;

		lending->cuts[row - rows->list.items] =
			known ? table_index(&lending->functions, known) + 1 : 0;
	}
	for (size_t i = 0; i < lending->stacks->entries.count && lending->functions.count; i++) {
		const struct stack_entry *entry = table_at(&lending->stacks->entries, i);

		if (entry->event == lending->sampled_event && is_callchain(rows->profile, entry))
			add_stack(lending,
				  &(struct stack_row){ .leaf = entry->leaf,
						       .thread = entry->thread & INT32_MAX,
						       .node = entry->node,
						       .value = entry->value,
						       .samples = entry->samples },
				  ROLE_CALLCHAIN);
	}
	array_each(row, &rows->list)
		if (row->event == lending->traced_event && !row->samples && lending->lenders.count)
			add_stack(lending, row, ROLE_TRACE);
}

/* A difference beyond chance is real: callchains measure time, and trace may not. */
static double excess_of(const struct cut_call *call, const struct owner_totals *totals,
			double windows)
{
	double traced = call->traced / MAX(totals->traced, 1),
	       sampled = call->sampled / totals->sampled;
	double variance = traced * (1 - traced) * (1 / windows + 1 / totals->callchains);

	if (traced <= sampled || pow(traced - sampled, 2) > 4 * variance)
		return 0;
	return (1 - sampled / traced) * totals->callchains / (totals->callchains + windows);
}

static void take_back_excess(struct lending *lending)
{
	struct stack_rows *rows = lending->rows;
	double traced = 0, *factors;
	bool any = false;

	table_each(const struct owner_totals, entry, &lending->owners)
		traced += entry->traced;
	table_each(struct cut_call, call, &lending->calls) {
		const struct cut_function *cut = table_at(&lending->functions, call->function);
		const struct owner_totals *totals = table_find(&lending->owners, &cut->owner);

		call->excess = excess_of(call, totals,
					 MAX((double)rows->profile->evidence.windows *
						     totals->traced / MAX(traced, 1),
					     1));
		any |= call->excess * call->traced > least_excess * traced;
	}
	if (!any)
		return;
	factors = calloc(rows->list.count, sizeof(*factors));
	rows->failed |= !factors;
	for (size_t i = 0; factors && i < rows->list.count; i++)
		factors[i] = rows->list.items[i].samples
				     ? 0
				     : 1 - add_stack(lending, &rows->list.items[i], ROLE_QUERY);
	if (factors)
		rows_rescale(rows, factors);
	free(factors);
}

/* The table of lenders becomes a sorted list. */
static void weigh_lenders(struct lending *lending)
{
	struct lender *lenders = lending->lenders.entries;

	sort_records(lenders, lending->lenders.count, sizeof(*lenders) / 8, 1);
	for (size_t i = 0; i < lending->lenders.count; i++) {
		struct cut_function *cut = table_at(&lending->functions, lenders[i].function);
		const struct cut_call *call = table_at(&lending->calls, lenders[i].call);
		const struct owner_totals *totals = table_find(&lending->owners, &cut->owner);
		double seen =
			call->traced / MAX(totals->traced, 1) / (call->sampled / totals->sampled);

		lenders[i].weight *= MAX(1 - seen, least_unseen);
		cut->sampled += lenders[i].weight;
		cut->first = cut->end ? cut->first : i;
		cut->end = i + 1;
	}
}

static void lend(struct lending *lending, const struct borrower *first, const struct borrower *end)
{
	const struct cut_function *cut = table_at(&lending->functions, first->function);
	const struct lender *lenders = lending->lenders.entries;
	struct stack_rows *rows = lending->rows;
	double total = 0, passed = 0, lent = 0;
	size_t next = cut->first;

	for (const struct borrower *part = first; part < end; part++)
		total += (double)part->value;
	for (const struct borrower *part = first; part < end; passed += (double)part++->value) {
		double at =
			(passed + (double)part->value * fraction_of_hash(part->order, 0)) / total;
		struct stack_row row = rows->list.items[part->row];

		while (next + 1 < cut->end && lent + lenders[next].weight <= at * cut->sampled)
			lent += lenders[next++].weight;
		row.outer = lenders[next].outer;
		row.value = part->value;
		row.cut = stacks_depth(lending->stacks, row.node) +
				  stacks_depth(lending->stacks, row.outer) >
			  rows->profile->trace_stacks.tree.caller_limit;
		if (part->value == rows->list.items[part->row].value) {
			rows->list.items[part->row] = row;
			continue;
		}
		rows->list.items[part->row].value -= part->value;
		rows->failed |= !array_push(&rows->list, row);
	}
}

/* The rows in [first_row, end_row) have one event. */
static void share_rows(struct lending *lending, size_t first_row, size_t end_row)
{
	ARRAY(struct borrower) parts = { 0 };
	struct stack_rows *rows = lending->rows;

	for (size_t i = first_row; i < end_row && !rows->failed; i++) {
		const struct stack_row *row = &rows->list.items[i];
		const struct cut_function *cut =
			lending->cuts[i] ? table_at(&lending->functions, lending->cuts[i] - 1)
					 : NULL;
		uint64_t count =
			1 + (uint64_t)((double)row->value / lending->largest_parts[row->event]);
		double offset = fraction_of_hash(row->leaf, i);

		count = !cut || !cut->end ? 0
					  : MIN(cut->end - cut->first > 1 ? count : 1, row->value);
		for (uint64_t part = 0; part < count; part++)
			rows->failed |= !array_push(
				&parts, (struct borrower){ (uint32_t)(((double)part + offset) /
								      (double)count * 0x1p32),
							   lending->cuts[i] - 1, i,
							   equal_part(row->value, part, count) });
	}
	array_sort_by_key(&parts, row);
	for (size_t first = 0, end = 0; first < parts.count; first = end) {
		while (end < parts.count &&
		       parts.items[end].function == parts.items[first].function)
			end++;
		lend(lending, parts.items + first, parts.items + end);
	}
	array_free(&parts);
}

static void lend_within_owners(struct lending *lending)
{
	struct stack_rows *rows = lending->rows;

	rows->failed |= !(lending->cuts = calloc(rows->list.count + 1, sizeof(uint32_t)));
	if (!lending->cuts)
		return;

	lending->functions = TABLE_OF(struct cut_function, visit);
	lending->calls = TABLE_OF(struct cut_call, sampled);
	lending->lenders = TABLE_OF(struct lender, weight);
	lending->owners = TABLE_OF(struct owner_totals, sampled);
	find_lenders(lending);
	if (!rows->failed && lending->lenders.count) {
		weigh_lenders(lending);
		if (!lending->has_lent && rows->profile->evidence.windows)
			take_back_excess(lending);
		for (size_t first = 0, end = 0, count = rows->list.count; first < count;
		     first = end) {
			while (end < count &&
			       rows->list.items[end].event == rows->list.items[first].event)
				end++;
			share_rows(lending, first, end);
		}
		lending->has_lent = true;
	}
	array_keep(row, &rows->list, row->value || row->samples);
	free(lending->cuts);
	table_free(&lending->functions);
	table_free(&lending->calls);
	table_free(&lending->lenders);
	table_free(&lending->owners);
}

/*
 * Callchains are those of the event that has the most. Trace is compared with them in time, if any.
 */
static void choose_events(struct lending *lending, size_t more)
{
	struct stack_rows *rows = lending->rows;
	const struct events *events = &rows->profile->events;
	double *sums = lending->largest_parts, traced_events = 0;

	table_each(const struct stack_entry, entry, &lending->stacks->entries)
		sums[entry->event] +=
			is_callchain(rows->profile, entry) ? (double)entry->samples : 0;
	for (uint32_t i = 0; i < events->count; i++)
		lending->sampled_event =
			sums[i] > sums[lending->sampled_event] ? i : lending->sampled_event;
	rows->callchains = (uint64_t)sums[lending->sampled_event];
	memset(sums, 0, events->count * sizeof(*sums));
	array_each(row, &rows->list)
		sums[row->event] += borrows(rows, row) ? (double)row->value : 0;
	for (uint32_t i = 0; i < events->count; i++)
		if (sums[i] > 0 &&
		    (++traced_events < 2 || events->items[i]->unit != UNIT_INSTRUCTIONS))
			lending->traced_event = i;
	for (uint32_t i = 0; i < events->count; i++)
		sums[i] = more ? MAX(sums[i], 1) * traced_events / (double)more : 0x1p65;
}

static double cut_share(const struct lending *lending)
{
	double cut = 0, all = 0;

	array_each(row, &lending->rows->list) {
		double value = row->event == lending->traced_event && !row->samples
				       ? (double)row->value
				       : 0;

		all += value;
		cut += row->cut ? value : 0;
	}
	return cut / MAX(all, 1);
}

void rows_borrow_callers(struct function_numbers *numbers, size_t more)
{
	struct stack_rows *rows = numbers->rows;
	struct lending lending = { rows, &rows->profile->stacks,
				   .largest_parts =
					   calloc(rows->profile->events.count, sizeof(double)),
				   .numbers = numbers };

	rows->failed |= !lending.largest_parts;
	if (!rows->failed) {
		choose_events(&lending, more);
		rows->lent = cut_share(&lending);
		for (unsigned pass = lending.stacks->threads.count > 1 ? 0 : 1; pass < 2; pass++) {
			lending.by_thread = pass == 0;
			lend_within_owners(&lending);
		}
		rows->still_cut = cut_share(&lending);
		rows->lent -= rows->still_cut;
	}
	free(lending.largest_parts);
}
