#include "decode/blocks.h"

#include "base/reader.h"

enum {
	SHORTEST_CUT = 256, /* instructions */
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

const struct block *blocks_get(struct table *blocks, struct image *image, place_t start)
{
	struct block *block = table_intern(blocks, &start);
	uint64_t offset = place_offset(start), segment_end = UINT64_MAX;
	uint64_t cut_mask = cut_alignment(offset) - 4;

	if (!block || block->instructions)
		return block;
	while (offset < segment_end) {
		struct code code = image_code(image, offset);
		struct reader reader = reader_of(code.bytes, code.size);

		if (code.size < 4)
			break;
		segment_end = code.segment_end;
		for (; reader.left >= 4; offset += 4) {
			block->last_instruction = read_u32(&reader);
			block->last = a64_classify(block->last_instruction);
			if (++block->instructions == MAX_BLOCK_INSTRUCTIONS ||
			    block->last.kind != BRANCH_NONE ||
			    (block->instructions >= SHORTEST_CUT && !((offset + 4) & cut_mask)))
				return block;
		}
	}
	return block;
}

uint32_t instruction_at(struct images *images, place_t place)
{
	struct code code =
		place ? image_code(images_at(images, place_image(place)), place_offset(place))
		      : (struct code){ 0 };
	struct reader reader = reader_of(code.bytes, code.size);

	return read_u32(&reader);
}
