/* Counts files as inputs. */
#pragma once

#include "countsfile/store.h"
#include "perf/input/source.h"

/* What is wanted of them. */
struct counts_use {
	bool counts, stacks;
	bool merges;   /* the writer merges the store itself, and never spells a stack out */
	bool selected; /* only the counts of the binary that --binary names */
};

/* By its first few KiB. */
bool counts_file_detect(const uint8_t *start, size_t size);
/*
 * Checks a whole file, and adds it to the profile or to the store. With ERROR_INPUT it has added
 * no count.
 */
bool counts_file_read(struct source *source, struct counts_use use, struct profile *profile,
		      struct store *store, struct error *error);
/* Moves what the store holds into the profile, once all inputs are read. */
bool counts_files_load(struct store *store, struct counts_use use, struct profile *profile,
		       struct error *error);
