/* The source profile in which a function is counted apart for each chain of callers that is hot. */
#pragma once

#include "analysis/compiler/context/call_tree.h"
#include "analysis/compiler/placer.h"

/* Like source_profile_from_counts(). The tree's visits are summed. */
void source_profile_from_contexts(struct source_profile *profile, struct image *image,
				  enum source_dialect dialect, const struct binary_counts *counts,
				  const struct call_tree *calls, size_t threads);
