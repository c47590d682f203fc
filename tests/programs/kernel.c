/*
 * A stand-in for the kernel: the handler of every interrupt and system call. The ISB is where the
 * driver stops the trace unit. The emulator cannot run ERET, so with EMULATED a system call takes
 * its place and the handler starts over; the two builds differ in that one instruction.
 */
#define RUNTIME_NO_START
#include "runtime.h"

#ifdef EMULATED
#define EXCEPTION_RETURN "svc #0"
#else
#define EXCEPTION_RETURN "eret"
#endif

enum {
	TRIPS = 61
};

static volatile unsigned long trips;
static volatile unsigned long sink;

NOINLINE void kernel_account(unsigned long steps)
{
	for (unsigned long i = 0; i < steps; i++)
		sink += i;
}

NOINLINE void kernel_handle(void)
{
	kernel_account(3 + trips % 7);
	if (trips % 3 == 0)
		kernel_account(2);
	__asm__ volatile("isb");
	kernel_account(1 + trips % 2);
	trips++;
}

/* Returns the system call that the emulated build makes in place of ERET. */
NOINLINE long kernel_dispatch(void)
{
	kernel_handle();
	return trips < TRIPS ? SYSCALL_YIELD : SYSCALL_EXIT;
}

__asm__(".text\n"
	".globl vectors\n"
	".type vectors, %function\n"
	"vectors:\n"
	"	bl kernel_dispatch\n"
	"	mov x8, x0\n"
	"	mov x0, #0\n"
	"	" EXCEPTION_RETURN "\n"
	"	b vectors\n"
	".size vectors, . - vectors\n");
