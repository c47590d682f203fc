/* A32 and T32 functions that call each other, directly and through pointers. No libc. */
#define A32 __attribute__((noinline, target("arm")))
#define T32 __attribute__((noinline, target("thumb")))

enum {
	ROUNDS = 300,
	SYSCALL_EXIT = 1,
	SYSCALL_YIELD = 158
};

static volatile unsigned int sink;

A32 static void system_call(long number)
{
	register long r7 __asm__("r7") = number;
	register long r0 __asm__("r0") = 0;

	__asm__ volatile("svc #0" : "+r"(r0) : "r"(r7) : "memory");
}

A32 unsigned int interwork_a32_leaf(unsigned int x)
{
	for (unsigned int i = 0; i < (x >> 29); i++)
		sink = i;
	return x * 1664525 + 1013904223;
}

T32 unsigned int interwork_t32_switch(unsigned int x)
{
	switch ((x >> 20) % 6) {
	case 0:
		return x + sink;
	case 1:
		return interwork_a32_leaf(x) + 1;
	case 2:
		return x ^ sink;
	case 3:
		return x * 7;
	case 4:
		return ~x;
	default:
		return x - (x >> 3);
	}
}

A32 unsigned int interwork_a32_caller(unsigned int x)
{
	return interwork_t32_switch(x) + 1;
}

static unsigned int (*const volatile targets[])(unsigned int) = {
	interwork_t32_switch,
	interwork_a32_caller,
};

T32 void _start(void)
{
	unsigned int x = 1;

	for (int round = 0; round < ROUNDS; round++) {
		x = interwork_a32_leaf(x);
		x = targets[x >> 31](x);
		if (round % 64 == 0)
			system_call(SYSCALL_YIELD);
	}
	system_call(SYSCALL_EXIT);
}
