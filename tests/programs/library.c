/* A library for tasks.c. With -DOTHER it has different code at the same offsets. */
#include "runtime.h"

static volatile unsigned long sink;

#ifdef OTHER
static NOINLINE unsigned long library_other_step(unsigned long x)
{
	if (x % 3 == 0)
		sink = x;
	return x + 7;
}
#endif

unsigned long library_run(unsigned long steps)
{
	unsigned long x = 1;

	while (steps--) {
#ifdef OTHER
		x = library_other_step(x);
#else
		x = x * 6364136223846793005UL + 1;
		if (x >> 63)
			sink = x;
#endif
	}
	return x;
}
