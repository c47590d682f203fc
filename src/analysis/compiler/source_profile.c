#include "analysis/compiler/source_profile.h"

#include "analysis/compiler/address_counts.h"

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
		table_intern(&profile->nodes,
			     &(struct source_node){ .parent = parent, .name = name, .call = call });

	profile->failed |= !node;
	return node ? table_index(&profile->nodes, node) + 1 : 0;
}

struct source_line *source_profile_line(struct source_profile *profile, uint32_t node,
					location_t location)
{
	struct source_line *line = table_intern(
		&profile->lines, &(struct source_line){ .node = node, .location = location });

	profile->failed |= !line;
	return line;
}

void source_profile_raise(struct source_profile *profile, uint32_t node, location_t location,
			  uint64_t copy, uint64_t count)
{
	struct source_line *line = source_profile_line(profile, node, location);

	if (!line)
		return;
	if (line->copy != copy)
		line->copy_count = 0;
	line->copy = copy;
	if (count > line->copy_count) {
		line->count = saturated_sum(line->count, count - line->copy_count);
		line->copy_count = count;
	}
}

void source_profile_add_target(struct source_profile *profile, uint32_t node, location_t location,
			       uint32_t name, uint64_t count)
{
	struct source_target *target =
		table_intern(&profile->targets, &(struct source_target){ node, location, name, 0 });

	profile->failed |= !target;
	if (target)
		target->count = saturated_sum(target->count, count);
}

void source_profile_merge_calls(struct source_profile *profile)
{
	for (size_t i = 0; i < profile->lines.count; i++)
		((struct source_line *)table_at(&profile->lines, i))->copy_count = 0;
	for (size_t i = 0; i < profile->targets.count; i++) {
		const struct source_target *target = table_at(&profile->targets, i);
		struct source_line *line =
			source_profile_line(profile, (uint32_t)target->node, target->location);

		if (!line)
			return;
		line->copy_count = saturated_sum(line->copy_count, target->count);
		line->count = MAX(line->count, line->copy_count);
	}
}
