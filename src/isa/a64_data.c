#include "isa/a64_data.h"

/* The logarithm of an element's bytes, or -1. Bitwise operations and moves have no elements. */
static int element_size(uint32_t instruction)
{
	unsigned size = instruction >> 22 & 3, opcode = instruction >> 11 & 31;
	unsigned shift = instruction >> 19 & 15;

	/* Three registers of one type. From opcode 24 on they are floating-point. */
	if ((instruction & 0x9f200400) == 0x0e200400)
		return opcode == 3 ? -1 : opcode >= 24 ? 2 + (int)(size & 1) : (int)size;
	/* A shift by an immediate, whose highest bit gives the size. */
	if ((instruction & 0x9f800400) == 0x0f000400 && shift)
		return 31 - __builtin_clz(shift);
	/* One that widens. */
	return (instruction & 0x9f200c00) == 0x0e200000 ? (int)size : -1;
}

unsigned a64_lanes(uint32_t instruction)
{
	int size = element_size(instruction);

	return size < 0 ? 1 : (instruction & 1 << 30 ? 16U : 8U) >> size;
}
