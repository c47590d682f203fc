#include "block.h"

enum {
	CYCLES_PLAIN = 1,
	CYCLES_MULTIPLY = 3,
	CYCLES_LOAD = 3,
	CYCLES_DIVIDE = 20,
	CYCLES_MISS = 40,
};

static bool is_load(uint32_t word)
{
	return (word & 0x0a400000) == 0x08400000;
}

/* One load in 16 always misses. The page offset decides, so the load address has no effect. */
static bool misses_cache(uint64_t address)
{
	return ((uint32_t)(address & 0xfff) * 0x9e3779b1U) >> 28 == 0;
}

static uint8_t cycles_of(uint32_t word, uint64_t address)
{
	if (is_load(word))
		return misses_cache(address) ? CYCLES_MISS : CYCLES_LOAD;
	if ((word & 0x7fe0f800) == 0x1ac00800 || (word & 0xff20fc00) == 0x1e201800)
		return CYCLES_DIVIDE; /* UDIV, SDIV, FDIV */
	if ((word & 0x1f000000) == 0x1b000000)
		return CYCLES_MULTIPLY;
	return CYCLES_PLAIN;
}

static void classify_end(struct block *block, uint32_t word)
{
	block->end = END_JUMP;
	if ((word & 0x7c000000) == 0x14000000) { /* B, BL */
		block->end = word >> 31 ? END_CALL : END_JUMP;
	} else if ((word & 0xff000000) == 0x54000000) { /* B.cond */
		block->conditional = (word & 0xe) != 0xe;
	} else if ((word & 0x7c000000) == 0x34000000) { /* CBZ, CBNZ, TBZ, TBNZ */
		block->conditional = true;
	} else if ((word & 0xfe000000) == 0xd6000000) { /* BR, BLR, RET and their PAuth forms */
		block->indirect = true;
		if (word & (1U << 21))
			block->end = END_CALL;
		else if (word & (1U << 22) || word == 0xd61f03c0) /* BR X30 */
			block->end = END_RETURN;
	} else if ((word & 0xffe0001f) == 0xd4000001) {
		block->end = END_SYSCALL;
	} else {
		block->end = (word & 0xfffff0ff) == 0xd50330df ? END_BARRIER : END_PLAIN;
	}
}

void block_describe_a64(struct block *block)
{
	block->limit = block->address;
	for (uint32_t i = 0; i < block->count; i++) {
		struct instruction *instruction = &block->instructions[i];

		instruction->cycles = cycles_of(instruction->word, block->limit);
		block->cycles += instruction->cycles;
		block->last = block->limit;
		block->limit += instruction->size;
	}
	classify_end(block, block->instructions[block->count - 1].word);
}
