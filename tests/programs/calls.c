/*
 * Every shape of call and branch: nested, indirect, recursive and tail calls, a jump table, libc
 * calls and system calls. calls_hot() is reached through calls_via_heavy(), where it does most of
 * the program's work, and through calls_via_light(), where it takes its other arm.
 *
 * Usage: calls [ROUNDS]. It also builds without libc, where ROUNDS is fixed.
 */
#include "runtime.h"

#ifndef ROUNDS
#define ROUNDS 200
#endif

static volatile unsigned long sink;

NOINLINE unsigned long calls_leaf(unsigned long x)
{
	return x * 6364136223846793005UL + 1442695040888963407UL;
}

NOINLINE unsigned long calls_hot(unsigned long x, unsigned int steps, int heavy)
{
	for (unsigned int i = 0; i < steps; i++) {
		if (heavy)
			x = calls_leaf(x);
		else
			sink = x++;
		if ((x >> 40) % 8 == 0)
			sink = x;
	}
	return x;
}

NOINLINE unsigned long calls_via_heavy(unsigned long x)
{
	return calls_hot(x, 90, 1) + 1;
}

NOINLINE unsigned long calls_via_light(unsigned long x)
{
	return calls_hot(x, 10, 0) + 2;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
NOINLINE unsigned long calls_recurse(unsigned long x, unsigned int depth)
{
	if (depth == 0)
		return x ^ (x >> 7);
	x = calls_recurse(x + depth, depth - 1);
	sink = x; /* keeps the recursion from becoming a loop */
	return x;
}

NOINLINE unsigned long calls_tail_target(unsigned long x)
{
	return x ^ (x << 9);
}

NOINLINE unsigned long calls_tail(unsigned long x)
{
	return calls_tail_target(x + 3);
}

/* Few instructions but many cycles, so that the two sampling events disagree about it. */
NOINLINE unsigned long calls_divide(unsigned long x)
{
	for (unsigned long divisor = 3; divisor < 9 + (x & 15); divisor++)
		x += x / divisor;
	return x;
}

NOINLINE unsigned long calls_switch(unsigned long x)
{
	switch ((x >> 33) % 12) {
	case 0:
		return x + sink;
	case 1:
		return x ^ 0x5555;
	case 2:
		return calls_tail(x) + 1;
	case 3:
		return x * 7;
	case 4:
		return x - (x >> 3);
	case 5:
		return calls_recurse(x, 2) + 5;
	case 6:
		return ~x;
	case 7:
		return x + (x << 11);
	case 8:
		return x ^ sink;
	case 9:
		return calls_divide(x) + 9;
	case 10:
		return x + 10;
	default:
		return x | 1;
	}
}

NOINLINE unsigned long calls_indirect(unsigned long x)
{
	static unsigned long (*const volatile targets[])(unsigned long) = {
		calls_tail,
		calls_switch,
		calls_divide,
		calls_switch,
	};

	for (int i = 0; i < 8; i++)
		x = targets[(x >> 20) % 4](x * 0x9e3779b97f4a7c15UL + 1);
	return x;
}

NOINLINE unsigned long calls_round(unsigned long x, unsigned long round)
{
	x = calls_via_heavy(x);
	x = calls_via_light(x);
	x = calls_indirect(x);
	x = calls_recurse(x, (unsigned int)(round % 24));
	if (round % 8 == 0)
		x += runtime_digits(x);
	if (round % 16 == 0)
		runtime_yield();
	return x;
}

int main(int argc, char **argv)
{
	unsigned long rounds = runtime_argument(argc, argv, ROUNDS);
	unsigned long x = 1;

	for (unsigned long round = 0; round < rounds; round++)
		x = calls_round(x, round);
	runtime_print(x);
	return 0;
}
