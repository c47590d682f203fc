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

/* What a file's head says. All are 0 if it cannot be read, and before version 3 all but the first.
 */
struct counts_survey {
	uint32_t version;
	uint64_t recordings, parts;
};

/* By its first few KiB. */
bool counts_file_detect(const uint8_t *start, size_t size);
struct counts_survey counts_file_survey(struct source *source);
/* Only offers the recordings that it lists. False if it lists none, or with `error` set. */
bool counts_file_offer(struct source *source, struct ledger *ledger, struct error *error);
/*
 * Checks a whole file, and adds it to the profile or to the store. False with no error if the
 * ledger has it left out. Then, and with ERROR_INPUT, it has added no count.
 */
bool counts_file_read(struct source *source, struct counts_use use, struct profile *profile,
		      struct store *store, struct error *error);
/* Moves what the store holds into the profile, once all inputs are read. */
bool counts_files_load(struct store *store, struct counts_use use, struct profile *profile,
		       struct error *error);
