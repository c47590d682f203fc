/* The source profile of a binary's counts, in which only inlined calls are told apart. */
#pragma once

#include "analysis/compiler/placer.h"

/* Adds only the lines, to a placer's profile. */
void flat_add_lines(struct placer *placer, const struct binary_counts *counts);
/* `profile` is newly initialised. It stays empty if the binary has no debug information. */
void source_profile_from_counts(struct source_profile *profile, struct image *image,
				enum source_dialect dialect, const struct binary_counts *counts,
				size_t threads);
