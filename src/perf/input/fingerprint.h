/* Hashes that tell one input's bytes from another's. Counts files store them. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <xxhash.h>

enum {
	FINGERPRINT_BEGINNING = 64 << 10
};

/*
 * XXH3 of the first FINGERPRINT_BEGINNING bytes, and of all of them. The first shows early on
 * that a stream is like no other, so that it can be converted as it arrives.
 */
struct fingerprint {
	uint64_t beginning, content;
};

/* A zeroed one may be freed. */
struct hasher {
	XXH3_state_t *state;
	uint64_t size, beginning;
};

bool hasher_init(struct hasher *hasher, struct error *error);
void hasher_add(struct hasher *hasher, const uint8_t *bytes, size_t size);
/* Of the bytes so far. */
struct fingerprint hasher_fingerprint(const struct hasher *hasher);
void hasher_free(struct hasher *hasher);
