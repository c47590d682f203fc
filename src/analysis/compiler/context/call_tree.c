#include "analysis/compiler/context/call_tree.h"

#include "analysis/compiler/address_counts.h"
#include "base/sort.h"
#include "symbol/symbols.h"

enum {
	DEPTH_LIMIT = 256,    /* of a chain, after which it starts afresh */
	SPAN_LIMIT = 1 << 20, /* no compiler emits a longer straight line */
	STACK_LIMIT = 1 << 16,
	/* A compiler's chains hardly ever repeat, so without a limit memory follows the trace. */
	VISIT_LIMIT = 1 << 23,
	RECENT_VISITS = 1 << 13,
};

bool call_tree_init(struct call_tree *tree, struct images *images)
{
	*tree = (struct call_tree){ .images = images,
				    .runs = TABLE_OF(struct known_run, successor),
				    .recent = calloc(RECENT_VISITS, sizeof(*tree->recent)),
				    .threads = TABLE_OF(struct thread_calls, calls),
				    .visit_limit = VISIT_LIMIT - VISIT_LIMIT / 16 };
	return tree->recent && array_push(&tree->chains, (struct call_chain){ 0 });
}

void call_tree_free(struct call_tree *tree)
{
	for (size_t i = 0; i < tree->threads.count; i++)
		array_free(&((struct thread_calls *)table_at(&tree->threads, i))->calls);
	table_free(&tree->threads);
	array_free(&tree->chains);
	array_free(&tree->visits);
	free(tree->recent);
	table_free(&tree->runs);
	array_free(&tree->window.calls);
	array_free(&tree->held_runs);
	array_free(&tree->held_depths);
	array_free(&tree->outer);
}

static bool same_calls(const struct call_chain *chains, uint32_t a, uint32_t b, uint32_t length)
{
	for (; length && chains[a].return_place == chains[b].return_place; length--) {
		a = chains[a].parent;
		b = chains[b].parent;
	}
	return !length;
}

/* There is room for it. */
static uint32_t add_chain(struct call_tree *tree, uint32_t parent, place_t return_place)
{
	struct call_chain *chains = tree->chains.items;
	uint32_t number = (uint32_t)tree->chains.count++, earlier = parent;
	struct call_chain *own = &chains[number];

	*own = (struct call_chain){ return_place, parent, .depth = chains[parent].depth + 1 };
	for (uint32_t length = 1; !own->folded && 2 * length <= own->depth; length++) {
		if (same_calls(chains, number, earlier, length))
			own->folded = earlier;
		earlier = chains[earlier].parent;
	}
	return number;
}

static uint32_t chain_after(struct call_tree *tree, uint32_t parent, place_t return_place)
{
	uint64_t path = hash_mix(0, return_place);
	struct call_chain *chains;
	uint32_t *link;

	tree->failed |= tree->chains.count == UINT32_MAX || !array_reserve(&tree->chains, 1);
	chains = tree->chains.items;
	if (tree->failed || chains[parent].depth == DEPTH_LIMIT)
		return 0;
	for (link = &chains[parent].children; *link && chains[*link].return_place != return_place;
	     path <<= 1)
		link = &chains[*link].siblings[path >> 63];
	if (!*link)
		*link = add_chain(tree, parent, return_place);
	return chains[*link].folded ? chains[*link].folded : *link;
}

/* A compiler sees no call from another binary. */
static uint32_t chain_of(const struct thread_calls *thread, place_t place)
{
	const struct open_call *top = thread->calls.count ? array_last(&thread->calls) : NULL;

	return top && place_image(top->return_place) == place_image(place) ? top->chain : 0;
}

static void open_call(struct call_tree *tree, struct thread_calls *thread, place_t return_place)
{
	uint32_t chain =
		return_place ? chain_after(tree, chain_of(thread, return_place), return_place) : 0;

	tree->failed |= !array_push(&thread->calls, (struct open_call){ return_place, chain });
}

static void forget_calls(struct thread_calls *thread, int64_t depth)
{
	thread->calls.count = 0;
	thread->base = depth;
}

static void reach_depth(struct call_tree *tree, struct thread_calls *thread, int64_t depth,
			const struct run *run)
{
	int64_t wanted = depth - thread->base, open = (int64_t)thread->calls.count;
	place_t expected =
		open && wanted == open - 1 ? array_last(&thread->calls)->return_place : 0;

	/* After a return to some other place than the call's, the callers are in doubt. */
	if (wanted < 0 || wanted > MIN(open + DEPTH_LIMIT, STACK_LIMIT) ||
	    (expected && run->after_return && expected != run->start))
		forget_calls(thread, depth);
	else if (wanted < open)
		thread->calls.count = (size_t)wanted;
	else
		while (!tree->failed && (int64_t)thread->calls.count < wanted)
			open_call(tree, thread, 0);
}

/* The index of a run that follows the one at `previous`. Either may be UINT32_MAX for none. */
static uint32_t index_of(struct call_tree *tree, const struct run *run, uint32_t previous)
{
	bool enters =
		run->exit != BRANCH_RETURN && place_image(run->target) == place_image(run->start);
	struct known_run key = { run->start, enters ? run->target : 0,
				 (uint32_t)(run->end - run->start), run->exit, 0 };
	struct known_run *runs = tree->runs.entries, *known;
	uint32_t index;

	if (!run->start || run->end - run->start >= SPAN_LIMIT)
		return UINT32_MAX;
	known = previous == UINT32_MAX ? NULL : &runs[runs[previous].successor];
	if (known && known->start == key.start && known->target == key.target &&
	    known->span == key.span && known->exit == key.exit)
		return (uint32_t)(known - runs);
	known = table_intern(&tree->runs, &key);
	tree->failed |= !known;
	if (!known)
		return UINT32_MAX;
	runs = tree->runs.entries;
	index = (uint32_t)(known - runs);
	if (previous != UINT32_MAX)
		runs[previous].successor = index;
	return index;
}

/* There is room for it. */
static void add_visit(struct call_tree *tree, uint64_t key, uint64_t count)
{
	uint32_t *recent = &tree->recent[hash_mix(0, key) % RECENT_VISITS];

	if (*recent < tree->visits.count && tree->visits.items[*recent].key == key) {
		tree->overflowed |= !count_add(&tree->visits.items[*recent].count, count);
		return;
	}
	*recent = (uint32_t)tree->visits.count;
	tree->visits.items[tree->visits.count++] = (struct visit){ key, count };
}

static void follow(struct call_tree *tree, struct thread_calls *thread, const struct run *runs,
		   const int32_t *depths, size_t count, uint64_t weight)
{
	uint32_t index = UINT32_MAX;

	tree->failed |= !array_reserve(&tree->visits, count);
	for (size_t i = 0; i < count && !tree->failed; i++) {
		const struct run *run = &runs[i];

		if (depths[i] - thread->base != (int64_t)thread->calls.count)
			reach_depth(tree, thread, depths[i], run);
		index = index_of(tree, run, index);
		if (index != UINT32_MAX)
			add_visit(tree, (uint64_t)chain_of(thread, run->start) << 32 | index,
				  weight);
		if (branch_is_call(run->exit))
			open_call(tree, thread, run->end ? run_next(run) : 0);
	}
}

/* The callers from before the first run that later returns reveal. Returns the lowest depth. */
static int64_t find_returns(struct call_tree *tree, const struct run *runs, const int32_t *depths,
			    size_t count)
{
	int64_t lowest = depths[0];

	tree->outer.count = 0;
	for (size_t i = 1; i < count; i++) {
		if (depths[i] >= lowest)
			continue;
		if (depths[i] != lowest - 1 || runs[i - 1].exit != BRANCH_RETURN)
			return INT64_MIN;
		tree->failed |= !array_push(&tree->outer, runs[i - 1].target);
		lowest--;
	}
	return lowest;
}

static void begin(struct call_tree *tree, struct thread_calls *thread, int32_t depth)
{
	forget_calls(thread, (int64_t)depth - (int64_t)tree->outer.count);
	for (size_t i = tree->outer.count; i-- > 0;)
		open_call(tree, thread, tree->outer.items[i]);
}

static bool same_function(struct images *images, place_t a, place_t b)
{
	struct image *image = a ? images_at(images, place_image(a)) : NULL;

	return image && place_image(a) == place_image(b) &&
	       image_function(image, place_offset(a)) == image_function(image, place_offset(b));
}

/* What is left of a sample's callers, innermost first. */
struct callers {
	const struct address *next, *end;
};

/* Takes the calls that were made in the held runs and are still open. False if they differ. */
static bool match_open_calls(const struct call_tree *tree, struct callers *callers, int64_t depth,
			     int64_t lowest)
{
	bool innermost = true;

	for (size_t i = tree->held_runs.count; i-- > 0 && depth > lowest;) {
		const struct run *run = &tree->held_runs.items[i];
		bool same;

		if (tree->held_depths.items[i] >= depth)
			continue;
		depth--;
		if (callers->next == callers->end)
			return true;
		same = branch_is_call(run->exit) && callers->next->place == run_next(run);
		/* Frame pointers miss the caller of a function that has no frame. */
		if (!same && !innermost)
			return false;
		callers->next += same;
		innermost = false;
	}
	return true;
}

/* Adds the sample's callers that lie outside all the held runs. */
static void add_callchain(struct call_tree *tree, const struct sample *sample, int64_t lowest)
{
	struct callers callers = { sample->callers, sample->callers + sample->caller_count };
	const struct run *last = array_last(&tree->held_runs);
	place_t end = last->exit == BRANCH_NONE ? last->end : last->target,
		leaf = sample->leaf.place;
	int64_t depth = *array_last(&tree->held_depths) + (int64_t)branch_is_call(last->exit);

	if (!place_in_kernel(tree->images, end))
		while (callers.next < callers.end && place_in_kernel(tree->images, leaf))
			leaf = callers.next++->place;
	if (!same_function(tree->images, end, leaf))
		return;
	if (last->exit == BRANCH_RETURN && --depth < lowest)
		tree->failed |= !array_push(&tree->outer, last->target);
	if (!match_open_calls(tree, &callers, depth, lowest)) {
		tree->stale_callchains++;
		return;
	}
	for (; callers.next < callers.end; callers.next++)
		tree->failed |= !array_push(&tree->outer, callers.next->place);
}

static void count_held(struct call_tree *tree, const struct sample *sample)
{
	const struct run *runs = tree->held_runs.items;
	const int32_t *depths = tree->held_depths.items;
	size_t count = tree->held_runs.count;
	int64_t lowest;

	if (!count || tree->failed)
		return;
	lowest = find_returns(tree, runs, depths, count);
	if (sample && sample->caller_count && lowest != INT64_MIN)
		add_callchain(tree, sample, lowest);
	begin(tree, &tree->window, depths[0]);
	follow(tree, &tree->window, runs, depths, count, tree->held_weight);
	tree->held_runs.count = tree->held_depths.count = 0;
}

static void hold(struct call_tree *tree, const struct run *runs, const int32_t *depths,
		 size_t count)
{
	tree->failed |= !array_reserve(&tree->held_runs, count) ||
			!array_reserve(&tree->held_depths, count);
	if (tree->failed || !count)
		return;
	memcpy(tree->held_runs.items + tree->held_runs.count, runs, count * sizeof(*runs));
	memcpy(tree->held_depths.items + tree->held_depths.count, depths, count * sizeof(*depths));
	tree->held_runs.count += count;
	tree->held_depths.count += count;
}

void call_tree_sum_visits(struct call_tree *tree)
{
	struct visit *visits = tree->visits.items;
	size_t kept = 0;

	array_sort_by_key(&tree->visits, count);
	for (size_t i = 0; i < tree->visits.count; i++) {
		if (kept && visits[kept - 1].key == visits[i].key)
			tree->overflowed |= !count_add(&visits[kept - 1].count, visits[i].count);
		else
			visits[kept++] = visits[i];
	}
	tree->visits.count = kept;
}

/* The least heat, a power of 2, of the chains that hold a quarter of the visits at most. */
static uint64_t least_heat_kept(const struct call_tree *tree, const uint64_t *heats)
{
	size_t by_bits[64] = { 0 }, kept = 0, bits = 63;

	array_each(visit, &tree->visits)
		by_bits[63 - __builtin_clzll(heats[visit->key >> 32] | 1)]++;
	while (bits && (kept += by_bits[bits - 1]) <= tree->visits.count / 4)
		bits--;
	return UINT64_C(1) << bits;
}

/* Drops the chains whose entry in `numbers` is 0, but for the callers of others. */
static void renumber_chains(struct call_tree *tree, uint32_t *numbers)
{
	size_t count = tree->chains.count;

	for (size_t number = count; --number;)
		if (numbers[number])
			numbers[tree->chains.items[number].parent] = 1;
	/* They are added again in place: a chain only ever moves down. */
	numbers[0] = tree->chains.items[0].children = 0;
	tree->chains.count = 1;
	for (size_t number = 1; number < count; number++) {
		struct call_chain chain = tree->chains.items[number];

		if (numbers[number])
			numbers[number] =
				chain_after(tree, numbers[chain.parent], chain.return_place);
	}
}

/* Moves the visits of the colder chains to no chain. They would end up there anyway. */
static void prune(struct call_tree *tree, uint64_t *heats, uint32_t *numbers)
{
	uint64_t least;

	array_each(visit, &tree->visits) {
		const struct known_run *run = table_at(&tree->runs, (uint32_t)visit->key);
		uint64_t *heat = &heats[visit->key >> 32];

		*heat = saturated_sum(*heat, saturated_product(visit->count, run->span / 4 + 1));
	}
	heats[0] = 0;
	least = least_heat_kept(tree, heats);
	for (size_t number = 0; number < tree->chains.count; number++)
		numbers[number] = heats[number] >= least;
	for (size_t i = 0; i < tree->threads.count; i++)
		array_each(call, &((struct thread_calls *)table_at(&tree->threads, i))->calls)
			numbers[call->chain] = 1;
	renumber_chains(tree, numbers);
	for (size_t i = 0; i < tree->threads.count; i++)
		array_each(call, &((struct thread_calls *)table_at(&tree->threads, i))->calls)
			call->chain = numbers[call->chain];
	array_each(visit, &tree->visits)
		visit->key = (heats[visit->key >> 32] >= least
				      ? (uint64_t)numbers[visit->key >> 32] << 32
				      : 0) |
			     (uint32_t)visit->key;
	call_tree_sum_visits(tree);
	tree->pruned = true;
}

static void limit_memory(struct call_tree *tree)
{
	uint32_t *numbers;
	uint64_t *heats;

	if (tree->visits.count < tree->visit_limit && tree->chains.count < tree->visit_limit)
		return;
	call_tree_sum_visits(tree);
	if (MAX(tree->visits.count, tree->chains.count) < tree->visit_limit / 4 * 3)
		return;
	heats = calloc(tree->chains.count + 1, sizeof(*heats));
	numbers = calloc(tree->chains.count + 1, sizeof(*numbers));
	tree->failed |= !heats || !numbers;
	if (!tree->failed)
		prune(tree, heats, numbers);
	tree->visit_limit = MAX(tree->visit_limit, 2 * MAX(tree->visits.count, tree->chains.count));
	free(heats);
	free(numbers);
}

void call_tree_add_passage(struct call_tree *tree, const struct passage *passage)
{
	struct thread_calls *thread;

	if (passage->owner) {
		if (passage->link != LINK_CONTINUE || passage->thread.tid != tree->window.tid)
			count_held(tree, NULL);
		tree->window.tid = passage->thread.tid;
		tree->held_weight = passage->owner->weight;
		hold(tree, passage->runs, passage->depths, passage->run_count);
		return;
	}
	thread = table_intern(&tree->threads, &(int64_t){ passage->thread.tid });
	tree->failed |= !thread;
	if (thread && (passage->link == LINK_START || passage->link == LINK_GAP))
		forget_calls(thread, 0);
	if (!thread || !passage->run_count)
		return;
	if (!thread->calls.count) {
		find_returns(tree, passage->runs, passage->depths, passage->run_count);
		begin(tree, thread, passage->depths[0]);
	}
	follow(tree, thread, passage->runs, passage->depths, passage->run_count, COUNT_ONE);
	limit_memory(tree);
}

/* The runs between a sample's branches. */
static void hold_branches(struct call_tree *tree, const struct sample *sample)
{
	int32_t depth = 0;

	tree->held_weight = sample->recorded_branches ? COUNT_ONE : sample->weight;
	for (size_t i = sample->branch_count - 1; i-- > 0;) {
		const struct branch *branch = &sample->branches[i], *before = branch + 1;
		struct run run = { .start = before->to.place,
				   .end = branch->from.place,
				   .target = branch->to.place,
				   .exit = (uint8_t)branch->kind,
				   .end_size = 4,
				   .after_return = before->kind == BRANCH_RETURN };

		if (branch->interrupted || branch->kind >= BRANCH_EXCEPTION_RETURN ||
		    (run.start && run.end - run.start >= SPAN_LIMIT))
			count_held(tree, NULL);
		if (!branch->interrupted)
			hold(tree, &run, &depth, 1);
		depth += branch_is_call(run.exit) - (run.exit == BRANCH_RETURN);
	}
}

void call_tree_add_sample(struct call_tree *tree, const struct sample *sample)
{
	if (sample->branch_count && !tree->held_runs.count) {
		tree->window.tid = sample->thread.tid;
		hold_branches(tree, sample);
	}
	tree->samples++;
	count_held(tree, tree->window.tid == sample->thread.tid ? sample : NULL);
	limit_memory(tree);
}
