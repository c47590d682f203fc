/* The little that the test programs need from their surroundings, with or without libc. */
#ifndef PROGRAMS_RUNTIME_H
#define PROGRAMS_RUNTIME_H

#ifdef __clang__
#define NOINLINE __attribute__((noinline))
#else
#define NOINLINE __attribute__((noipa)) /* also forbids renamed clones */
#endif

#if __STDC_HOSTED__

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

static inline unsigned long runtime_argument(int argc, char **argv, unsigned long fallback)
{
	return argc > 1 ? strtoul(argv[1], NULL, 0) : fallback;
}

static inline unsigned long runtime_digits(unsigned long x)
{
	char text[24];

	return (unsigned long)snprintf(text, sizeof(text), "%lu", x);
}

static inline void runtime_yield(void)
{
	sched_yield();
}

static inline void runtime_print(unsigned long x)
{
	printf("%016lx\n", x);
}

#else

enum {
	SYSCALL_WRITE = 64,
	SYSCALL_EXIT = 93,
	SYSCALL_YIELD = 124
};

int main(int argc, char **argv);

static inline void runtime_syscall(long number, long a, long b, long c)
{
	register long x8 __asm__("x8") = number;
	register long x0 __asm__("x0") = a;
	register long x1 __asm__("x1") = b;
	register long x2 __asm__("x2") = c;

	__asm__ volatile("svc #0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
}

static inline unsigned long runtime_argument(int argc, char **argv, unsigned long fallback)
{
	(void)argc, (void)argv;
	return fallback;
}

static inline unsigned long runtime_digits(unsigned long x)
{
	unsigned long digits = 1;

	for (; x >= 10; x /= 10)
		digits++;
	return digits;
}

static inline void runtime_yield(void)
{
	runtime_syscall(SYSCALL_YIELD, 0, 0, 0);
}

static inline void runtime_print(unsigned long x)
{
	char text[17];

	for (int i = 15; i >= 0; i--, x >>= 4)
		text[i] = "0123456789abcdef"[x & 15];
	text[16] = '\n';
	runtime_syscall(SYSCALL_WRITE, 1, (long)text, sizeof(text));
}

#ifndef RUNTIME_NO_START
void _start(void)
{
	runtime_syscall(SYSCALL_EXIT, main(0, 0), 0, 0);
	__builtin_unreachable();
}
#endif

#endif
#endif
