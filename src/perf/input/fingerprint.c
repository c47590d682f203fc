#include "perf/input/fingerprint.h"

#include "base/array.h"

bool hasher_init(struct hasher *hasher, struct error *error)
{
	*hasher = (struct hasher){ .state = XXH3_createState() };
	return (hasher->state && XXH3_64bits_reset(hasher->state) == XXH_OK) || fail_memory(error);
}

void hasher_add(struct hasher *hasher, const uint8_t *bytes, size_t size)
{
	size_t first = 0;

	if (hasher->size < FINGERPRINT_BEGINNING) {
		first = (size_t)MIN(size, FINGERPRINT_BEGINNING - hasher->size);
		XXH3_64bits_update(hasher->state, bytes, first);
		hasher->beginning = XXH3_64bits_digest(hasher->state);
	}
	XXH3_64bits_update(hasher->state, bytes + first, size - first);
	hasher->size += size;
}

struct fingerprint hasher_fingerprint(const struct hasher *hasher)
{
	return (struct fingerprint){ hasher->beginning, XXH3_64bits_digest(hasher->state) };
}

void hasher_free(struct hasher *hasher)
{
	XXH3_freeState(hasher->state);
	hasher->state = NULL;
}
