/* A worker's decoder: windows in, flow out. It keeps what it learns about the code. */
#pragma once

#include "decode/builder.h"
#include "decode/memo.h"

enum decoder_choice {
	DECODER_AUTO,
	DECODER_OPENCSD,
	DECODER_VERIFY
};

struct decoder {
	enum decoder_choice choice;
	struct steps steps;
	struct builder builder;
	struct table blocks;
	struct memo memo;
	uint64_t bytes_decoded; /* since it last forgot */
	struct flow reference;	/* OpenCSD's flow, for DECODER_VERIFY */
};

/* The decoder must not move afterwards. Free it even if this fails. */
bool decoder_init(struct decoder *decoder, enum decoder_choice choice, bool want_times);
void decoder_free(struct decoder *decoder);
/* Appends to the flow. Fails when memory runs out, or with ERROR_MISMATCH. */
bool decoder_decode(struct decoder *decoder, const struct window *window, struct flow *flow,
		    struct decoded *decoded, struct error *error);
/* Whether the steps have outgrown their share of memory, or would be cheap to learn again. */
bool decoder_should_forget(const struct decoder *decoder);
/* Forgets all steps. No flow may be in use. */
void decoder_forget(struct decoder *decoder);
