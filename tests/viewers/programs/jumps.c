/* Usage: jumps DEPTH. Four times it recurses that deep, and then leaves by longjmp. */
#include <setjmp.h>
#include <stdlib.h>

static jmp_buf home;
static volatile unsigned long sink, round_number;

__attribute__((noinline)) void jumps_dive(unsigned long depth)
{
	if (depth > 1)
		jumps_dive(depth - 1);
	else if (!sink)
		longjmp(home, 1);
	sink++;
}

__attribute__((noinline)) void jumps_land(void)
{
	round_number++;
}

int main(int argc, char **argv)
{
	while (argc > 1 && round_number < 4) {
		if (!setjmp(home))
			jumps_dive(strtoul(argv[1], NULL, 10));
		jumps_land();
	}
	return 0;
}
