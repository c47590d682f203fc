/* Keeps the books of delivery: an input's counters, and the evidence that it adds to the profile.
 */
#pragma once

#include "pipeline/batch.h"

/* These two are false when memory runs out. The first takes a job of any kind. */
bool account_window(const struct batch *batch, const struct job *job);
/* Once the sample has its history. */
bool account_sample(const struct batch *batch, const struct job *job);
/* Once delivery's counters hold the reader's too. */
void account_input(struct input *input);
/* After a counts file. False when memory runs out. */
bool account_stored_binaries(struct target *target, bool needs_names);
