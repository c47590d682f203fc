/* Long and short calls of one function. Arguments: the rounds, and the steps of a short call. */
#include <stdlib.h>

#define APART __attribute__((noipa)) /* NOLINT(clang-diagnostic-unknown-attributes) */

static volatile unsigned sink;

APART static void step(unsigned i)
{
	sink += i * i;
}

APART static void work(unsigned steps)
{
	for (unsigned i = 0; i < steps; i++) {
		if (i % 8 == 0)
			sink = 0;
		step(i);
	}
	if (!steps)
		abort();
}

APART static void divides(unsigned steps)
{
	for (unsigned i = 1; i < steps; i++)
		sink = sink / i + 1000;
}

APART static void slow_request(unsigned steps)
{
	work(steps);
	sink++;
}

APART static void quick_request(unsigned steps)
{
	work(steps);
	divides(steps);
	sink++;
}

APART static void rare_request(void)
{
	work(3);
	sink++;
}

int main(int count, char **words)
{
	unsigned rounds = count > 1 ? (unsigned)strtoul(words[1], NULL, 10) : 1;
	unsigned steps = count > 2 ? (unsigned)strtoul(words[2], NULL, 10) : 20;

	for (unsigned round = 0; round < rounds; round++) {
		slow_request(20000 + round * 7919 % 9000);
		for (unsigned i = 0; i < 400; i++) {
			quick_request(steps);
			if (i % 3 == 0)
				rare_request();
		}
	}
	return 0;
}
