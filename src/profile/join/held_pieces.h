/* Pieces of flow that wait for their turn by time, in memory and then in a scratch file. */
#pragma once

#include "base/io/scratch.h"
#include "decode/flow.h"
#include "perf/clock.h"

struct held_piece {
	uint64_t time, end_time; /* in ticks */
	bool is_loss;		 /* of trace between those two: the rest is unused */
	struct piece piece;
	struct perf_clock clock;
	uint64_t closing_time;
	int32_t cpu;
	bool perf_clock;
	bool ordered;	 /* its time is its own, and not just that of the piece before */
	bool after_loss; /* on its CPU, with no time to say where that ended */
	bool stays;	 /* it directly follows another piece of its thread on its CPU */
};

/* A zeroed one is empty. */
struct held_pieces {
	ARRAY(struct held_entry) heap;
	ARRAY(uint8_t) buffer;
	struct scratch scratch;
	uint64_t added;
	size_t bytes_in_memory, count_in_file;
};

/* Copies the piece's part of the flow, which is NULL for a loss. */
bool held_pieces_add(struct held_pieces *held, const struct held_piece *piece,
		     const struct flow *flow, struct error *error);
bool held_pieces_any_by(const struct held_pieces *held, uint64_t time);
/* Takes the earliest, or the first of several, and makes it the only piece of the flow. */
bool held_pieces_take(struct held_pieces *held, struct held_piece *piece, struct flow *flow,
		      struct error *error);
void held_pieces_free(struct held_pieces *held);
