/* The basic blocks of A64 code. A long one is kept in a table, since reading it again would be
 * slow. */
#pragma once

#include "base/table.h"
#include "code/facts.h"
#include "code/run.h"
#include "isa/a64.h"

enum {
	MAX_BLOCK_INSTRUCTIONS = 1 << 18
};

/* The instructions from some place to the next waypoint. It has none where there is no code. */
struct block {
	uint32_t instructions;
	struct a64_flow last; /* BRANCH_NONE if the code ends first, or a long one is cut */
	uint32_t last_instruction;
};

struct long_block {
	place_t start;
	struct block block;
};

#define BLOCKS_INIT TABLE_OF(struct long_block, block)

struct block block_at(struct table *long_blocks, struct image *image, uint64_t offset);
/* The same, given the code at the offset, which it advances to the end of the block. */
struct block block_in(struct table *long_blocks, struct image *image, uint64_t offset,
		      struct code *code);
/* Like block_at(), but it stops before a patch site. At one it is empty, and sets `site`. */
struct block block_before_site(struct table *long_blocks, struct image *image, uint64_t offset,
			       const struct patch **site);
/* The site's one instruction. If the facts leave it open, it is empty and that entry is returned.
 */
const struct patch *site_block(const struct patch *site, const struct facts *facts,
			       struct block *block);
/* 0, which is no instruction, if there is no code at the place. */
uint32_t instruction_at(struct images *images, place_t place);
