#include "isa/a64_stack.h"

#include "isa/a64.h"

enum {
	/* glibc's setcontext restores the vector registers after the stack pointer. */
	LONGEST_EXIT = 64,
	LONGEST_ADJUSTMENT = 4,
	FRAME_POINTER = 29,
	STACK_POINTER = 31,
};

static unsigned destination(uint32_t instruction)
{
	return instruction & 31;
}

static unsigned first_source(uint32_t instruction)
{
	return instruction >> 5 & 31;
}

/* ADD, SUB or MOV in the forms for which register 31 is the stack pointer. */
static bool is_address_arithmetic(uint32_t instruction)
{
	return (instruction & 0xbf800000) == 0x91000000 || (instruction & 0xbfe00000) == 0x8b200000;
}

static bool is_in_frame(unsigned number)
{
	return number == STACK_POINTER || number == FRAME_POINTER;
}

/* A large or variable frame is made in another register first. */
static bool comes_from_frame(instruction_reader *read, const void *context, unsigned back)
{
	unsigned source = first_source(read(context, back));

	for (unsigned i = 1; i <= LONGEST_ADJUSTMENT && !is_in_frame(source); i++) {
		uint32_t instruction = read(context, back + i);

		if (is_address_arithmetic(instruction) && destination(instruction) == source)
			source = first_source(instruction);
	}
	return is_in_frame(source);
}

/* A jump table's target is a base plus an entry, added just before the branch. */
static bool is_table_jump(instruction_reader *read, const void *context)
{
	uint32_t sum = read(context, 1);

	return (sum & 0xff000000) == 0x8b000000 &&
	       destination(sum) == first_source(read(context, 0));
}

enum stack_exit a64_stack_exit(instruction_reader *read, const void *context)
{
	if (is_table_jump(read, context))
		return STACK_IN_TABLE_JUMP;
	for (unsigned back = 1; back <= LONGEST_EXIT; back++) {
		uint32_t instruction = read(context, back);

		/* ADD SP, SP, X4; since GCC 14, X5. */
		if ((instruction & ~(1U << 16)) == 0x8b2463ff)
			return STACK_UNWOUND;
		if (is_address_arithmetic(instruction) &&
		    destination(instruction) == STACK_POINTER &&
		    first_source(instruction) != STACK_POINTER)
			return comes_from_frame(read, context, back) ? STACK_KEPT : STACK_REPLACED;
		if (!instruction)
			break;
		if (a64_may_branch(instruction)) {
			uint8_t kind = a64_classify(instruction).kind;

			if (branch_is_call(kind) || kind == BRANCH_RETURN ||
			    kind == BRANCH_INDIRECT)
				break;
		}
	}
	return STACK_KEPT;
}

bool a64_makes_frame(uint32_t instruction)
{
	/* A subtraction from it, or STP or STR with a negative offset that is written back. */
	return (is_address_arithmetic(instruction) && instruction >> 30 & 1 &&
		destination(instruction) == STACK_POINTER) ||
	       (instruction & 0x3be003e0) == 0x29a003e0 || (instruction & 0x3bf00fe0) == 0x38100fe0;
}

bool a64_is_system_call(uint32_t instruction)
{
	return (instruction & 0xffe0001f) == 0xd4000001;
}
