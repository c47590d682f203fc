/* Address ranges that may nest, searched for the innermost one around an address. */
#include "symbol/symbol_internal.h"

static int outer_first(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	if (a->start != b->start)
		return ORDER(a->start, b->start);
	return a->end != b->end ? ORDER(b->end, a->end) : ORDER(a->value, b->value);
}

/* Of span `number` and those around it, the innermost that reaches past `address`. */
static uint32_t reaching(const struct spans *spans, uint32_t number, uint64_t address)
{
	while (number && spans->items[number - 1].end <= address)
		number = spans->items[number - 1].enclosing;
	return number;
}

void spans_index(struct spans *spans)
{
	array_sort(spans, outer_first);
	for (uint32_t i = 0; i < spans->count; i++)
		spans->items[i].enclosing = reaching(spans, i, spans->items[i].start);
}

const struct span *spans_find(const struct spans *spans, uint64_t address)
{
	uint32_t after = (uint32_t)array_search(span, spans, span->start <= address);

	after = reaching(spans, after, address);
	return after ? &spans->items[after - 1] : NULL;
}

bool spans_overlap(const struct spans *spans, uint64_t start, uint64_t end)
{
	return reaching(spans, (uint32_t)array_search(span, spans, span->start < end), start) != 0;
}
