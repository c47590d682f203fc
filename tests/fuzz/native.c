/* The native decoder, which must decode a window the same before and after it has learnt it. */
#include "trace.h"

static void require_same(const struct decoder *decoder, const struct flow *flow,
			 const struct piece *a, const struct piece *b)
{
	struct run_cursor first = runs_of(flow, &decoder->steps, a, false),
			  second = runs_of(flow, &decoder->steps, b, false);
	const struct run *run;

	require(a->end == b->end && a->end_address == b->end_address);
	do
		require((run = next_run(&first)) == next_run(&second));
	while (run);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct reader input = reader_of(bytes, size);
	struct trace_unit unit = trace_unit_of(&input);
	struct window window = trace_window_of(&unit, size ? bytes[0] : 0, input);
	struct decoded cold, warm;
	struct flow flow = { 0 };
	struct decoder decoder;

	require(decoder_init(&decoder, DECODER_AUTO, true));
	cold = trace_decode(&decoder, &window, &flow);
	warm = trace_decode(&decoder, &window, &flow);
	require(cold.end_piece == warm.end_piece - warm.first_piece);
	for (size_t i = 0; i < cold.end_piece; i++)
		require_same(&decoder, &flow, &flow.pieces.items[i],
			     &flow.pieces.items[warm.first_piece + i]);
	decoder_free(&decoder);
	flow_free(&flow);
	return 0;
}
