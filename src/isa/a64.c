#include "isa/a64.h"

#include "isa/isa.h"

#include <elf.h>

#include "base/array.h"

static const struct encoding {
	uint32_t mask, value;
	uint8_t kind;
	uint8_t offset_shift, offset_bits;
	uint32_t opencsd_since;
} encodings[] = {
	{ 0xff000000, 0x54000000, BRANCH_CONDITIONAL, 5, 19, 0 },	/* B.cond, BC.cond */
	{ 0x7e000000, 0x34000000, BRANCH_CONDITIONAL, 5, 19, 0 },	/* CBZ, CBNZ */
	{ 0x7e000000, 0x36000000, BRANCH_CONDITIONAL, 5, 14, 0 },	/* TBZ, TBNZ */
	{ 0xfc000000, 0x14000000, BRANCH_JUMP, 0, 26, 0 },		/* B */
	{ 0xfc000000, 0x94000000, BRANCH_CALL, 0, 26, 0 },		/* BL */
	{ 0xfffffc1f, 0xd65f0000, BRANCH_RETURN, 0, 0, 0 },		/* RET */
	{ 0xfffffc1f, 0xd61f0000, BRANCH_INDIRECT, 0, 0, 0 },		/* BR */
	{ 0xfffffc1f, 0xd63f0000, BRANCH_INDIRECT_CALL, 0, 0, 0 },	/* BLR */
	{ 0xfffffbff, 0xd65f0bff, BRANCH_RETURN, 0, 0, 0 },		/* RETAA, RETAB */
	{ 0xfffff81f, 0xd61f081f, BRANCH_INDIRECT, 0, 0, 0 },		/* BRAAZ, BRABZ */
	{ 0xfffff81f, 0xd63f081f, BRANCH_INDIRECT_CALL, 0, 0, 0 },	/* BLRAAZ, BLRABZ */
	{ 0xfffff800, 0xd71f0800, BRANCH_INDIRECT, 0, 0, 0 },		/* BRAA, BRAB */
	{ 0xfffff800, 0xd73f0800, BRANCH_INDIRECT_CALL, 0, 0, 0 },	/* BLRAA, BLRAB */
	{ 0xffffffff, 0xd69f03e0, WAYPOINT_EXCEPTION_RETURN, 0, 0, 0 }, /* ERET */
	{ 0xfffffbff, 0xd69f0bff, WAYPOINT_EXCEPTION_RETURN, 0, 0, 0 }, /* ERETAA, ERETAB */
	{ 0xfffff0ff, 0xd50330df, WAYPOINT_BARRIER, 0, 0, 0 },		/* ISB */
	{ 0xffffffe0, 0xd5233060, WAYPOINT_BARRIER, 0, 0, 0 },		/* TSTART */
	{ 0xffffffdf, 0xd503205f, WAYPOINT_WAIT, 0, 0, 0 },		/* WFE, WFI */
	{ 0xffffffc0, 0xd5031000, WAYPOINT_WAIT, 0, 0, 0 },		/* WFET, WFIT */
	{ 0xffc0001f, 0x5500001f, BRANCH_RETURN, 0, 0,
	  OPENCSD_VERSION(1, 5, 1) }, /* RETAASPPC, RETABSPPC */
	{ 0xfffffbe0, 0xd65f0be0, BRANCH_RETURN, 0, 0,
	  OPENCSD_VERSION(1, 5, 1) }, /* RETAASPPCR, RETABSPPCR */
	{ 0x7f00c000, 0x74000000, BRANCH_CONDITIONAL, 5, 9,
	  OPENCSD_VERSION(1, 6, 0) }, /* CB<cc> register */
	{ 0xff008000, 0x74008000, BRANCH_CONDITIONAL, 5, 9,
	  OPENCSD_VERSION(1, 6, 0) }, /* CBB<cc>, CBH<cc> */
	{ 0x7f004000, 0x75000000, BRANCH_CONDITIONAL, 5, 9,
	  OPENCSD_VERSION(1, 6, 0) }, /* CB<cc> immediate */
	{ 0xfffffbff, 0xd6ff03e0, WAYPOINT_EXCEPTION_RETURN, 0, 0,
	  OPENCSD_VERSION(1, 8, 0) }, /* TEXIT */
};

static const struct encoding *find_encoding(uint32_t instruction)
{
	/* A kernel is full of NOPs, which would pass every row. */
	if (!a64_may_branch(instruction) || instruction == A64_NOP)
		return NULL;
	for (size_t i = 0; i < COUNT_OF(encodings); i++)
		if ((instruction & encodings[i].mask) == encodings[i].value)
			return &encodings[i];
	return NULL;
}

struct a64_flow a64_classify(uint32_t instruction)
{
	const struct encoding *encoding = find_encoding(instruction);
	uint32_t sign, field;

	if (!encoding || !encoding->offset_bits)
		return (struct a64_flow){ encoding ? encoding->kind : BRANCH_NONE, 0 };
	sign = 1U << (encoding->offset_bits - 1);
	field = instruction >> encoding->offset_shift & (2 * sign - 1);
	return (struct a64_flow){ encoding->kind, ((int32_t)(field ^ sign) - (int32_t)sign) * 4 };
}

uint32_t a64_retarget(uint32_t instruction, int64_t offset)
{
	const struct encoding *encoding = find_encoding(instruction);
	uint32_t field;

	if (!encoding)
		return instruction;
	field = ((1U << encoding->offset_bits) - 1) << encoding->offset_shift;
	return (instruction & ~field) | ((uint32_t)(offset / 4) << encoding->offset_shift & field);
}

bool a64_is_unknown_to_opencsd(uint32_t instruction, uint32_t opencsd_version)
{
	const struct encoding *encoding = find_encoding(instruction);

	return encoding && encoding->opencsd_since > opencsd_version;
}

/* `br x30`, which longjmp uses as a return. */
static bool jumps_to_link_register(uint32_t instruction)
{
	return instruction == 0xd61f03c0;
}

static enum branch_kind branch_kind_of(uint32_t instruction)
{
	unsigned kind = a64_classify(instruction).kind;

	if (kind == WAYPOINT_EXCEPTION_RETURN)
		return BRANCH_EXCEPTION_RETURN;
	return kind < BRANCH_UNKNOWN ? kind : BRANCH_NONE;
}

const struct isa isa_a64 = { .machine = EM_AARCH64,
			     .size = 4,
			     .shortest_call = 4,
			     .branch_kind = branch_kind_of,
			     .jumps_to_link_register = jumps_to_link_register };
