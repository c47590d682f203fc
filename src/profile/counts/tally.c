#include "profile/counts/tally.h"

#include "base/pages.h"
#include "base/parallel.h"

enum {
	RUNS_PER_MARK = 64,
	/* Beyond the first few, there are only as many tallies as fit in this many counters. */
	SHARED_COUNTERS = 8 << 20,
	FEWEST_TALLIES = 4,
	RUNS_WORTH_A_THREAD = 10000
};

bool tallies_init(struct tallies *tallies, struct graph *graph, size_t workers)
{
	*tallies = (struct tallies){
		graph, aligned_alloc(_Alignof(struct tally), workers * sizeof(struct tally)),
		.in_use = 1
	};
	for (; tallies->all && tallies->count < workers; tallies->count++)
		tallies->all[tallies->count] =
			(struct tally){ .lock = PTHREAD_MUTEX_INITIALIZER,
					.ranges = TABLE_OF(struct range_count, count),
					.branches = TABLE_OF(struct branch_count, count) };
	return tallies->all != NULL;
}

static void empty(struct tally *tally)
{
	pages_free(tally->by_run, tally->capacity * sizeof(*tally->by_run));
	free(tally->touched);
	tally->by_run = NULL;
	tally->touched = NULL;
	tally->capacity = 0;
	table_free(&tally->ranges);
	table_free(&tally->branches);
}

void tallies_free(struct tallies *tallies)
{
	for (size_t i = 0; i < tallies->count; i++)
		empty(&tallies->all[i]);
	free(tallies->all);
}

struct tally *tally_borrow(struct tally_user user)
{
	struct tallies *tallies = user.tallies;
	size_t in_use = tallies->in_use, *usual = user.usual;

	for (size_t tried = 0; tried < in_use; tried++, (*usual)++) {
		*usual %= in_use;
		if (pthread_mutex_trylock(&tallies->all[*usual].lock) == 0)
			return &tallies->all[*usual];
	}
	/* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): at least one is in use */
	*usual %= in_use;
	if (in_use < MIN(tallies->count,
			 MAX(SHARED_COUNTERS / tallies->graph->count, FEWEST_TALLIES)) &&
	    atomic_compare_exchange_strong(&tallies->in_use, &in_use, in_use + 1))
		*usual = in_use;
	pthread_mutex_lock(&tallies->all[*usual].lock);
	return &tallies->all[*usual];
}

void tally_return(struct tally *tally)
{
	pthread_mutex_unlock(&tally->lock);
}

/* Goes through the runs that have counts. Start with it zeroed. */
struct counted {
	size_t next_mark;
	uint64_t left; /* a bit for each run of the mark before that */
	uint32_t run;
};

static inline bool next_counted(const struct tally *tally, struct counted *at)
{
	for (; !at->left; at->next_mark++) {
		if (at->next_mark == tally->capacity / RUNS_PER_MARK)
			return false;
		for (size_t i = tally->touched[at->next_mark] ? RUNS_PER_MARK : 0; i-- > 0;)
			at->left = at->left << 1 |
				   (tally->by_run[at->next_mark * RUNS_PER_MARK + i] != 0);
	}
	at->run = (uint32_t)((at->next_mark - 1) * RUNS_PER_MARK) +
		  (uint32_t)__builtin_ctzll(at->left);
	at->left &= at->left - 1;
	return true;
}

static void add_counters(struct tally *to, const struct tally *from)
{
	for (size_t mark = 0; mark < from->capacity / RUNS_PER_MARK; mark++) {
		if (!from->touched[mark])
			continue;
		to->touched[mark] = 1;
		for (size_t run = mark * RUNS_PER_MARK; run < (mark + 1) * RUNS_PER_MARK; run++)
			to->by_run[run] += from->by_run[run];
	}
}

/* Gives it a counter for each run that the graph has room for. */
static bool fit(struct tally *tally, size_t capacity)
{
	struct tally old = { .by_run = tally->by_run,
			     .touched = tally->touched,
			     .capacity = tally->capacity };

	if (old.capacity >= capacity)
		return true;
	tally->by_run = pages_alloc(capacity * sizeof(*tally->by_run));
	tally->touched = calloc(capacity / RUNS_PER_MARK, 1);
	tally->capacity = capacity;
	tally->failed |= !tally->by_run || !tally->touched;
	if (tally->failed) {
		empty(tally);
	} else if (old.capacity * sizeof(*old.by_run) >= HUGE_PAGE_SIZE) {
		memcpy(tally->touched, old.touched, old.capacity / RUNS_PER_MARK);
		pages_move(tally->by_run, old.by_run, old.capacity * sizeof(*old.by_run));
		old.by_run = NULL;
	} else {
		add_counters(tally, &old);
	}
	empty(&old);
	return !tally->failed;
}

void tally_add_piece(struct tally *tally, const struct flow *flow, const struct piece *piece,
		     uint64_t weight)
{
	struct sequence steps = runs_of(flow, piece).steps;
	uint64_t *by_run;
	uint8_t *touched;

	if (!fit(tally, flow->graph->capacity))
		return;
	by_run = tally->by_run;
	touched = tally->touched;
#pragma GCC unroll 4
	for (const uint32_t *step = steps.begin; step < steps.end; step++) {
		uint32_t run = *step;

		by_run[run] += weight;
		touched[run / RUNS_PER_MARK] = 1;
	}
}

static void add_to_run(struct tally *tally, uint64_t run, uint64_t count)
{
	tally->by_run[run] += count;
	tally->touched[run / RUNS_PER_MARK] = 1;
}

void tally_add_time(struct tally *tally, const struct flow *flow, const struct piece *piece,
		    uint64_t weight)
{
	if (!fit(tally, flow->graph->capacity))
		return;
	for (size_t step = piece->first_step; step < piece->end_step; step++)
		add_to_run(tally, flow->steps.items[step],
			   count_times(flow->paces.items[step], weight));
}

void tally_add_range(struct tally *tally, const struct range_count *range)
{
	struct range_count *total = table_add(&tally->ranges, range, &tally->failed);

	tally->overflowed |= total && !count_add(&total->count, range->count);
}

void tally_add_branch(struct tally *tally, const struct branch_count *branch)
{
	struct branch_count *total = table_add(&tally->branches, branch, &tally->failed);

	tally->overflowed |= total && !(count_add(&total->count, branch->count) &&
					count_add(&total->mispredicted, branch->mispredicted));
}

static void merge(struct tally *to, struct tally *from)
{
	if (fit(to, from->capacity))
		add_counters(to, from);
	for (size_t i = 0; i < from->ranges.count; i++)
		tally_add_range(to, table_at(&from->ranges, i));
	for (size_t i = 0; i < from->branches.count; i++)
		tally_add_branch(to, table_at(&from->branches, i));
	to->failed |= from->failed;
	to->overflowed |= from->overflowed;
	empty(from);
}

static void count_sequences_as_runs(struct tally *tally, const struct graph *graph)
{
	for (struct counted at = { 0 }; next_counted(tally, &at);) {
		if (graph->links[at.run].form != FORM_SEQUENCE)
			continue;
		for (struct sequence runs = graph_sequence(graph, at.run); runs.begin < runs.end;
		     runs.begin++)
			add_to_run(tally, *runs.begin, tally->by_run[at.run]);
		tally->by_run[at.run] = 0;
	}
}

/* An edge's range is that of the run which it completes. Returns how many runs had counts. */
static size_t count_edges_in_rows(struct tally *tally, const struct graph *graph)
{
	size_t counted = 0;

	for (struct counted at = { 0 }; next_counted(tally, &at); counted++)
		if (graph->links[at.run].form == FORM_EDGE)
			add_to_run(tally, graph->places[at.run].start, tally->by_run[at.run]);
	return counted;
}

struct collection {
	const struct graph *graph;
	const struct tally *tally;
	struct counts *counts;
	bool fits[2];
};

static bool collect_ranges(const struct graph *graph, const struct tally *tally,
			   struct counts *counts)
{
	for (struct counted at = { 0 }; next_counted(tally, &at);) {
		if (graph->links[at.run].form != FORM_EDGE) {
			struct run run = graph_run(graph, at.run);

			counts->ranges.items[counts->ranges.count++] =
				range_count_of(&run, tally->by_run[at.run]);
		}
	}
	for (size_t i = 0; i < tally->ranges.count; i++)
		counts->ranges.items[counts->ranges.count++] =
			*(struct range_count *)table_at(&tally->ranges, i);
	return counts_sort_ranges(counts);
}

static bool collect_branches(const struct graph *graph, const struct tally *tally,
			     struct counts *counts)
{
	for (struct counted at = { 0 }; next_counted(tally, &at);) {
		const struct run_link *link = &graph->links[at.run];

		if (link->exit != BRANCH_NONE && link->next != ROW_INDIRECT) {
			struct run run = graph_run(graph, at.run);

			counts->branches.items[counts->branches.count++] =
				(struct branch_count){ run.end, run.target, run.exit,
						       tally->by_run[at.run], 0 };
		}
	}
	for (size_t i = 0; i < tally->branches.count; i++)
		counts->branches.items[counts->branches.count++] =
			*(struct branch_count *)table_at(&tally->branches, i);
	return counts_sort_branches(counts);
}

/* Each works on a copy, since the two lists' lengths share a cache line. */
static void collect_list(void *context, size_t index)
{
	struct collection *collection = context;
	struct counts own = { 0 };

	if (index == 0) {
		own.branches = collection->counts->branches;
		collection->fits[0] = collect_branches(collection->graph, collection->tally, &own);
		collection->counts->branches = own.branches;
	} else {
		own.ranges = collection->counts->ranges;
		collection->fits[1] = collect_ranges(collection->graph, collection->tally, &own);
		collection->counts->ranges = own.ranges;
	}
}

/* The sum of them all, run by run. It leaves the thread inside the graph. */
static struct tally *enter_sum(struct tallies *tallies)
{
	for (size_t i = 1; i < tallies->in_use; i++)
		merge(tallies->all, &tallies->all[i]);
	graph_enter(tallies->graph);
	count_sequences_as_runs(tallies->all, tallies->graph);
	return tallies->all;
}

bool tallies_list(struct tallies *tallies,
		  void (*take)(void *context, uint32_t run, uint64_t count), void *context)
{
	struct tally *sum = enter_sum(tallies);

	for (struct counted at = { 0 }; next_counted(sum, &at);)
		take(context, at.run, sum->by_run[at.run]);
	graph_leave(tallies->graph);
	empty(sum);
	return !sum->failed;
}

void tallies_collect(struct tallies *tallies, struct counts *counts, size_t threads)
{
	struct tally *sum = enter_sum(tallies);
	struct collection collection = { tallies->graph, sum, counts, { true, true } };
	size_t runs = count_edges_in_rows(sum, tallies->graph);

	counts->failed |= sum->failed ||
			  !array_reserve(&counts->ranges, runs + sum->ranges.count) ||
			  !array_reserve(&counts->branches, runs + sum->branches.count);
	if (!counts->failed)
		parallel_for(runs < RUNS_WORTH_A_THREAD ? 1 : threads, 2, collect_list,
			     &collection);
	graph_leave(tallies->graph);
	counts->overflowed |= sum->overflowed || !collection.fits[0] || !collection.fits[1];
	empty(sum);
}
