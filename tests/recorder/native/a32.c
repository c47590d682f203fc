/* A32 and T32 blocks. Every instruction costs one cycle. */
#include "block.h"

static void set_indirect(struct block *block, bool is_call, bool is_return)
{
	block->indirect = true;
	block->end = END_JUMP;
	if (is_call)
		block->end = END_CALL;
	else if (is_return)
		block->end = END_RETURN;
}

static void classify_a32(struct block *block, uint32_t word)
{
	bool unconditional_space = word >> 28 == 0xf;
	bool from_stack = (word & 0x000f0000) == 0x000d0000;

	block->conditional = word >> 28 < 0xe;
	if ((word & 0x0e000000) == 0x0a000000) /* B, BL, BLX */
		block->end = unconditional_space || (word & 0x01000000) ? END_CALL : END_JUMP;
	else if (unconditional_space)
		block->end = (word & 0xfffffff0) == 0xf57ff060 ? END_BARRIER : END_PLAIN;
	else if ((word & 0x0f000000) == 0x0f000000)
		block->end = END_SYSCALL;
	else if ((word & 0x0fffffd0) == 0x012fff10) /* BX, BLX */
		set_indirect(block, word & 0x20, (word & 0xf) == 14);
	else if ((word & 0x0e108000) == 0x08108000 || /* LDM with the PC */
		 ((word & 0x0c50f000) == 0x0410f000 && (word & 0x02000010) != 0x02000010)) /* LDR */
		set_indirect(block, false, from_stack);
	else if ((word & 0x0c00f000) == 0x0000f000 && (word & 0x01800000) != 0x01000000 &&
		 (word & 0x02000090) != 0x00000090) /* data processing into the PC */
		set_indirect(block, false, (word & 0x0fffffff) == 0x01a0f00e);
}

static void classify_t32_narrow(struct block *block, uint32_t half)
{
	if ((half & 0xff00) == 0xdf00)
		block->end = END_SYSCALL;
	else if ((half & 0xf000) == 0xd000 || (half & 0xf800) == 0xe000 || /* B */
		 (half & 0xf500) == 0xb100)				   /* CBZ, CBNZ */
		block->end = END_JUMP;
	else if ((half & 0xff00) == 0x4700) /* BX, BLX */
		set_indirect(block, half & 0x80, half == 0x4770);
	else if ((half & 0xff00) == 0xbd00 || (half & 0xfd87) == 0x4487) /* POP, MOV, ADD */
		set_indirect(block, false, half >> 8 == 0xbd || half == 0x46f7);
}

static void classify_t32_wide(struct block *block, uint32_t first, uint32_t second)
{
	bool branch_space = (first & 0xf800) == 0xf000 && (second & 0x8000);

	if (branch_space && !(second & 0x5000) && (first & 0x380) == 0x380)
		block->end = first == 0xf3bf && second >> 4 == 0x8f6 ? END_BARRIER : END_PLAIN;
	else if (branch_space)
		block->end = second & 0x4000 ? END_CALL : END_JUMP;
	else if ((first & 0xfff0) == 0xe8d0 && (second & 0xffe0) == 0xf000) /* TBB, TBH */
		set_indirect(block, false, false);
	else if (((first & 0xfe50) == 0xe810 && (second & 0x8000)) || /* LDM with the PC */
		 ((first & 0xff70) == 0xf850 && second >> 12 == 15))  /* LDR */
		set_indirect(block, false, (first & 0xf) == 13);
}

void block_describe_a32(struct block *block)
{
	const struct instruction *last = &block->instructions[block->count - 1];

	block->limit = block->address;
	for (uint32_t i = 0; i < block->count; i++) {
		block->instructions[i].cycles = 1;
		block->limit += block->instructions[i].size;
	}
	block->cycles = block->count;
	block->last = block->limit - last->size;
	block->end = END_PLAIN;
	if (!block->t32) {
		classify_a32(block, last->word);
		return;
	}
	block->conditional = true; /* any branch may be in an IT block */
	if (last->size == 2)
		classify_t32_narrow(block, last->word);
	else
		classify_t32_wide(block, last->word & 0xffff, last->word >> 16);
}
