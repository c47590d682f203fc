/* Reads the rows of versions 2 and 3 a chunk at a time, and checks each. */
#pragma once

#include "countsfile/ledger.h"
#include "countsfile/rows.h"
#include "countsfile/wire/inflater.h"

/* Set `inflater`, and zero the rest. */
struct chunk_reader {
	struct rows rows; /* first, so that a step finds the reader */
	struct inflater inflater;
	Auxprof__File__Head *head;
	/* Optional: what the rows' binaries and events are to be called, by the file's numbers. */
	const uint32_t *binary_numbers, *event_numbers;

	Auxprof__File__Chunk *chunk;
	size_t next, count, next_caller;
	struct stored_row stored; /* the row at hand, as the file has it */
	ARRAY(place_t) callers;
	ARRAY(place_t) renumbered_callers;
};

/* From just after the version, it reads the head. */
bool chunk_reader_start(struct chunk_reader *reader, struct error *error);
/* Then it reads the recordings, for the ledger if there is one. The first step is the caller's. */
bool chunk_reader_offer(struct chunk_reader *reader, struct ledger *ledger, struct error *error);
void chunk_reader_free(struct chunk_reader *reader);
