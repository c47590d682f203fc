#include "decode/flow.h"

void flow_clear(struct flow *flow)
{
	flow->steps.count = flow->pieces.count = flow->views.count = flow->times.count =
		flow->cycles.count = flow->losses.count = flow->paces.count = 0;
}

void flow_free(struct flow *flow)
{
	array_free(&flow->steps);
	array_free(&flow->pieces);
	array_free(&flow->views);
	array_free(&flow->times);
	array_free(&flow->cycles);
	array_free(&flow->losses);
	array_free(&flow->paces);
}

uint64_t flow_address(const struct flow *flow, const struct piece *piece, place_t place)
{
	for (size_t i = piece->first_view; i < piece->end_view; i++) {
		const struct view *view = &flow->views.items[i];

		if (view->image && place - view->bias - view->start < view->size)
			return place - view->bias;
	}
	return 0;
}

void flow_keep_ends(struct flow *flow, const struct decoded *decoded)
{
	uint32_t *steps = flow->steps.items;

	if (decoded->first_piece < decoded->end_piece)
		flow->steps.count = flow->pieces.items[decoded->first_piece].first_step;
	for (size_t i = decoded->first_piece; i < decoded->end_piece; i++) {
		struct piece *piece = &flow->pieces.items[i];
		size_t first = piece->first_step, end = piece->end_step;

		piece->first_step = flow->steps.count;
		if (first < end)
			steps[flow->steps.count++] = steps[first];
		if (first + 1 < end)
			steps[flow->steps.count++] = steps[end - 1];
		piece->end_step = flow->steps.count;
	}
}

size_t flow_unpack(const struct graph *graph, struct sequence *steps,
		   uint32_t runs[static UNPACKED_RUNS])
{
	const uint32_t *step = steps->begin;
	size_t count = 0;

	for (; step < steps->end && count + MAX_SEQUENCE < UNPACKED_RUNS; step++) {
		const struct run_link *link = &graph->links[*step];
		size_t is_sequence = link->form == FORM_SEQUENCE,
		       length = 1 + (-is_sequence & (link->instructions - (size_t)1));
		const struct run_places *packed = &graph->places[*step];
		uint32_t first;

		/* Most are short, and are copied without a branch to mispredict. */
		memcpy(runs + count, packed, sizeof(*packed));
		if (length > sizeof(*packed) / sizeof(*runs))
			memcpy(runs + count, packed, length * sizeof(*runs));
		first = runs[count];
		runs[count] = is_sequence ? first : *step;
		count += length;
	}
	steps->begin = step;
	return count;
}
