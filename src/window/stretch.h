/*
 * Matches AUX records, each of which marks a stretch of trace, with the AUXTRACE records that
 * hold the bytes. Either can come first, and snapshots can hold the same bytes several times.
 */
#pragma once

#include "base/table.h"
#include "perf/record.h"
#include "window/window.h"

/* Bytes of a buffer that are somewhere in the file. */
struct extent {
	uint64_t offset, size;
	uint64_t position;
	uint32_t part;
};

struct aux_buffer {
	uint64_t key;		      /* its CPU, or its thread */
	ARRAY(struct extent) extents; /* from `first_extent` on */
	size_t first_extent;
	uint64_t used_until; /* an offset: nothing is decoded twice */
	uint64_t last_stamp; /* of its latest AUX record */
	uint64_t open_since; /* the stamp from which it has unannounced trace, or UINT64_MAX */
	int32_t cpu, tid;
	bool lost_tail; /* its latest stretch was truncated */
};

struct stretch {
	uint64_t start, end; /* offsets in its buffer; `start` advances as it is read */
	uint64_t flags;
	uint64_t position; /* of its record */
	struct moment moment;
	int32_t pid, tid, cpu;
	enum window_owner owner;
	bool after_loss;
	struct aux_buffer *buffer; /* lasts until the next record is added */
};

struct aux_totals {
	uint64_t bytes;		    /* in AUXTRACE records */
	uint64_t used_bytes;	    /* of those, in a stretch */
	uint64_t missing_bytes;	    /* announced by an AUX record, but not in the file */
	uint64_t overwritten_bytes; /* the same, in a snapshot */
	uint64_t extents, stretches, truncated;
};

struct stretches {
	struct table buffers;
	ARRAY(struct stretch) waiting; /* from `first_waiting` on */
	size_t first_waiting,
		past_round; /* those before `past_round` have seen the end of their round */
	bool timed, cpu_wide, per_thread, ended;
	struct aux_totals totals;
};

void stretches_init(struct stretches *stretches, bool timed);
void stretches_free(struct stretches *stretches);
/* Ignores a record that says nothing about AUX buffers. False when memory runs out. */
bool stretches_add(struct stretches *stretches, const struct perf_record *record);
/* There are no more records. False when memory runs out. */
bool stretches_end(struct stretches *stretches);
/* The next stretch, once its bytes have come or will never come. */
bool stretches_next(struct stretches *stretches, struct stretch *stretch);
/* The stretch's next bytes, at most `limit` of them. Sets `after_loss` if some are skipped. */
bool stretches_take(struct stretches *stretches, struct stretch *stretch, size_t limit,
		    struct extent *bytes);
/* The earliest stamp that trace which is still to come can have. */
uint64_t stretches_oldest_stamp(const struct stretches *stretches);
