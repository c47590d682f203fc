/* Two levels of inlining, from two callers. */
#include <stdlib.h>

#define INLINE static inline __attribute__((always_inline))

static volatile unsigned sink;

INLINE unsigned inlined_mix(unsigned x)
{
	sink = x;
	return (x ^ x >> 15) * 0x2c1b3c6dU;
}

INLINE unsigned inlined_twice(unsigned x)
{
	x = inlined_mix(x);
	if (x & 1)
		sink += 3;
	return inlined_mix(x + sink);
}

__attribute__((noinline)) unsigned inlined_leaf(unsigned x)
{
	return inlined_mix(x) + sink;
}

__attribute__((noinline)) unsigned inlined_loop(unsigned x)
{
	for (unsigned i = 0; i < (x & 7); i++)
		sink += inlined_twice(i);
	return inlined_leaf(x) + 1;
}

int main(int argc, char **argv)
{
	unsigned rounds = argc > 1 ? (unsigned)strtoul(argv[1], NULL, 10) : 300;

	for (unsigned i = 0; i < rounds; i++)
		sink += inlined_loop(inlined_twice(i));
	return 0;
}
