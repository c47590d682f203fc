#include "code/blocks.h"

#include "base/reader.h"

enum {
	LONGEST_SHORT_BLOCK = 64, /* instructions */
	SHORTEST_CUT = 256,
	COARSER = 32
};

/*
 * A long straight line is cut at ever rounder offsets. Wherever trace enters it, it soon comes to
 * blocks that are known, so a new address costs little and a pass through it takes few steps.
 */
static uint64_t cut_alignment(uint64_t offset)
{
	uint64_t rounded = (offset & ~UINT64_C(3)) | 4 * MAX_BLOCK_INSTRUCTIONS / COARSER;

	return MAX((rounded & -rounded) * COARSER, UINT64_C(4) * SHORTEST_CUT);
}

static struct block read_long_block(struct image *image, uint64_t offset)
{
	uint64_t cut_mask = cut_alignment(offset) - 4, segment_end = UINT64_MAX;
	struct block block = { 0 };

	while (offset < segment_end) {
		struct code code = image_code(image, offset);
		struct reader reader = reader_of(code.bytes, code.size);

		if (code.size < 4)
			break;
		segment_end = code.segment_end;
		for (; reader.left >= 4; offset += 4) {
			block.last_instruction = read_u32(&reader);
			block.last = a64_classify(block.last_instruction);
			if (++block.instructions == MAX_BLOCK_INSTRUCTIONS ||
			    block.last.kind != BRANCH_NONE ||
			    (block.instructions >= SHORTEST_CUT && !((offset + 4) & cut_mask)))
				return block;
		}
	}
	return block;
}

static struct block long_block_at(struct table *long_blocks, struct image *image, uint64_t offset)
{
	struct long_block *known =
		table_intern(long_blocks, &(place_t){ place_of(image_id(image), offset) });

	if (!known)
		return read_long_block(image, offset);
	if (!known->block.instructions)
		known->block = read_long_block(image, offset);
	return known->block;
}

struct block block_in(struct table *long_blocks, struct image *image, uint64_t offset,
		      struct code *code)
{
	uint32_t limit = (uint32_t)MIN(code->size / 4, LONGEST_SHORT_BLOCK);
	struct block block = { 0 };
	struct code rest;

	while (block.instructions < limit) {
		memcpy(&block.last_instruction, code->bytes + 4 * (size_t)block.instructions++, 4);
		if (a64_may_branch(block.last_instruction) &&
		    (block.last = a64_classify(block.last_instruction)).kind != BRANCH_NONE) {
			code->bytes += 4 * (size_t)block.instructions;
			code->size -= 4 * (size_t)block.instructions;
			return block;
		}
	}
	block = long_block_at(long_blocks, image, offset);
	rest = image_code(image, offset + 4 * (uint64_t)block.instructions);
	code->bytes = rest.bytes;
	code->size = rest.size;
	return block;
}

struct block block_at(struct table *long_blocks, struct image *image, uint64_t offset)
{
	struct code code = image_code(image, offset);

	return block_in(long_blocks, image, offset, &code);
}

struct block block_before_site(struct table *long_blocks, struct image *image, uint64_t offset,
			       const struct patch **site)
{
	const struct patch *next = image_next_patch(image, offset);
	struct block block = { 0 };

	*site = next && next->offset == offset ? next : NULL;
	if (!*site)
		block = block_at(long_blocks, image, offset);
	if (next && (next->offset - offset) / 4 < block.instructions)
		block = (struct block){ .instructions = (uint32_t)(next->offset - offset) / 4 };
	return block;
}

const struct patch *site_block(const struct patch *site, const struct facts *facts,
			       struct block *block)
{
	uint32_t instruction = site->original;

	*block = (struct block){ 0 };
	for (;; site--) {
		enum fact_value value = site->import ? FACT_UNKNOWN : facts_get(facts, site->fact);

		if (value == FACT_UNKNOWN)
			return site;
		if ((value == FACT_TRUE) == site->value) {
			instruction = site->instruction;
			break;
		}
		if (!site->overrides)
			break;
	}
	*block = (struct block){ 1, a64_classify(instruction), instruction };
	return NULL;
}

uint32_t instruction_at(struct images *images, place_t place)
{
	return place ? image_instruction(images_at(images, place_image(place)), place_offset(place))
		     : 0;
}
