/* Ranges and branches that are estimated from plain samples, for formats that need executions. */
#pragma once

#include "profile/counts/counts.h"
#include "profile/stack/stacks.h"

/* Adds to empty counts, and sorts them. A failure is noted in them. */
void counts_from_samples(struct counts *counts, const struct stacks *stacks, struct images *images);
