/*
 * A worker's idea of the code that a kernel runs, and how that changes within the window at hand.
 * A window is decoded with what is believed. Only if that leaves a site undecided, or disagrees
 * with the trace, is the window searched for what it shows, and decoded again.
 */
#pragma once

#include "decode/patched/atom_search.h"
#include "window/window.h"

/* It holds from the address packet at the offset on. */
struct fact_change {
	uint64_t offset;
	fact_t fact;
	uint64_t value; /* enum fact_value */
};

/* A zeroed one is ready for patching_believe(). */
struct patching {
	struct facts beliefs; /* as the last window left them */

	const struct window *window;
	struct facts steady;		   /* those that hold throughout it */
	ARRAY(struct fact_change) changes; /* of the others */
	ARRAY(size_t) misfits; /* offsets of the addresses whose atoms fit no version of the code */
	struct table links;

	/* Of one pass through it. */
	struct facts current;
	size_t next_change, next_misfit;
	uint8_t variant;

	/* They decide how fast it goes, and nothing else. */
	struct table slow_visits;
	size_t slow_visit_count;
	struct recent_block *recent_blocks;

	struct inference *inference; /* kept for its memory */
	bool failed;		     /* memory ran out */
};

/* A block as it stands in the running kernel. */
struct running_block {
	struct block block;
	bool is_undecided;	 /* then the block is empty */
	bool is_import;		 /* then the block has no target */
	struct import_link link; /* but this has */
};

void patching_free(struct patching *patching);
/* For the windows to come. */
void patching_believe(struct patching *patching, const struct facts *facts);
void patching_open(struct patching *patching, const struct window *window);
/* Before each pass. It chooses the variant of the graph. */
void patching_rewind(struct patching *patching, struct graph *graph);
/* Brings `current` up to the packet at the offset. */
void patching_advance(struct patching *patching, size_t offset);
struct running_block patching_block(struct patching *patching, struct learner *learner,
				    const struct view *view, uint64_t address, size_t offset);
struct import_link patching_link(struct patching *patching, uint64_t address, uint64_t import);
/* The first of the misfits at or after the offset, or SIZE_MAX. */
static inline size_t patching_next_misfit(struct patching *patching, size_t offset)
{
	for (; patching->next_misfit < patching->misfits.count; patching->next_misfit++)
		if (patching->misfits.items[patching->next_misfit] >= offset)
			return patching->misfits.items[patching->next_misfit];
	return SIZE_MAX;
}

/* Whether the losses of a first pass are of a kind that a search may cure. */
bool patching_wants_search(const struct patching *patching, const struct flow *flow,
			   const struct decoded *decoded);
/* Notes the sites that are still undecided after one that found nothing. */
void patching_note_ties(struct patching *patching, const struct flow *flow,
			const struct decoded *decoded);

/* In inference.c. Searches the window after a first pass. True if another pass would do better. */
bool patching_infer(struct patching *patching, struct table *long_blocks, const struct flow *flow,
		    const struct decoded *decoded);
void inference_free(struct inference *inference);
