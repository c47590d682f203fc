/* Every kind of loop. */
#include "features.h"

unsigned values[VALUES], results[VALUES];
volatile unsigned sink;

static KEEP void loop_vector(unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		results[i] += values[i];
}

static KEEP void loop_fixed_vector(void)
{
	for (unsigned i = 0; i < VALUES / 2; i++)
		results[i] ^= values[i] >> 3;
}

static KEEP unsigned loop_while(unsigned value)
{
	unsigned steps = 0;

	while (value > 1 && steps < 200) {
		if (value & 1)
			value = 3 * value + 1;
		else
			value /= 2;
		steps++;
	}
	return steps;
}

static KEEP unsigned loop_do(unsigned value)
{
	unsigned digits = 0;

	do {
		digits += value % 10;
		value /= 10;
	} while (value);
	return digits;
}

/* It goes round about once, so its test runs twice as often as its body. */
static KEEP unsigned loop_short(const unsigned *at)
{
	unsigned length = 0;

	while (at[length] & 16) {
		sink = length;
		length++;
	}
	return length;
}

static KEEP unsigned loop_nested(unsigned count)
{
	unsigned total = 0;

	for (unsigned i = 0; i < count; i++) {
		for (unsigned j = 0; j < i; j++) {
			if (values[j] % 8 == 0)
				continue;
			if (values[j] == values[i])
				break;
			sink = j;
		}
		total += sink;
	}
	return total;
}

static KEEP unsigned loop_unrolled(unsigned value)
{
#pragma GCC unroll 4
	for (unsigned i = 0; i < 4; i++) {
		value = value * 33 + values[value % VALUES];
		sink = value;
	}
	return value;
}

static KEEP void loop_unswitched(unsigned count, unsigned mode)
{
	for (unsigned i = 0; i < count; i++) {
		if (mode)
			sink = values[i];
		else
			results[i] = sink;
		sink = i;
	}
}

static KEEP unsigned loop_goto(unsigned at)
{
	unsigned hops = 0;

again:
	at = values[at % VALUES] + hops;
	if (at % 32 == 0)
		goto done;
	if (++hops < 100)
		goto again;
done:
	return hops;
}

static KEEP unsigned loop_recursive(unsigned a, unsigned b)
{
	if (!b)
		return a;
	return loop_recursive(b, a % b);
}

/* branches.c has another of this name. */
static KEEP unsigned local(unsigned value)
{
	if (value % 16 == 0)
		sink = value;
	return value + 1;
}

unsigned run_loops(unsigned count)
{
	unsigned total = loop_nested(count / 12);

	loop_vector(count);
	loop_fixed_vector();
	loop_unswitched(count / 2, 1);
	loop_unswitched(count / 4, 0);
	for (unsigned i = 0; i < count / 4; i++) {
		total += loop_short(&values[i]) + loop_unrolled(i) + local(values[i]);
		if (i % 4 == 0)
			total += loop_do(values[i]) + loop_recursive(values[i], values[i + 1]);
		if (i % 16 == 0)
			total += loop_while(values[i]) + loop_goto(i);
	}
	return total;
}
