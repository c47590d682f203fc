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
	struct flow flow;
	struct steps steps;
	struct builder builder;
	struct table blocks;
	struct memo memo;
	struct flow reference; /* OpenCSD's flow, for DECODER_VERIFY */
};

/* The decoder must not move afterwards. Free it even if this fails. */
bool decoder_init(struct decoder *decoder, enum decoder_choice choice, bool want_times);
void decoder_free(struct decoder *decoder);
/* Appends to `decoder->flow`. Fails when memory runs out, or with ERROR_MISMATCH. */
bool decoder_decode(struct decoder *decoder, const struct window *window, struct decoded *decoded,
		    struct error *error);
/* Whether the steps have outgrown their share of memory. */
bool decoder_is_full(const struct decoder *decoder);
/* Forgets all steps. The flow must be empty. */
void decoder_forget(struct decoder *decoder);
