/*
 * The trace of `simpleperf record -z`: a zstd frame for each AUXTRACE record. A frame is unpacked
 * once for its size, which nothing states. Its AUX records may come up only at the end of the file,
 * so it is then unpacked again, and only each buffer's latest frame stays in memory.
 */
#pragma once

#include "base/notes.h"
#include "base/text.h"
#include "perf/input/source.h"
#include "perf/record.h"

enum {
	UNPACKED_FRAMES = 64
};

struct packed_frame {
	uint64_t position, packed_size, size;
	uint32_t slot;
};

/* A zeroed one is empty. */
struct packed_trace {
	ARRAY(struct packed_frame) frames;
	struct unpacked_frame {
		size_t number; /* from 1 */
		struct text bytes;
	} slots[UNPACKED_FRAMES];
	uint64_t work; /* the bytes unpacked so far */
	bool has_damage;
};

/* Takes an AUXTRACE record as the next frame, and gives it the size that it has unpacked. */
bool packed_trace_add(struct packed_trace *trace, const struct source *source,
		      struct perf_record *record, struct notes *notes, struct error *error);
/* `position` is as if the frame stood unpacked in the file. */
bool packed_trace_read(struct packed_trace *trace, const struct source *source, size_t frame,
		       uint64_t position, void *bytes, size_t size, struct error *error);
void packed_trace_free(struct packed_trace *trace);
