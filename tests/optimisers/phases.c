/*
 * Long phases that mislead a sampler in different ways: one compresses to almost no trace, one
 * takes a packet for every few instructions, and one is slow. Usage: phases ROUNDS
 */
#include "../programs/runtime.h"

static volatile unsigned long sink;

NOINLINE unsigned long phases_compact(unsigned long x, unsigned long steps)
{
	while (steps--)
		x = ((x << 7) ^ (x >> 9)) + steps;
	return x;
}

NOINLINE unsigned long phases_even(unsigned long x)
{
	return x + 3;
}

NOINLINE unsigned long phases_odd(unsigned long x)
{
	return x ^ (x >> 5);
}

NOINLINE unsigned long phases_verbose(unsigned long x, unsigned long steps)
{
	static unsigned long (*const volatile targets[])(unsigned long) = { phases_even,
									    phases_odd };

	while (steps--)
		x = targets[steps % 2](x);
	return x;
}

NOINLINE unsigned long phases_slow(unsigned long x, unsigned long steps)
{
	for (; steps; steps--)
		x += x / steps + 1;
	return x;
}

int main(int argc, char **argv)
{
	unsigned long x = 1;

	for (unsigned long round = runtime_argument(argc, argv, 1); round; round--) {
		x = phases_compact(x, 2000000);
		x = phases_verbose(x, 700000);
		x = phases_slow(x, 1500000);
	}
	sink = x;
	return 0;
}
