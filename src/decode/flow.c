#include "decode/flow.h"

void flow_clear(struct flow *flow)
{
	flow->steps.count = flow->pieces.count = flow->views.count = flow->times.count =
		flow->losses.count = 0;
}

void flow_free(struct flow *flow)
{
	array_free(&flow->steps);
	array_free(&flow->pieces);
	array_free(&flow->views);
	array_free(&flow->times);
	array_free(&flow->losses);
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
