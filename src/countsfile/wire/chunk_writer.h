/* Writes the latest version, before compression, from rows that come in order. */
#pragma once

#include "base/text.h"
#include "countsfile/ledger.h"
#include "countsfile/rows.h"

enum {
	CHUNK_COLUMNS = 8
};

/* Set the first three members, and zero the rest. */
struct chunk_writer {
	bool (*write)(void *context, const void *bytes, size_t size); /* it sets the error */
	void *context;
	struct error *error;

	enum row_table table;
	size_t count;
	uint64_t (*columns)[CHUNK_ROWS];
	place_t last_place;
	ARRAY(place_t) callers; /* of the latest row */
	ARRAY(place_t) added_callers;
	struct text packed;
	uint64_t rows[TABLE_END];
};

/* Writes the head and the recordings, whose numbers it adds to the head. */
bool chunk_writer_start(struct chunk_writer *writer, Auxprof__File__Head *head,
			const struct holding *recordings, size_t count);
/* `context` is the writer. A row of TABLE_END completes the file. */
bool chunk_writer_add(void *context, const struct stored_row *row);
void chunk_writer_free(struct chunk_writer *writer);
