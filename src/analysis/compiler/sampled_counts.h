/* Ranges and branches that are estimated from plain samples, for formats that need executions. */
#pragma once

#include "profile/counts/counts.h"
#include "profile/stack/stacks.h"

struct weighted_place {
	place_t place;
	uint64_t samples, weight;
};

struct weighted_places {
	struct weighted_place *items;
	size_t count, capacity;
};

/* Where plain samples fell, in order and with no place twice. False when memory runs out. */
bool weighted_places_gather(struct weighted_places *places, const struct stacks *stacks);
/* Adds to empty counts, and sorts them. A failure is noted in them. */
void counts_from_samples(struct counts *counts, const struct stacks *stacks, struct images *images);
