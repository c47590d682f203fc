/* A sample's branches and callers, from the flow of its window. */
#pragma once

#include "profile/join/join.h"

/* No compiler emits a straight line this long: the two branches do not belong together. */
#define LONGEST_RANGE (UINT64_C(1) << 20)

struct history {
	ARRAY(struct branch) branches; /* of several samples, one after the other */
	ARRAY(struct address) callers;
	ARRAY(uint8_t) links;  /* enum passage_link, for each piece of the latest window */
	uint64_t instructions; /* that its branches cover */
};

/* Where one sample's part of a history lies. The sample has the lengths. */
struct history_slice {
	size_t first_caller, first_branch;
	size_t end_piece; /* see history_end() */
};

/* One past the piece in which the sample was taken; `decoded->first_piece` if there is none. */
size_t history_end(const struct flow *flow, const struct decoded *decoded,
		   const struct sample *sample);
/* These three are false when memory runs out. The first makes room for the window's links. */
bool history_begin(struct history *history, const struct decoded *decoded);
bool history_add_callers(struct history *history, struct history_slice *slice,
			 struct sample *sample, struct call_stack *stack, size_t limit);
/* Needs the links. It also gives a leaf to a sample that has no IP. */
bool history_add_branches(struct history *history, struct history_slice *slice,
			  struct sample *sample, const struct flow *flow,
			  const struct decoded *decoded, size_t limit);
/* Points the sample at its callers and branches, until the history next grows. */
void history_attach(const struct history *history, const struct history_slice *slice,
		    struct sample *sample);
/* Counts branches, newest first, and the ranges between them. */
void history_count(const struct branch *branches, size_t count, struct tally_user user,
		   uint64_t weight);
void history_free(struct history *history);

static inline struct branch branch_of(const struct flow *flow, const struct piece *piece,
				      const struct run *run)
{
	return (struct branch){ .from = { flow_address(flow, piece, run->end), run->end },
				.to = { flow_address(flow, piece, run->target), run->target },
				.kind = run->exit };
}
