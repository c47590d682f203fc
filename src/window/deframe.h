/* Splits the 16-byte frames of a CoreSight formatter into one stream per trace ID. */
#pragma once

#include "window/unit.h"

enum {
	FRAME_SIZE = 16
};

struct byte_stream {
	uint8_t *items;
	size_t count, capacity;
};

/* A zeroed one is ready for use. */
struct deframer {
	struct byte_stream streams[TRACE_ID_COUNT];
	uint8_t id; /* 0, the ID of padding, until the first ID byte */
	bool id_seen;
	uint64_t unowned; /* bytes before the first ID byte */
};

/*
 * Appends whole frames to the streams, and stops after a barrier, which the driver puts where the
 * sink lost trace. Returns the bytes consumed, or SIZE_MAX when memory runs out.
 */
size_t deframe(struct deframer *deframer, const uint8_t *bytes, size_t size, bool *barrier);
void deframer_free(struct deframer *deframer);
