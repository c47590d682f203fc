/* What an A64 instruction does to data, as far as that tells of the source that it came from. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define A64_NOP UINT32_C(0xd503201f)

/* How many elements it computes, if it is Advanced SIMD arithmetic that says so. Else 1. */
unsigned a64_lanes(uint32_t instruction);

static inline bool a64_accesses_memory(uint32_t instruction)
{
	return (instruction & 0x0a000000) == 0x08000000;
}

static inline bool a64_is_store(uint32_t instruction)
{
	bool single = (instruction & 0x30000000) == 0x30000000, vector = instruction & 1 << 26;

	/* A load that extends the sign has only bit 23, and one of a literal has neither. */
	return a64_accesses_memory(instruction) && (instruction & 0x3b000000) != 0x18000000 &&
	       !(instruction & (single && !vector ? 3U << 22 : 1U << 22));
}

/* CSEL, FCSEL and their like, but not CSET. */
static inline bool a64_is_select(uint32_t instruction)
{
	return ((instruction & 0x3fe00800) == 0x1a800000 &&
		(instruction & 0x001f03e0) != 0x001f03e0) ||
	       (instruction & 0xff200c00) == 0x1e200c00;
}

/* It is the same for copies of an instruction that have other registers and offsets. */
static inline unsigned a64_operation(uint32_t instruction)
{
	return instruction >> 24 & ((instruction & 0x1f000000) == 0x10000000 ? 0x9f : 0xff);
}
