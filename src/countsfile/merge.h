/* Merges sorted rows, holding one row of each source at a time. */
#pragma once

#include "countsfile/rows.h"

/* It sets the error when it fails. */
struct row_sink {
	bool (*add)(void *context, const struct stored_row *row);
	void *context;
};

/* Adds up the rows with equal keys, and ends with TABLE_END. It reorders `sources`. */
bool rows_merge(struct rows **sources, size_t count, struct row_sink sink, struct error *error);
