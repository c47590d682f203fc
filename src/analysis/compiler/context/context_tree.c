#include "analysis/compiler/context/context_tree.h"

#include "analysis/compiler/count_summary.h"
#include "profile/counts/counts.h"

void context_tree_init(struct context_tree *tree)
{
	*tree = (struct context_tree){ 0 };
	source_profile_init(&tree->bases);
	tree->failed = !array_push(&tree->contexts, (struct context){ 0 });
}

void context_tree_free(struct context_tree *tree)
{
	array_free(&tree->contexts);
	array_free(&tree->lines);
	array_free(&tree->targets);
	source_profile_free(&tree->bases);
}

static struct site caller_of(const struct context *contexts, struct site site)
{
	return (struct site){ contexts[site.node].parent, contexts[site.node].call };
}

/* Whether the `length` calls that end at `a` are the same as those that end at `b`. */
static bool same_calls(const struct context *contexts, struct site a, struct site b, size_t length)
{
	for (; length && b.node && a.location == b.location &&
	       contexts[a.node].name == contexts[b.node].name;
	     length--) {
		a = caller_of(contexts, a);
		b = caller_of(contexts, b);
	}
	return !length;
}

/* Calls that repeat those just before them are left out, as llvm-profgen has it. */
static struct site fold_recursion(const struct context *contexts, struct site site)
{
	struct site earlier = site;

	for (size_t length = 1; earlier.node; length++) {
		earlier = caller_of(contexts, earlier);
		if (earlier.location == site.location &&
		    same_calls(contexts, site, earlier, length))
			return earlier;
	}
	return site;
}

uint32_t context_tree_call(struct context_tree *tree, struct site site, uint32_t callee)
{
	uint64_t path = hash_mix(hash_mix(0, site.location), callee);
	struct context *contexts;
	uint32_t *link;

	tree->failed |= tree->contexts.count == UINT32_MAX || !array_reserve(&tree->contexts, 1);
	if (tree->failed)
		return 0;
	contexts = tree->contexts.items;
	site = fold_recursion(contexts, site);
	for (link = &contexts[site.node].children; *link; path <<= 1) {
		if (contexts[*link].call == site.location && contexts[*link].name == callee)
			return *link;
		link = &contexts[*link].siblings[path >> 63];
	}
	*link = (uint32_t)tree->contexts.count++;
	contexts[*link] = (struct context){ site.location, site.node, .name = callee };
	return *link;
}

uint32_t context_tree_line(struct context_tree *tree, uint32_t name, location_t location)
{
	const struct source_line *line = source_profile_line(&tree->bases, name, location);

	tree->failed |= !line;
	return line ? table_index(&tree->bases.lines, line) : 0;
}

uint32_t context_tree_target(struct context_tree *tree, uint32_t name, location_t location,
			     uint32_t callee)
{
	const struct source_target *target =
		table_add(&tree->bases.targets,
			  &(struct source_target){ name, location, callee, 0 }, &tree->failed);

	return target ? table_index(&tree->bases.targets, target) : 0;
}

void context_tree_count_line(struct context_tree *tree, struct context_count count)
{
	struct source_line *lines = tree->bases.lines.entries;
	struct context *context;

	tree->failed = tree->failed || !array_push(&tree->lines, count);
	if (tree->failed)
		return;
	context = &tree->contexts.items[count.context];
	lines[count.base].count = saturated_sum(lines[count.base].count, count.count);
	if (!context->first_line ||
	    lines[count.base].location < lines[context->first_line - 1].location) {
		context->first_line = count.base + 1;
		context->first_count = 0;
	}
	if (context->first_line == count.base + 1)
		context->first_count = saturated_sum(context->first_count, count.count);
}

void context_tree_count_target(struct context_tree *tree, struct context_count count)
{
	struct source_target *targets = tree->bases.targets.entries;

	tree->failed = tree->failed || !array_push(&tree->targets, count);
	if (!tree->failed)
		targets[count.base].count = saturated_sum(targets[count.base].count, count.count);
}

/* No branch enters an inlined call, or one from before the trace: its first line must tell. */
static void infer_calls(struct context_tree *tree)
{
	for (size_t number = tree->contexts.count; !tree->failed && --number;) {
		const struct context *own = &tree->contexts.items[number];
		struct context *parent = &tree->contexts.items[own->parent];
		uint64_t calls = MAX(own->first_count, 1);

		if (!own->parent || own->entries)
			continue;
		parent->total = saturated_sum(parent->total, calls);
		context_tree_count_line(
			tree, (struct context_count){
				      own->parent, context_tree_line(tree, parent->name, own->call),
				      calls });
		context_tree_count_target(
			tree, (struct context_count){
				      own->parent,
				      context_tree_target(tree, parent->name, own->call, own->name),
				      calls });
	}
}

static uint64_t least_hot_count(struct context_tree *tree)
{
	const struct table *lines = &tree->bases.lines;
	uint64_t *counts = calloc(lines->count + 1, sizeof(*counts)), least = 0;

	tree->failed |= !counts;
	for (size_t i = 0; counts && i < lines->count; i++)
		counts[i] = ((const struct source_line *)table_at(lines, i))->count;
	if (counts)
		least = summary_of_lines(counts, lines->count).cutoffs[SUMMARY_HOT].least;
	free(counts);
	return least;
}

static bool is_hot(const struct context *context, uint64_t least)
{
	return context->parent && context->total >= least;
}

/* `nodes` gets the node of each hot context, and of those above one. */
static void add_nodes(const struct context_tree *tree, uint64_t least, uint32_t *nodes,
		      struct source_profile *profile)
{
	const struct context *contexts = tree->contexts.items;

	for (size_t number = tree->contexts.count; --number;)
		if (nodes[number] || is_hot(&contexts[number], least))
			nodes[number] = nodes[contexts[number].parent] = 1;
	nodes[0] = 0;
	for (size_t number = 1; number < tree->contexts.count && !profile->failed; number++) {
		const struct context *own = &contexts[number];
		bool hot = is_hot(own, least);
		struct source_node *node;
		uint32_t counted;

		if (nodes[number])
			nodes[number] = source_profile_child(profile, nodes[own->parent], own->call,
							     own->name);
		counted = hot ? nodes[number] : source_profile_child(profile, 0, 0, own->name);
		if (profile->failed)
			return;
		if (nodes[number] && own->parent)
			source_node(profile, nodes[number])->dropped = !hot;
		node = source_node(profile, counted);
		node->total = saturated_sum(node->total, own->total);
		node->entries = saturated_sum(node->entries, own->entries);
		node->inlined = hot && own->inlined;
	}
	for (size_t number = 1; number < tree->contexts.count; number++)
		nodes[number] = is_hot(&contexts[number], least) ? nodes[number] : 0;
}

static void add_line(struct source_profile *profile, uint32_t node, location_t location,
		     uint64_t count)
{
	struct source_line *line = source_profile_line(profile, node, location);

	if (line)
		line->count = saturated_sum(line->count, count);
}

/* Moves the hot contexts' counts out of the bases, and then adds what is left. */
static void add_counts(struct context_tree *tree, const uint32_t *nodes,
		       struct source_profile *profile)
{
	struct source_line *lines = tree->bases.lines.entries;
	struct source_target *targets = tree->bases.targets.entries;

	array_each(own, &tree->lines) {
		if (!nodes[own->context])
			continue;
		add_line(profile, nodes[own->context], lines[own->base].location, own->count);
		lines[own->base].count -= MIN(lines[own->base].count, own->count);
	}
	array_each(own, &tree->targets) {
		struct source_target *target = &targets[own->base];

		if (!nodes[own->context])
			continue;
		source_profile_add_target(profile, nodes[own->context], target->location,
					  (uint32_t)target->name, own->count);
		target->count -= MIN(target->count, own->count);
	}
	for (size_t i = 0; i < tree->bases.lines.count; i++)
		if (lines[i].count)
			add_line(profile,
				 source_profile_child(profile, 0, 0, (uint32_t)lines[i].node),
				 lines[i].location, lines[i].count);
	for (size_t i = 0; i < tree->bases.targets.count; i++)
		if (targets[i].count)
			source_profile_add_target(
				profile,
				source_profile_child(profile, 0, 0, (uint32_t)targets[i].node),
				targets[i].location, (uint32_t)targets[i].name, targets[i].count);
}

void context_tree_finish(struct context_tree *tree, struct source_profile *profile)
{
	uint32_t *nodes = tree->failed ? NULL : calloc(tree->contexts.count, sizeof(*nodes));
	uint64_t least;

	infer_calls(tree);
	least = least_hot_count(tree);
	profile->failed |= !nodes || tree->failed;
	if (!profile->failed)
		add_nodes(tree, least, nodes, profile);
	if (!profile->failed) {
		add_counts(tree, nodes, profile);
		source_profile_merge_calls(profile);
	}
	free(nodes);
}
