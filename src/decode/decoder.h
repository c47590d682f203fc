/* A worker's decoder: windows in, flow out. What it learns of the code goes in the graph. */
#pragma once

#include "decode/builder.h"

enum decoder_choice {
	DECODER_AUTO,
	DECODER_OPENCSD,
	DECODER_VERIFY
};

/* The rows of the table in decoder.c, in the order in which they are tried. */
enum {
	ROW_OF_NATIVE,
	ROW_OF_OPENCSD,
	DECODER_COUNT
};

struct decoder {
	enum decoder_choice choice;
	struct builder builder;
	struct patching patching;
	void *kept[DECODER_COUNT]; /* what each decoder keeps between windows */
	struct flow reference;	   /* OpenCSD's flow, for DECODER_VERIFY */
};

void decoder_init(struct decoder *decoder, struct graph *graph, enum decoder_choice choice);
void decoder_free(struct decoder *decoder);
/* Appends to the flow, from inside the graph. Fails when memory runs out, or with ERROR_MISMATCH.
 */
bool decoder_decode(struct decoder *decoder, const struct window *window, bool want_times,
		    struct flow *flow, struct decoded *decoded, struct error *error);
