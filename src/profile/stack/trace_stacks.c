#include "profile/stack/trace_stacks.h"

#include "base/pages.h"

enum {
	/* Half as many still give every share to a tenth of a point. */
	MOST_SAMPLES = 1 << 19,
	FIRST_THRESHOLD = 1 << 28,
	RECENT_BITS = 15
};

/* Short windows repeat each other. This finds a visit's entry without a look at the graph. */
struct recent_visit {
	uint32_t run, node, thread_and_cut;
	uint32_t entry;
};

struct sampled_run {
	place_t start, end;
	uint32_t instructions;
	bool uniform;
	struct stack_sample lowest;  /* the execution with the lowest priority */
	uint64_t totals[QUANTITIES]; /* in units of COUNT_ONE */
	double weights[QUANTITIES];  /* of its samples */
};

/* In T32 code, instructions cannot be told by address, so the first gets all. */
static struct stack_entry entry_of(const struct pricing *pricing, enum quantity quantity,
				   struct stack_entry entry, bool uniform)
{
	entry.event = pricing->events[quantity]->index & STACK_EVENT_MASK;
	entry.fractional = quantity == QUANTITY_TIME || pricing->is_weighted;
	if (!uniform) {
		entry.value *= entry.instructions;
		entry.instructions = 1;
	}
	return entry;
}

static uint32_t call(struct stack_tree *tree, uint32_t parent, place_t return_place)
{
	return stacks_call(((struct trace_stacks *)tree)->stacks, parent, return_place,
			   tree->caller_limit);
}

static void add_with_memory(struct trace_stacks *own, const struct visit_source *source,
			    const struct visit *visits, size_t count)
{
	uint32_t thread = stacks_thread(own->stacks, &source->thread);
	uint64_t weight = source->pricing.is_weighted ? source->pricing.weight : 1;

	for (const struct visit *visit = visits; visit < visits + count; visit++) {
		struct recent_visit key = { visit->run, visit->node, 2 * thread + visit->cut, 0 };
		struct recent_visit *recent =
			&own->recent[(key.run * 0x9e3779b1U +
				      (key.node + (thread << 20)) * 0x85ebca6bU) >>
				     (32 - RECENT_BITS)];
		struct stack_entry entry;
		struct run run;

		if (!((recent->run ^ key.run) | (recent->node ^ key.node) |
		      (recent->thread_and_cut ^ key.thread_and_cut))) {
			((struct stack_entry *)own->stacks->entries.entries)[recent->entry].value +=
				visit->count * weight;
			continue;
		}
		run = graph_run(source->graph, visit->run);
		entry = (struct stack_entry){ run.start,	run.instructions,
					      visit->node,	.cut = visit->cut,
					      .thread = thread, .value = visit->count * weight };
		entry = entry_of(&source->pricing, QUANTITY_EXECUTIONS, entry,
				 run_is_uniform(&run));
		key.entry = stacks_add(own->stacks, &entry);
		if (run_is_uniform(&run) && !own->stacks->failed)
			*recent = key;
	}
}

static void add_exactly(struct trace_stacks *own, const struct visit_source *source,
			const struct visit *visits, size_t count)
{
	const struct pricing *pricing = &source->pricing;
	uint32_t thread = stacks_thread(own->stacks, &source->thread);
	struct stack_entry entries[TABLE_PREFETCH_COUNT];
	size_t waiting = 0;

	for (const struct visit *visit = visits; visit < visits + count; visit++) {
		struct run run = visit_run(source, visit);
		struct stack_entry entry = { run.start, run.instructions, visit->node,
					     .cut = visit->cut, .thread = thread };

		entry.value = visit->count * (pricing->is_weighted ? pricing->weight : 1);
		entries[waiting++] =
			entry_of(pricing, QUANTITY_EXECUTIONS, entry, run_is_uniform(&run));
		entry.value = count_times(visit->time, pricing->weight);
		if (pricing->events[QUANTITY_TIME])
			entries[waiting++] =
				entry_of(pricing, QUANTITY_TIME, entry, run_is_uniform(&run));
		if (waiting + QUANTITIES > COUNT_OF(entries) || visit + 1 == visits + count) {
			stacks_add_many(own->stacks, entries, waiting);
			waiting = 0;
		}
	}
}

/* The graph's numbers depend on the workers' timing, and these do not. NULL without memory. */
static struct sampled_run *run_of(struct trace_stacks *own, const struct graph *graph,
				  uint32_t number)
{
	struct sampled_run *known;
	struct run run;

	while (own->run_indexes.count <= number && !own->tree.failed)
		own->tree.failed = !array_push(&own->run_indexes, 0);
	if (own->tree.failed)
		return NULL;
	if (own->run_indexes.items[number])
		return table_at(&own->runs, own->run_indexes.items[number] - 1);
	run = graph_run(graph, number);
	known = table_intern(&own->runs,
			     &(struct sampled_run){ .start = run.start, .end = run.end });
	own->tree.failed = !known;
	if (!known)
		return NULL;
	if (!known->instructions) {
		known->instructions = run.instructions;
		known->uniform = run_is_uniform(&run);
		known->lowest = (struct stack_sample){ table_index(&own->runs, known),
						       .priority = UINT32_MAX };
	}
	own->run_indexes.items[number] = known->lowest.run + 1;
	return known;
}

/* A worker may not have heard of the latest threshold, or of what the others have seen. */
static bool wants(struct stack_tree *tree, const struct visit_source *source,
		  const struct visit *visit)
{
	struct trace_stacks *own = (struct trace_stacks *)tree;
	struct sampled_run *run = run_of(own, source->graph, visit->run);

	if (!run || (visit->priority >= own->threshold && visit->priority >= run->lowest.priority &&
		     run->lowest.thread))
		return false;
	/* Until it is added, this only says that there is one. */
	run->lowest.thread |= !run->lowest.thread;
	run->lowest.priority = MIN(run->lowest.priority, visit->priority);
	return true;
}

static void add_sampled(struct trace_stacks *own, const struct visit_source *source,
			const struct visit *visits, size_t count)
{
	uint32_t thread = stacks_thread(own->stacks, &source->thread), threshold = own->threshold;
	float weight = (float)source->pricing.weight;

	own->tree.failed |= !array_reserve(&own->samples, count);
	for (const struct visit *visit = visits; visit < visits + count && !own->tree.failed;
	     visit++) {
		uint32_t index = own->run_indexes.items[visit->run] - 1;
		struct sampled_run *run = table_at(&own->runs, index);
		struct stack_sample sample = {
			index,		 visit->node,
			visit->priority, thread & INT32_MAX,
			visit->cut,	 { weight, weight * (float)MAX(visit->time, 1) }
		};

		if (visit->priority == run->lowest.priority)
			run->lowest = sample;
		if (visit->priority < threshold)
			own->samples.items[own->samples.count++] = sample;
	}
}

static void add(struct stack_tree *tree, const struct visit_source *source,
		const struct visit *visits, size_t count)
{
	struct trace_stacks *own = (struct trace_stacks *)tree;
	size_t before = own->stacks->entries.count;

	if (source->is_sampled)
		add_sampled(own, source, visits, count);
	else if (source->pricing.may_be_sampled && !own->threshold && !source->runs &&
		 !source->pricing.events[QUANTITY_TIME] &&
		 (own->recent || (own->recent = calloc(1U << RECENT_BITS, sizeof(*own->recent)))))
		add_with_memory(own, source, visits, count);
	else
		add_exactly(own, source, visits, count);
	own->exact_entries += own->stacks->entries.count - before;
}

static void drop_unused_nodes(struct trace_stacks *own)
{
	struct sampled_run *runs = own->runs.entries;
	uint32_t *numbers = calloc(own->stacks->nodes.count + 1, sizeof(*numbers));

	own->tree.failed |= !numbers;
	if (numbers && stack_tree_renumber(&own->tree, own->stacks->nodes.count)) {
		array_each(sample, &own->samples)
			numbers[sample->node] = 1;
		for (size_t i = 0; i < own->runs.count; i++)
			numbers[runs[i].lowest.node] = 1;
		stacks_keep_nodes(own->stacks, numbers);
		array_each(sample, &own->samples)
			sample->node = numbers[sample->node];
		for (size_t i = 0; i < own->runs.count; i++)
			runs[i].lowest.node = numbers[runs[i].lowest.node];
	}
	free(numbers);
}

static void halve_samples(struct trace_stacks *own)
{
	uint32_t threshold = own->threshold / 2;
	size_t kept = 0;

	own->threshold = threshold;

	array_each(sample, &own->samples)
		if (sample->priority < threshold)
			own->samples.items[kept++] = *sample;
	own->samples.count = kept;
}

static void end_window(struct stack_tree *tree)
{
	struct trace_stacks *own = (struct trace_stacks *)tree;
	size_t most = MAX(MOST_SAMPLES, 2 * own->entry_limit);

	tree->failed |= own->stacks->failed;
	if (!own->threshold && own->entry_limit && own->exact_entries > own->entry_limit)
		own->threshold = FIRST_THRESHOLD;
	if (own->samples.count <= most || own->threshold == 1 || tree->failed)
		return;
	while (own->samples.count > most && own->threshold > 1)
		halve_samples(own);
	drop_unused_nodes(own);
}

bool trace_stacks_init(struct trace_stacks *own, struct stacks *stacks, size_t entry_limit,
		       struct graph *graph, size_t workers)
{
	*own = (struct trace_stacks){ { call, wants, add, .end_window = end_window },
				      stacks,
				      entry_limit,
				      .runs = TABLE_OF(struct sampled_run, instructions) };
	own->workers = aligned_alloc(_Alignof(struct sampling_worker),
				     (workers + 1) * sizeof(*own->workers));
	for (; own->workers && own->worker_count <= workers; own->worker_count++)
		own->workers[own->worker_count] = (struct sampling_worker){ 0 };
	return own->workers && tallies_init(&own->tallies[QUANTITY_EXECUTIONS], graph, workers) &&
	       tallies_init(&own->tallies[QUANTITY_TIME], graph, workers);
}

static void free_workers(struct trace_stacks *own)
{
	for (size_t i = 0; i < own->worker_count; i++)
		pages_free(own->workers[i].records, own->workers[i].capacity * sizeof(uint16_t));
	free(own->workers);
	own->workers = NULL;
	own->worker_count = 0;
}

void trace_stacks_free(struct trace_stacks *own)
{
	free_workers(own);
	for (size_t i = 0; i < QUANTITIES; i++)
		tallies_free(&own->tallies[i]);
	free(own->recent);
	table_free(&own->runs);
	array_free(&own->run_indexes);
	array_free(&own->samples);
	*own = (struct trace_stacks){ 0 };
}

void trace_stacks_admit(struct trace_stacks *own, struct pricing *pricing)
{
	const struct event **events = own->pricing.events;
	bool same = true;

	if (!events[QUANTITY_EXECUTIONS])
		own->pricing = *pricing;
	for (size_t i = 0; i < QUANTITIES; i++)
		same &= events[i] && pricing->events[i]
				? events[i]->index == pricing->events[i]->index
				: events[i] == pricing->events[i];
	pricing->may_be_sampled = same && pricing->is_weighted == own->pricing.is_weighted;
}

bool trace_stacks_sample(const struct trace_stacks *own, const struct pricing *pricing)
{
	return pricing->may_be_sampled && own->threshold;
}

static bool fit_records(struct sampling_worker *worker, size_t capacity)
{
	uint16_t *records;

	if (worker->capacity >= capacity)
		return true;
	if (!(records = pages_alloc(capacity * sizeof(*records))))
		return false;
	worker->records = pages_move(records, worker->records, worker->capacity * sizeof(*records));
	worker->capacity = capacity;
	return true;
}

bool trace_stacks_build_sampled(struct trace_stacks *own, size_t worker, struct subtrees *subtrees,
				struct subtree_builder *builder, const struct flow *flow,
				const struct decoded *decoded, uint64_t weight, uint64_t seed)
{
	struct sampling_worker *kept = &own->workers[worker];

	for (enum quantity quantity = 0; quantity < (flow->paces.count ? QUANTITIES : 1);
	     quantity++) {
		struct tally *tally = tally_borrow(
			(struct tally_user){ &own->tallies[quantity], &kept->usual_tally });

		for (size_t i = decoded->first_piece; i < decoded->end_piece; i++)
			if (!flow->pieces.items[i].hidden)
				(quantity == QUANTITY_TIME ? tally_add_time : tally_add_piece)(
					tally, flow, &flow->pieces.items[i], weight);
		tally_return(tally);
	}
	return fit_records(kept, flow->graph->capacity) &&
	       subtrees_build(subtrees, builder, flow, decoded,
			      &(struct run_sampling){ own->threshold,
						      (uint32_t)(hash_mix(seed, 0) >> 16),
						      kept->records });
}

struct run_total {
	struct trace_stacks *own;
	enum quantity quantity;
};

static void add_total(void *context, uint32_t number, uint64_t count)
{
	const struct run_total *total = context;
	struct sampled_run *run = run_of(total->own, total->own->tallies->graph, number);

	if (run)
		run->totals[total->quantity] += count;
}

void trace_stacks_collect(struct trace_stacks *own)
{
	free_workers(own);
	for (enum quantity quantity = 0; own->threshold && quantity < QUANTITIES; quantity++)
		own->tree.failed |= !tallies_list(&own->tallies[quantity], add_total,
						  &(struct run_total){ own, quantity });
	array_free(&own->run_indexes);
}

/* The sample takes its part of what the run has left. */
static void divide(const struct trace_stacks *own, const struct stack_sample *sample,
		   void (*take)(void *context, const struct stack_entry *entry), void *context)
{
	struct sampled_run *run = table_at(&own->runs, sample->run);

	for (enum quantity i = 0; i < QUANTITIES && own->pricing.events[i]; i++) {
		uint64_t unit = i == QUANTITY_TIME || own->pricing.is_weighted ? 1 : COUNT_ONE;
		uint64_t left = run->totals[i] / unit;
		double part = sample->weights[i] / MAX(run->weights[i], sample->weights[i]);
		/* Its priority is random enough to round by, and what is left stays exact. */
		double value = (double)left * part + (double)(sample->priority % 1021) / 1021;
		struct stack_entry entry = { run->start, run->instructions, sample->node,
					     .cut = sample->cut, .thread = sample->thread };

		run->weights[i] -= sample->weights[i];
		entry.value = sample == &run->lowest ? left : MIN((uint64_t)value, left);
		run->totals[i] -= entry.value * unit;
		entry = entry_of(&own->pricing, i, entry, run->uniform);
		if (entry.value)
			take(context, &entry);
	}
}

void trace_stacks_list(struct trace_stacks *own,
		       void (*take)(void *context, const struct stack_entry *entry), void *context)
{
	struct sampled_run *runs = own->runs.entries;

	array_each(sample, &own->samples)
		for (size_t i = 0; i < QUANTITIES; i++)
			runs[sample->run].weights[i] += sample->weights[i];
	array_each(sample, &own->samples)
		if (sample->priority != runs[sample->run].lowest.priority)
			divide(own, sample, take, context);
	for (size_t i = 0; i < own->runs.count; i++)
		divide(own, &runs[i].lowest, take, context);
	table_free(&own->runs);
	array_free(&own->samples);
}
