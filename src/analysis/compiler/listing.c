#include "analysis/compiler/listing.h"

#include "base/sort.h"

#include <string.h>

static int by_text(const void *left, const void *right, void *names)
{
	return strcmp(names_at(names, *(const uint32_t *)left),
		      names_at(names, *(const uint32_t *)right));
}

/* A dropped node stays in the tree while any node under it is kept. */
static bool list_nodes(struct source_listing *listing)
{
	const struct source_profile *profile = listing->profile;

	for (uint32_t number = (uint32_t)profile->nodes.count; number; number--) {
		const struct source_node *node = source_node(profile, number);

		if (node->dropped && !listing->starts[number + 1].children)
			continue;
		listing->starts[node->parent + 1].children++;
		listing->positions[node->name] = 1;
		if (!array_push(&listing->nodes, (struct listed_node){ node->parent, node->call,
								       node->name, number }))
			return false;
	}
	return true;
}

static bool list_counts(struct source_listing *listing)
{
	const struct source_profile *profile = listing->profile;

	table_each(const struct source_line, line, &profile->lines) {
		if (line->dropped || source_node(profile, (uint32_t)line->node)->dropped)
			continue;
		listing->starts[line->node + 1].lines++;
		if (!array_push(&listing->lines,
				(struct listed_line){ line->node, line->location, line->count }))
			return false;
	}
	table_each(const struct source_target, target, &profile->targets) {
		if (source_node(profile, (uint32_t)target->node)->dropped)
			continue;
		listing->starts[target->node + 1].targets++;
		listing->positions[target->name] = 1;
		if (!array_push(&listing->targets, *target))
			return false;
	}
	return true;
}

static bool number_names(struct source_listing *listing)
{
	const struct names *names = &listing->profile->names;

	for (uint32_t number = 0; number < names_count(names); number++)
		if (listing->positions[number] && !array_push(&listing->names, number))
			return false;
	if (listing->names.count)
		qsort_r(listing->names.items, listing->names.count, sizeof(*listing->names.items),
			by_text, (void *)names);
	for (uint32_t i = 0; i < listing->names.count; i++)
		listing->positions[listing->names.items[i]] = i;
	array_each(node, &listing->nodes)
		node->name = listing->positions[node->name];
	array_each(target, &listing->targets)
		target->name = listing->positions[target->name];
	return true;
}

bool source_listing_make(struct source_listing *listing, const struct source_profile *profile)
{
	*listing = (struct source_listing){
		.profile = profile,
		.positions = calloc(names_count(&profile->names) + 1, sizeof(*listing->positions)),
		.starts = calloc(profile->nodes.count + 2, sizeof(*listing->starts)),
	};
	if (!listing->positions || !listing->starts || !list_nodes(listing) ||
	    !list_counts(listing) || !number_names(listing))
		return false;
	array_sort_by_key(&listing->nodes, node);
	array_sort_by_key(&listing->lines, count);
	array_sort_by_key(&listing->targets, count);
	for (size_t node = 1; node <= profile->nodes.count + 1; node++) {
		listing->starts[node].children += listing->starts[node - 1].children;
		listing->starts[node].lines += listing->starts[node - 1].lines;
		listing->starts[node].targets += listing->starts[node - 1].targets;
	}
	return true;
}

void source_listing_free(struct source_listing *listing)
{
	array_free(&listing->names);
	array_free(&listing->nodes);
	array_free(&listing->lines);
	array_free(&listing->targets);
	free(listing->positions);
	free(listing->starts);
}

size_t source_listing_targets(const struct source_listing *listing, size_t first,
			      const struct listed_line *line)
{
	size_t end = first;

	while (end < listing->starts[line->node + 1].targets &&
	       listing->targets.items[end].location == line->location)
		end++;
	return end - first;
}
