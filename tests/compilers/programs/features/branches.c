/* Switches, macros, conditions and calls through pointers. */
#include "features.h"

#define COUNT_IF(condition, counter)                                                               \
	do {                                                                                       \
		if (condition) {                                                                   \
			sink = (counter)++;                                                        \
		}                                                                                  \
	} while (0)

#define STIR(value)                                                                                \
	do {                                                                                       \
		(value) ^= (value) >> 7;                                                           \
		(value) *= 31;                                                                     \
		sink = (value);                                                                    \
	} while (0)

static KEEP unsigned switch_dense(unsigned value)
{
	switch (value % 8) {
	case 0:
	case 1:
	case 2:
		sink = value;
		break;
	case 3:
		value += sink;
		/* fall through */
	case 4:
		value ^= sink;
		break;
	case 5:
		return sink * 3;
	case 6:
		results[value % VALUES] = 1;
		break;
	default:
		value = results[value % VALUES];
	}
	return value;
}

static KEEP unsigned switch_sparse(unsigned value)
{
	switch (value & 0x421) {
	case 0:
		return sink;
	case 0x20:
		sink = 2;
		return 1;
	case 0x401:
		results[0]++;
		return 2;
	default:
		return value;
	}
}

static KEEP unsigned switch_threaded(unsigned count)
{
	static const void *const steps[] = { &&add, &&add, &&store, &&shift };
	unsigned at = 0, total = 0;

add:
	total += values[at];
	goto *steps[values[at++] % 4];
store:
	sink = total;
	goto *steps[values[at++] % 4];
shift:
	total >>= 1;
	if (at < count)
		goto *steps[values[at++] % 4];
	return total;
}

static KEEP unsigned macros(unsigned count)
{
	unsigned rare = 0, usual = 0, value = 1;

	for (unsigned i = 0; i < count; i++) {
		COUNT_IF(values[i] % 32 == 0, rare);
		COUNT_IF(values[i] % 4 != 0, usual);
		STIR(value);
	}
	return rare + usual + value;
}

static KEEP unsigned conditions(unsigned value)
{
	if (value % 3 == 0 && sink % 2 == 0)
		sink = 1;
	else if (value % 5 == 0 || results[value % VALUES] % 7 == 0)
		sink = 2;
	return value % 16 ? value : sink;
}

static inline unsigned inlined(unsigned value, unsigned mask)
{
	if (value & mask)
		sink = value;
	return value >> 1;
}

static KEEP unsigned inlines(unsigned value)
{
	value = inlined(value, 1) + inlined(value, 0xff0);
	if (value % 4 == 0)
		value += inlined(value, 0x1000);
	return value;
}

static KEEP unsigned target_usual(unsigned value)
{
	return value + sink;
}

static KEEP unsigned target_rare(unsigned value)
{
	return value * sink;
}

static KEEP unsigned through_pointer(unsigned value)
{
	static unsigned (*volatile targets[])(unsigned) = { target_usual, target_rare };

	return targets[value % 16 == 0](value) + 1;
}

/* loops.c has another of this name. */
static KEEP unsigned local(unsigned value)
{
	if (value % 16 != 0)
		sink = value;
	return value + 2;
}

/* The linker can discard it. */
unsigned never_called(unsigned value);
unsigned never_called(unsigned value)
{
	while (value % 7)
		value += sink;
	return value;
}

unsigned run_branches(unsigned count)
{
	unsigned total = macros(count / 2) + switch_threaded(count / 2);

	for (unsigned i = 0; i < count / 2; i++) {
		total += switch_dense(values[i]);
		total += switch_sparse(values[i]);
		total += conditions(values[i]);
		total += inlines(values[i]);
		total += through_pointer(values[i]);
		total += local(values[i]);
	}
	return total;
}
