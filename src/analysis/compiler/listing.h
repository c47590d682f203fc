/* A source profile in the order in which it is written, which depends only on what it holds. */
#pragma once

#include "analysis/compiler/source_profile.h"

struct listed_node {
	uint64_t parent;
	location_t call;
	uint64_t name;
	uint64_t node;
};

struct listed_line {
	uint64_t node;
	location_t location;
	uint64_t count;
};

/* Where a node's items begin in each list. They end where those of the next node begin. */
struct listed_starts {
	uint32_t children, lines, targets;
};

/* Names are numbered by their position in `names`, except in the profile's own nodes. */
struct source_listing {
	const struct source_profile *profile;
	ARRAY(uint32_t) names; /* the profile's numbers of those in use, in byte order */
	uint32_t *positions;   /* in `names`, by the profile's number */
	ARRAY(struct listed_node) nodes;
	ARRAY(struct listed_line) lines;
	ARRAY(struct source_target) targets;
	struct listed_starts *starts; /* by node; the children of node 0 are the functions */
};

/* A dropped node has nothing listed but its children. False when memory runs out. */
bool source_listing_make(struct source_listing *listing, const struct source_profile *profile);
void source_listing_free(struct source_listing *listing);
/* How many of the targets from `first` on belong to a line. */
size_t source_listing_targets(const struct source_listing *listing, size_t first,
			      const struct listed_line *line);

static inline const char *source_listing_name(const struct source_listing *listing, size_t position)
{
	return names_at(&listing->profile->names, listing->names.items[position]);
}
