/* A counter for each step, which is all that counting costs until the steps are taken apart. */
#pragma once

#include "decode/flow.h"
#include "profile/counts.h"

/* A zeroed one is empty. */
struct tally {
	ARRAY(uint64_t) by_step;
};

/* False when memory runs out. */
bool tally_add(struct tally *tally, const struct flow *flow, const struct steps *steps,
	       const struct piece *piece, uint64_t weight);
/* Moves it all into `counts`. */
void tally_flush(struct tally *tally, const struct steps *steps, struct counts *counts);
