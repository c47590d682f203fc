/*
 * The code that ran is looked up once, as a flat profile with no counts: its shape. Each chain's
 * visits are then added up in small arrays over that shape, and only the sums go to a context.
 */
#include "analysis/compiler/context/context_profile.h"

#include "analysis/compiler/context/context_tree.h"
#include "analysis/compiler/flat/flat.h"
#include "analysis/coverage.h"

/* Code with one place, in which no run begins or ends. */
struct code_slice {
	uint64_t address;
	uint32_t bytes, duplication;
	uint32_t line;	/* of the shape, plus 1; or 0 */
	uint64_t count; /* in the chain at hand, as are the counts of the shape's lines */
	uint64_t total; /* in all chains */
};

struct placed_run {
	uint32_t first_slice, end_slice; /* both 0 in another binary */
	struct placed_call call;
	uint32_t base_target;
	bool calls_coroutine;
};

/* A context that is known for one chain. */
struct found_context {
	uint32_t context, chain; /* the second plus 1 */
};

struct chain_site {
	struct site site;
	bool known;
};

struct building {
	struct placer placer;
	struct source_profile *shape;
	const struct call_tree *calls;
	struct context_tree tree;
	ARRAY(struct code_slice) slices;
	struct placed_run *runs;
	uint32_t *base_lines;		   /* by the shape's line */
	ARRAY(struct found_context) found; /* by the shape's node */
	struct chain_site *sites;
	ARRAY(uint32_t) counted_slices, counted_lines;
	/* By the shape's line: its count in a chain, as a multiple of its hottest instruction's. */
	double *factors;
	uint64_t *sums; /* of those instructions' counts, during the first pass over the visits */
};

static bool is_own(const struct building *building, const struct known_run *run)
{
	return place_image(run->start) == image_id(building->placer.image);
}

static void add_slices(struct building *building, uint64_t start, uint64_t end)
{
	struct source_profile *shape = building->shape;

	for (struct placed_code code; start < end && !shape->failed; start = code.end) {
		const struct source_line *line;

		code = placer_place_code(&building->placer, start, end);
		line = code.site.node
			       ? source_profile_line(shape, code.site.node, code.site.location)
			       : NULL;
		shape->failed |= !array_push(
			&building->slices,
			(struct code_slice){ start, (uint32_t)(code.end - start), code.duplication,
					     line ? table_index(&shape->lines, line) + 1 : 0, 0,
					     0 });
	}
}

static void slice_code(struct building *building)
{
	struct coverage coverage = { 0 };
	struct counts own = { 0 };

	table_each(const struct known_run, run, &building->calls->runs)
		own.failed |= is_own(building, run) &&
			      !array_push(&own.ranges,
					  (struct range_count){ run->start, run->start + run->span,
								.count = 1 });
	counts_sort_ranges(&own);
	building->shape->failed |=
		own.failed || !coverage_by_address(&coverage, building->placer.image,
						   own.ranges.items, own.ranges.count);
	array_each(span, &coverage.spans)
		add_slices(building, span->start, span->end);
	array_free(&coverage.spans);
	counts_free(&own);
}

/* The first that begins beyond an address. */
static uint32_t slice_after(const struct building *building, uint64_t address)
{
	return (uint32_t)array_search(slice, &building->slices, slice->address <= address);
}

static bool is_coroutine(const struct source_profile *shape, uint32_t name)
{
	const struct source_node *node =
		table_find(&shape->nodes, &(struct source_node){ .name = name });

	return node && node->is_coroutine;
}

static void place_run(struct building *building, const struct known_run *run,
		      struct placed_run *placed)
{
	struct placer *placer = &building->placer;
	uint64_t address, target = place_offset(run->target);
	struct site caller;

	if (!is_own(building, run) ||
	    !image_address(placer->image, place_offset(run->start), &address))
		return;
	placed->first_slice = MAX(slice_after(building, address), 1) - 1;
	placed->end_slice =
		slice_after(building, address + run->span + image_isa(placer->image)->size - 1);
	if (run->target && stubs_pass(&placer->stubs, &target))
		placed->call =
			placer_place_branch(placer, run->start + run->span,
					    place_of(image_id(placer->image), target), run->exit);
	if (placed->call.kind != ENTRY_NONE &&
	    stubs_hold(&placer->stubs, place_offset(run->start) + run->span))
		placed->call = (struct placed_call){ 0 };
	caller = placed->call.caller;
	placed->calls_coroutine = caller.node && is_coroutine(building->shape, placed->call.callee);
	if (caller.node)
		placed->base_target = context_tree_target(
			&building->tree, source_node(building->shape, caller.node)->name,
			caller.location, placed->call.callee);
}

/* Only the flow tells how the copies of a line add up, and a chain has too little of it. */
static bool find_factors(struct building *building, const struct binary_counts *counts)
{
	struct source_line *lines = building->shape->lines.entries;
	size_t count = building->shape->lines.count;
	struct coverage executions = { 0 };
	double *factors = building->factors = calloc(count + 1, sizeof(*factors));
	bool sound = factors && coverage_by_address(&executions, building->placer.image,
						    counts->ranges, counts->range_count);

	array_each(slice, &building->slices) {
		const struct counted_span *span = coverage_span(&executions, slice->address);

		if (sound && slice->line && span)
			factors[slice->line - 1] = MAX(factors[slice->line - 1],
						       (double)span->count * slice->duplication);
	}
	for (size_t i = 0; sound && i < count; i++) {
		factors[i] = factors[i] && lines[i].count ? (double)lines[i].count / factors[i] : 1;
		lines[i].count = lines[i].scratch = 0;
	}
	array_free(&executions.spans);
	return sound;
}

static bool prepare(struct building *building, const struct binary_counts *counts)
{
	const struct table *runs = &building->calls->runs, *lines = &building->shape->lines;

	flat_add_lines(&building->placer, counts);
	slice_code(building);
	building->runs = calloc(runs->count + 1, sizeof(*building->runs));
	building->base_lines = calloc(lines->count + 1, sizeof(*building->base_lines));
	building->sites = calloc(building->calls->chains.count, sizeof(*building->sites));
	if (!building->runs || !building->base_lines || !building->sites ||
	    building->shape->failed || !find_factors(building, counts) ||
	    !array_reserve(&building->counted_slices, building->slices.count) ||
	    !array_reserve(&building->counted_lines, lines->count))
		return false;
	for (size_t i = 0; i < runs->count; i++)
		place_run(building, table_at(runs, i), &building->runs[i]);
	for (size_t i = 0; i < lines->count; i++) {
		const struct source_line *line = table_at(lines, i);

		building->base_lines[i] = context_tree_line(
			&building->tree, source_node(building->shape, (uint32_t)line->node)->name,
			line->location);
	}
	return !building->shape->failed && !building->tree.failed;
}

/* The context of one of the shape's nodes, under a chain whose site is known. */
static uint32_t context_of(struct building *building, uint32_t chain, uint32_t number)
{
	const struct source_node *node = source_node(building->shape, number);
	struct site site = building->sites[chain].site;
	uint32_t context;

	while (building->found.count <= number && !building->tree.failed)
		building->tree.failed = !array_push(&building->found, (struct found_context){ 0 });
	if (building->tree.failed)
		return 0;
	if (building->found.items[number].chain == chain + 1)
		return building->found.items[number].context;
	if (node->parent)
		site = (struct site){ context_of(building, chain, node->parent), node->call };
	/* Clang inlines no coroutine before it has split it. */
	context = context_tree_call(&building->tree, node->is_coroutine ? (struct site){ 0 } : site,
				    node->name);
	building->tree.contexts.items[context].inlined |= node->parent != 0;
	building->found.items[number] = (struct found_context){ context, chain + 1 };
	return context;
}

/* Chains are only a few hundred calls deep. A call with no place starts them afresh. */
static void find_site(struct building *building, uint32_t number)
{
	const struct call_chain *chain = &building->calls->chains.items[number];
	struct placed_code code = { 0 };
	uint64_t address;

	if (!number || building->sites[number].known)
		return;
	find_site(building, chain->parent);
	if (image_address(building->placer.image, place_offset(chain->return_place) - 1, &address))
		code = placer_place_code(&building->placer, address, address + 1);
	if (code.site.node)
		code.site.node = context_of(building, chain->parent, code.site.node);
	building->sites[number] = (struct chain_site){ code.site, true };
}

static void count_call(struct building *building, uint32_t chain, const struct placed_run *run,
		       uint64_t count)
{
	struct context_tree *tree = &building->tree;
	struct site site = run->call.caller;
	struct context *callee;

	if (site.node) {
		site.node = context_of(building, chain, site.node);
		context_tree_count_target(
			tree, (struct context_count){ site.node, run->base_target, count });
	}
	if (run->call.kind == ENTRY_RESUMPTION)
		return;
	if (run->calls_coroutine)
		site = (struct site){ 0 };
	site.node = context_tree_call(tree, site, run->call.callee);
	callee = &tree->contexts.items[site.node];
	callee->entries = saturated_sum(callee->entries, count);
}

static void count_visit(struct building *building, uint32_t chain, const struct placed_run *run,
			uint64_t count)
{
	for (uint32_t i = run->first_slice; i < run->end_slice; i++) {
		struct code_slice *slice = &building->slices.items[i];

		if (!slice->count)
			building->counted_slices.items[building->counted_slices.count++] = i;
		slice->count = saturated_sum(slice->count, count);
	}
	if (run->call.kind != ENTRY_NONE && !building->sums)
		count_call(building, chain, run, count_rounded(count));
}

static void count_line(struct building *building, uint32_t chain, uint32_t index)
{
	const struct source_line *line = table_at(&building->shape->lines, index);
	uint32_t number = context_of(building, chain, (uint32_t)line->node);
	struct context *context = &building->tree.contexts.items[number];
	double count = MIN((double)line->count * building->factors[index] + 0.5, 0x1p62);

	context->total = saturated_sum(context->total, line->scratch);
	context_tree_count_line(
		&building->tree,
		(struct context_count){ number, building->base_lines[index], (uint64_t)count });
}

/* Moves the counts of the slices to their lines, and those on to the chain's contexts. */
static void end_chain(struct building *building, uint32_t chain)
{
	struct source_line *lines = building->shape->lines.entries;

	array_each(index, &building->counted_slices) {
		struct code_slice *slice = &building->slices.items[*index];
		uint64_t count = count_rounded(slice->count);
		struct source_line *line = slice->line ? &lines[slice->line - 1] : NULL;

		slice->total = saturated_sum(slice->total, count);
		slice->count = 0;
		if (!line)
			continue;
		if (!line->count)
			building->counted_lines.items[building->counted_lines.count++] =
				slice->line - 1;
		line->count = MAX(line->count, saturated_product(count, slice->duplication));
		/* Where instructions differ in size, 4 bytes stand for one. */
		line->scratch = saturated_sum(line->scratch,
					      saturated_product(count, (slice->bytes + 3) / 4));
	}
	array_each(index, &building->counted_lines) {
		struct source_line *line = &lines[*index];

		if (building->sums)
			building->sums[*index] = saturated_sum(building->sums[*index], line->count);
		else
			count_line(building, chain, *index);
		line->count = line->scratch = 0;
	}
	building->counted_slices.count = building->counted_lines.count = 0;
}

static void count_visits(struct building *building)
{
	const struct call_tree *calls = building->calls;
	uint32_t chain = 0;

	array_each(visit, &calls->visits) {
		const struct placed_run *run = &building->runs[(uint32_t)visit->key];

		if (!run->end_slice || !visit->count)
			continue;
		if (visit->key >> 32 != chain) {
			end_chain(building, chain);
			chain = (uint32_t)(visit->key >> 32);
			if (!building->sums)
				find_site(building, chain);
		}
		count_visit(building, chain, run, visit->count);
	}
	end_chain(building, chain);
}

/*
 * A line's copies may run in different chains, and then they have been added up already. So a first
 * pass finds what the chains have together, and the factors only make up the rest.
 */
static void correct_factors(struct building *building)
{
	struct source_line *lines = building->shape->lines.entries;
	size_t count = building->shape->lines.count;

	building->sums = calloc(count + 1, sizeof(*building->sums));
	building->shape->failed |= !building->sums;
	if (!building->sums)
		return;
	count_visits(building);
	array_each(slice, &building->slices)
		if (slice->line)
			lines[slice->line - 1].count =
				MAX(lines[slice->line - 1].count,
				    saturated_product(slice->total, slice->duplication));
	for (size_t i = 0; i < count; i++) {
		if (building->sums[i])
			building->factors[i] *= (double)lines[i].count / (double)building->sums[i];
		lines[i].count = 0;
	}
	free(building->sums);
	building->sums = NULL;
}

static void count_entries(struct building *building, const struct binary_counts *counts)
{
	struct inward_branches branches = { 0 };

	building->shape->failed |= !stubs_bypass(&building->placer.stubs, counts, &branches);
	array_each(branch, &branches) {
		struct placed_run run = { 0 };

		if (place_image(branch->from) != place_image(branch->to))
			run.call = placer_place_branch(&building->placer, branch->from, branch->to,
						       (unsigned)branch->kind);
		if (run.call.kind != ENTRY_NONE)
			count_call(building, 0, &run, count_rounded(branch->count));
	}
	array_free(&branches);
}

void source_profile_from_contexts(struct source_profile *profile, struct image *image,
				  enum source_dialect dialect, const struct binary_counts *counts,
				  const struct call_tree *calls, size_t threads)
{
	struct source_profile shape;
	struct building building = { .placer.dialect = dialect, .shape = &shape, .calls = calls };

	source_profile_init(&shape);
	context_tree_init(&building.tree);
	if (placer_init(&building.placer, &shape, image, counts, threads)) {
		shape.failed |= !prepare(&building, counts);
		if (!shape.failed)
			correct_factors(&building);
		if (!shape.failed) {
			count_visits(&building);
			count_entries(&building, counts);
		}
	}
	profile->failed = shape.failed;
	profile->code_bytes = shape.code_bytes;
	profile->placed_bytes = shape.placed_bytes;
	profile->gcc_version = shape.gcc_version;
	profile->merged_namesakes = shape.merged_namesakes;
	profile->merged_namesake = shape.merged_namesake;
	profile->names = shape.names;
	shape.names = (struct names){ 0 };
	placer_free(&building.placer);
	source_profile_free(&shape);
	array_free(&building.slices);
	array_free(&building.found);
	array_free(&building.counted_slices);
	array_free(&building.counted_lines);
	free(building.runs);
	free(building.factors);
	free(building.base_lines);
	free(building.sites);
	context_tree_finish(&building.tree, profile);
	context_tree_free(&building.tree);
}
