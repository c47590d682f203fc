/* What an A64 instruction does to control flow. */
#pragma once

#include "isa/branch.h"

#include <stdint.h>

/* The instructions that the trace has an atom for, besides those of enum branch_kind. */
enum {
	WAYPOINT_BARRIER = BRANCH_UNKNOWN + 1, /* ISB and TSTART: an atom, but no branch */
	WAYPOINT_WAIT,			       /* WFI and WFE: likewise, on some trace units */
	WAYPOINT_EXCEPTION_RETURN,
};

#define A64_NOP UINT32_C(0xd503201f)
#define A64_B UINT32_C(0x14000000)
#define A64_BL UINT32_C(0x94000000)

#define OPENCSD_VERSION(major, minor, patch) ((major) << 16 | (minor) << 8 | (patch))

struct a64_flow {
	uint8_t kind;	/* BRANCH_NONE for any other instruction */
	int32_t offset; /* of a direct branch's target */
};

struct a64_flow a64_classify(uint32_t instruction);
/* A direct branch with another target, cut to its reach. Any other instruction stays as it is. */
uint32_t a64_retarget(uint32_t instruction, int64_t offset);
/* Whether the linked OpenCSD would take this branch for an ordinary instruction. */
bool a64_is_unknown_to_opencsd(uint32_t instruction, uint32_t opencsd_version);

/* Whether it is in the group of branches, exceptions and system instructions. */
static inline bool a64_may_branch(uint32_t instruction)
{
	return (instruction & 0x1c000000) == 0x14000000;
}
