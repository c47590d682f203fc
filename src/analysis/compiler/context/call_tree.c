#include "analysis/compiler/context/call_tree.h"

#include "base/sort.h"

enum {
	/* A longer chain loses its outer half at the limit, which saves making it anew at each
	 * call. */
	LONGEST_SLIDING_CHAIN = 32,
	SPAN_LIMIT = 1 << 20, /* no compiler emits a longer straight line */
	/* A compiler's chains hardly ever repeat, so without a limit memory follows the trace. */
	VISIT_LIMIT = 1 << 22,
	RECENT_VISITS = 1 << 13,
	DEPTH_LIMIT = 256,
};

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

	tree->tree.failed |= tree->chains.count == UINT32_MAX || !array_reserve(&tree->chains, 1);
	chains = tree->chains.items;
	if (tree->tree.failed)
		return 0;
	for (link = &chains[parent].children; *link && chains[*link].return_place != return_place;
	     path <<= 1)
		link = &chains[*link].siblings[path >> 63];
	if (!*link)
		*link = add_chain(tree, parent, return_place);
	return chains[*link].folded ? chains[*link].folded : *link;
}

/* A compiler sees no call from another binary. */
static uint32_t chain_of(const struct call_tree *tree, uint32_t chain, place_t place)
{
	return place_image(tree->chains.items[chain].return_place) == place_image(place) ? chain
											 : 0;
}

static uint32_t innermost_calls(struct call_tree *tree, uint32_t chain, size_t count)
{
	place_t places[DEPTH_LIMIT];

	for (size_t i = 0; i < count; i++, chain = tree->chains.items[chain].parent)
		places[i] = tree->chains.items[chain].return_place;
	for (chain = 0; count;)
		chain = chain_after(tree, chain, places[--count]);
	return chain;
}

static uint32_t call(struct stack_tree *base, uint32_t parent, place_t return_place)
{
	struct call_tree *tree = (struct call_tree *)base;
	size_t limit = MIN(base->caller_limit, DEPTH_LIMIT);
	uint32_t chain =
		return_place ? chain_after(tree, chain_of(tree, parent, return_place), return_place)
			     : 0;
	uint32_t shorter;

	if (tree->chains.items[chain].depth <= limit)
		return chain;
	shorter = innermost_calls(tree, chain, limit <= LONGEST_SLIDING_CHAIN ? limit : limit / 2);
	return tree->chains.items[chain].folded = shorter;
}

/* The index of a run that follows the one at `previous`. Either may be UINT32_MAX for none. */
static uint32_t index_of(struct call_tree *tree, const struct run *run, uint32_t previous)
{
	bool enters =
		run->exit != BRANCH_RETURN && place_image(run->target) == place_image(run->start);
	struct known_run key = { run->start,
				 enters ? run->target : 0,
				 (uint32_t)(run->end - run->start),
				 run->exit,
				 0,
				 0 };
	struct known_run *runs = tree->runs.entries, *known;
	uint32_t index;

	if (!run->start || run->end - run->start >= SPAN_LIMIT)
		return UINT32_MAX;
	known = previous == UINT32_MAX ? NULL : &runs[runs[previous].successor];
	if (known && known->start == key.start && known->target == key.target &&
	    known->span == key.span && known->exit == key.exit)
		return (uint32_t)(known - runs);
	known = table_add(&tree->runs, &key, &tree->tree.failed);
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
	tree->visits.items[tree->visits.count++] = (struct chain_visit){ key, count };
}

static void add(struct stack_tree *base, const struct visit_source *source,
		const struct visit *visits, size_t count)
{
	struct call_tree *tree = (struct call_tree *)base;
	uint32_t index = UINT32_MAX;

	base->failed |= !array_reserve(&tree->visits, count);
	for (const struct visit *visit = visits; visit < visits + count && !base->failed; visit++) {
		struct run run = visit_run(source, visit);

		index = index_of(tree, &run, index);
		if (index != UINT32_MAX)
			add_visit(tree,
				  (uint64_t)chain_of(tree, visit->node, run.start) << 32 | index,
				  visit->count * source->pricing.weight);
	}
}

static void sum_visits(struct call_tree *tree)
{
	struct chain_visit *visits = tree->visits.items;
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
	renumber_chains(tree, numbers);
	array_each(visit, &tree->visits) {
		struct known_run *run = table_at(&tree->runs, (uint32_t)visit->key);

		if (heats[visit->key >> 32] < least) {
			tree->overflowed |= !count_add(&run->merged, visit->count);
			visit->count = 0;
		}
		visit->key = (uint64_t)numbers[visit->key >> 32] << 32 | (uint32_t)visit->key;
	}
	array_keep(visit, &tree->visits, visit->count);
	sum_visits(tree);
	tree->pruned = true;
}

static void merge_cold_chains(struct call_tree *tree)
{
	uint64_t *heats = calloc(tree->chains.count + 1, sizeof(*heats));
	uint32_t *numbers = calloc(tree->chains.count + 1, sizeof(*numbers));

	tree->tree.failed |= !heats || !numbers;
	if (!tree->tree.failed && stack_tree_renumber(&tree->tree, tree->chains.count))
		prune(tree, heats, numbers);
	tree->visit_limit = MAX(tree->visit_limit, 2 * MAX(tree->visits.count, tree->chains.count));
	free(heats);
	free(numbers);
}

/* Where adding up the visits has not made room before, it is not tried again. */
static void limit_memory(struct stack_tree *base)
{
	struct call_tree *tree = (struct call_tree *)base;

	if (MAX(tree->visits.count, tree->chains.count) < tree->visit_limit)
		return;
	if (!tree->pruned)
		sum_visits(tree);
	if (MAX(tree->visits.count, tree->chains.count) >= tree->visit_limit / 4 * 3)
		merge_cold_chains(tree);
}

void call_tree_sum_visits(struct call_tree *tree)
{
	if (tree->pruned && tree->visits.count > tree->visit_limit / 2)
		merge_cold_chains(tree);
	table_each(const struct known_run, run, &tree->runs)
		if (run->merged)
			tree->tree.failed |= !array_push(
				&tree->visits,
				(struct chain_visit){ table_index(&tree->runs, run), run->merged });
	sum_visits(tree);
}

bool call_tree_init(struct call_tree *tree)
{
	*tree = (struct call_tree){ { call, .add = add, .end_window = limit_memory },
				    .runs = TABLE_OF(struct known_run, successor),
				    .recent = calloc(RECENT_VISITS, sizeof(*tree->recent)),
				    .visit_limit = VISIT_LIMIT - VISIT_LIMIT / 16 };
	return tree->recent && array_push(&tree->chains, (struct call_chain){ 0 });
}

void call_tree_free(struct call_tree *tree)
{
	array_free(&tree->chains);
	array_free(&tree->visits);
	free(tree->recent);
	table_free(&tree->runs);
}
