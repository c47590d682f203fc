#include "analysis/compiler/source_profile.h"

#include "profile/counts/counts.h"

void source_profile_init(struct source_profile *profile)
{
	*profile = (struct source_profile){ .nodes = TABLE_OF(struct source_node, total),
					    .lines = TABLE_OF(struct source_line, count),
					    .targets = TABLE_OF(struct source_target, count) };
}

void source_profile_free(struct source_profile *profile)
{
	names_free(&profile->names);
	array_free(&profile->files);
	table_free(&profile->nodes);
	table_free(&profile->lines);
	table_free(&profile->targets);
}

uint32_t source_profile_child(struct source_profile *profile, uint32_t parent, location_t call,
			      uint32_t name)
{
	const struct source_node *node =
		table_add(&profile->nodes,
			  &(struct source_node){ .parent = parent, .name = name, .call = call },
			  &profile->failed);

	return node ? table_index(&profile->nodes, node) + 1 : 0;
}

struct source_line *source_profile_line(struct source_profile *profile, uint32_t node,
					location_t location)
{
	struct source_line *line = table_add(
		&profile->lines, &(struct source_line){ .node = node, .location = location },
		&profile->failed);

	return line;
}

/* The nodes that node n is added to are [firsts[n], firsts[n + 1]) of the list. */
struct node_copies {
	ARRAY(uint32_t) list;
	size_t *firsts;
};

static void add_copy(struct source_profile *profile, struct node_copies *copies, uint32_t number,
		     const struct source_node *original)
{
	struct source_node *node = number ? source_node(profile, number) : NULL;

	profile->failed |= !array_push(&copies->list, number);
	if (!node)
		return;
	node->total = saturated_sum(node->total, original->total);
	node->entries = saturated_sum(node->entries, original->entries);
	node->part_entries = saturated_sum(node->part_entries, original->part_entries);
}

/* A copy can land on what is yet to be copied, so the originals are taken from a snapshot. */
static void *snapshot(struct source_profile *profile, const struct table *table)
{
	void *entries = calloc(table->count + 1, table->entry_size);

	profile->failed |= !entries;
	if (entries && table->count)
		memcpy(entries, table->entries, table->count * table->entry_size);
	return entries;
}

static void copy_counts(struct source_profile *profile, const struct node_copies *copies)
{
	struct source_line *lines = snapshot(profile, &profile->lines);
	struct source_target *targets = snapshot(profile, &profile->targets);

	for (size_t i = 0, count = profile->lines.count; !profile->failed && i < count; i++)
		for (size_t j = copies->firsts[lines[i].node];
		     j < copies->firsts[lines[i].node + 1]; j++) {
			struct source_line *line =
				lines[i].dropped
					? NULL
					: source_profile_line(profile, copies->list.items[j],
							      lines[i].location);

			if (!line)
				break;
			line->count = saturated_sum(line->count, lines[i].count);
			line->coldest = saturated_sum(line->coldest, lines[i].coldest);
			line->column = lines[i].column ? lines[i].column : line->column;
			line->is_certain |= lines[i].is_certain;
			line->in_part = saturated_sum(line->in_part, lines[i].in_part);
		}
	for (size_t i = 0, count = profile->targets.count; !profile->failed && i < count; i++)
		for (size_t j = copies->firsts[targets[i].node];
		     j < copies->firsts[targets[i].node + 1]; j++)
			source_profile_add_target(profile, copies->list.items[j],
						  targets[i].location, (uint32_t)targets[i].name,
						  targets[i].count);
	free(lines);
	free(targets);
}

void source_profile_copy_nodes(struct source_profile *profile, const struct node_copy *wanted,
			       size_t wanted_count)
{
	size_t count = wanted_count ? profile->nodes.count : 0, next = 0;
	struct node_copies copies = { .firsts = calloc(count + 2, sizeof(*copies.firsts)) };
	struct source_node *nodes = snapshot(profile, &profile->nodes);

	profile->failed |= !copies.firsts;
	for (size_t number = 1; !profile->failed && number <= count; number++) {
		const struct source_node *node = &nodes[number - 1];

		for (; next < wanted_count && wanted[next].node == number; next++)
			add_copy(profile, &copies,
				 source_profile_child(profile, 0, 0, (uint32_t)wanted[next].name),
				 node);
		for (size_t i = copies.firsts[node->parent];
		     !node->dropped && copies.list.items && i < copies.firsts[node->parent + 1];
		     i++)
			add_copy(profile, &copies,
				 source_profile_child(profile, copies.list.items[i], node->call,
						      node->name),
				 node);
		copies.firsts[number + 1] = copies.list.count;
		if (node->parent && source_node(profile, node->parent)->dropped)
			source_node(profile, (uint32_t)number)->dropped = true;
	}
	if (!profile->failed && copies.list.count)
		copy_counts(profile, &copies);
	array_free(&copies.list);
	free(copies.firsts);
	free(nodes);
}

void source_profile_add_target(struct source_profile *profile, uint32_t node, location_t location,
			       uint32_t name, uint64_t count)
{
	struct source_target *target =
		table_add(&profile->targets, &(struct source_target){ node, location, name, 0 },
			  &profile->failed);

	if (target)
		target->count = saturated_sum(target->count, count);
}

void source_profile_merge_calls(struct source_profile *profile)
{
	table_each(struct source_line, line, &profile->lines)
		line->scratch = 0;
	table_each(const struct source_target, target, &profile->targets) {
		struct source_line *line =
			source_profile_line(profile, (uint32_t)target->node, target->location);

		if (!line)
			return;
		line->scratch = saturated_sum(line->scratch, target->count);
		line->count = MAX(line->count, line->scratch);
		line->dropped = false;
	}
}
