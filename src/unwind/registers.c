/* What is particular to a machine: the numbers of its registers, and where a call leaves its
 * address. */
#include "unwind/unwind_internal.h"

enum {
	X86_SP = 7,
	X86_PERF_IP = 8,
	A64_LR = 30,
	A64_SP = 31,
	A64_PERF_PC = 32,
};

static bool recorded(const struct stack_copy *copy, unsigned number, uint64_t *value)
{
	struct reader reader = copy->registers;

	read_items(
		&reader,
		(uint64_t)__builtin_popcountll(copy->register_mask & ((UINT64_C(1) << number) - 1)),
		8);
	*value = read_u64(&reader);
	return copy->register_mask >> number & 1 && !reader.overrun;
}

/* Stacks lie at the top of the address space, whose width the kernel's configuration decides. */
static uint64_t a64_pointer_mask(uint64_t sp)
{
	unsigned width = 64 - (unsigned)__builtin_clzll(sp | 1);

	return (UINT64_C(1) << (width == 39 || width == 42 || width == 47 ? width : 48)) - 1;
}

bool unwinder_supports(unsigned machine)
{
	return machine == EM_AARCH64 || machine == EM_X86_64;
}

bool registers_read(struct registers *registers, const struct stack_copy *copy)
{
	/* perf's number for each of DWARF's. On AArch64 they are the same. */
	static const uint8_t x86[] = { 0,  3,  2,  1,  4,  5,  6,  7,	       16,
				       17, 18, 19, 20, 21, 22, 23, X86_PERF_IP };
	bool is_x86 = copy->machine == EM_X86_64;
	unsigned sp = is_x86 ? X86_SP : A64_SP;

	*registers = (struct registers){ .pointer_mask = UINT64_MAX };
	for (unsigned i = 0; i < (is_x86 ? COUNT_OF(x86) : MAX_REGISTERS); i++)
		registers->known |=
			(uint32_t)recorded(copy, is_x86 ? x86[i] : i, &registers->values[i]) << i;
	registers->sp = registers->values[sp];
	if (!is_x86) {
		registers->pointer_mask = a64_pointer_mask(registers->sp);
		registers->values[A64_LR] &= registers->pointer_mask;
	}
	return registers->known >> sp & 1 &&
	       recorded(copy, is_x86 ? X86_PERF_IP : A64_PERF_PC, &registers->pc);
}

bool registers_leave_stub(struct registers *registers, const struct stack_copy *copy,
			  bool at_its_start)
{
	struct reader stack = copy->bytes;

	if (copy->machine == EM_AARCH64) {
		registers->pc = registers->values[A64_LR];
		return registers->known >> A64_LR & 1;
	}
	/* Further on, a stub may have pushed something. */
	registers->pc = read_u64(&stack);
	registers->values[X86_SP] += sizeof(uint64_t);
	return at_its_start && !stack.overrun;
}
