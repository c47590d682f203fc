/*
 * Follows the strings of a branch list through their code. A list is of one boot, so how its kernel
 * is patched is learnt from that list alone. The target of an indirect branch is not listed.
 */
#pragma once

#include "decode/listed/listed_flow.h"

struct list_decoder;

/* Fills in the runs and the losses. It makes the decoder if need be. False when memory runs out. */
bool list_decode(struct list_decoder **decoder, struct images *images, struct table *long_blocks,
		 struct listed_flow *flow);
/* Accepts NULL. */
void list_decoder_free(struct list_decoder *decoder);
