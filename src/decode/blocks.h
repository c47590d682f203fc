/* The basic blocks of A64 code, each classified once and shared by every process that maps it. */
#pragma once

#include "base/table.h"
#include "decode/a64.h"

enum {
	MAX_BLOCK_INSTRUCTIONS = 1 << 18
};

/* The instructions from `start` to the next waypoint. */
struct block {
	place_t start;
	uint32_t instructions;
	struct a64_flow last; /* BRANCH_NONE if the code ends first, or a long one is cut */
	uint32_t last_instruction;
};

#define BLOCKS_INIT TABLE_OF(struct block, instructions)

/* NULL when memory runs out. */
const struct block *blocks_get(struct table *blocks, struct image *image, place_t start);
/* 0, which is no instruction, if there is no code at the place. */
uint32_t instruction_at(struct images *images, place_t place);
