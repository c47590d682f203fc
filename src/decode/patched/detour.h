/*
 * Some sites are never decided: one version jumps, and the other has a test that always goes to the
 * same place. All versions are then followed side by side, an atom at a time. Where they meet
 * again, the flow goes on, and only the few branches between are lost.
 */
#pragma once

#include "code/blocks.h"

enum {
	MAX_DETOUR_WAYS = 8
};

enum detour_state {
	DETOUR_GOES_ON,
	DETOUR_REJOINS, /* at the first offset */
	DETOUR_FAILS,	/* no way is left, or one leaves the function or is too long */
};

struct detour {
	struct image *image;
	uint64_t offsets[MAX_DETOUR_WAYS];
	unsigned ways, atoms;
};

static inline struct detour detour_from(struct image *image, uint64_t site)
{
	return (struct detour){ image, { site }, 1, 0 };
}

enum detour_state detour_take_atom(struct detour *detour, struct table *long_blocks,
				   const struct facts *facts, bool taken);
