/*
 * Counts files that have been checked, and wait until all inputs are read. They stay compressed, in
 * a scratch file once they are large, and are merged a chunk at a time. Whenever there are many of
 * one generation, they become one of the next, so that a merge never has many sources.
 */
#pragma once

#include "base/io/scratch.h"
#include "countsfile/head.h"
#include "countsfile/ledger.h"
#include "countsfile/profile_rows.h"
#include "countsfile/rows.h"

enum {
	STORE_GENERATIONS = 6
};

struct stored_file {
	uint64_t start, end; /* in its generation's bytes */
	struct head_map map;
};

struct generation {
	struct scratch bytes;
	ARRAY(struct stored_file) files;
};

/* A zeroed one is empty. */
struct store {
	struct generation generations[STORE_GENERATIONS];
	bool is_one_of_many;  /* as under --each: the result is no total, and need not be synced */
	struct ledger ledger; /* of all the inputs, not only of these files */
};

/* Where a new file's bytes are to be appended, before it is added. */
struct scratch *store_bytes(struct store *store);
/* Takes over the file's map, which must keep its order. */
bool store_add(struct store *store, struct profile *profile, struct stored_file *file,
	       struct error *error);
/* Gives the sink one file's rows in the profile's numbers, and not in order. */
bool store_replay(struct store *store, const struct stored_file *file, struct row_sink sink,
		  struct error *error);
bool store_is_empty(const struct store *store);
/* Marks the binaries and events of all the files. */
void store_mark(const struct store *store, struct numbering *numbering);
/* Merges all the files, and the profile's rows unless they are NULL, in the numbers of `numbering`.
 */
bool store_merge(const struct store *store, const struct numbering *numbering,
		 struct profile_rows *extra, struct row_sink sink, struct error *error);
void store_free(struct store *store);
