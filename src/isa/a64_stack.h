/* What the A64 code before a return or an indirect jump does to the stack pointer. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum stack_exit {
	STACK_KEPT,
	STACK_IN_TABLE_JUMP, /* kept, by a jump that stays in its function */
	STACK_UNWOUND,	/* by an amount that the unwinder has worked out, as in GCC's eh_return */
	STACK_REPLACED, /* as by longjmp, swapcontext and every other switch of stacks */
};

/* Gives the instruction that lies `back` instructions before some one, or 0. */
typedef uint32_t instruction_reader(const void *context, unsigned back);

enum stack_exit a64_stack_exit(instruction_reader *read, const void *context);
/* Whether it lowers the stack pointer, as a prologue does. */
bool a64_makes_frame(uint32_t instruction);
bool a64_is_system_call(uint32_t instruction);
