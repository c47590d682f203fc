/* Address ranges that may nest, searched for the innermost one around an address. */
#pragma once

#include "base/array.h"

#include <stdint.h>

struct span {
	uint64_t start, end;
	uint32_t value;	    /* of two equal ranges, the one with the greater value is inside */
	uint32_t enclosing; /* an index plus 1, or 0 */
};

/* A zeroed one is empty. Add to it with array_push(), then call spans_index(). */
struct spans {
	struct span *items;
	size_t count, capacity;
};

void spans_index(struct spans *spans);
bool spans_overlap(const struct spans *spans, uint64_t start, uint64_t end);
const struct span *spans_find(const struct spans *spans, uint64_t address);
