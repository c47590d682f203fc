/* A long loop with a macro, all of whose statements have one place. */
static volatile unsigned sink;

#define STIR(value)                                                                                \
	do {                                                                                       \
		sink = (value)*3;                                                                  \
		sink = sink ^ (value);                                                             \
		sink = sink + ((value) >> 2);                                                      \
		sink = sink - (value);                                                             \
	} while (0)

__attribute__((noinline)) void macros_run(unsigned count)
{
	for (unsigned i = 0; i < count; i++) {
		sink = i;
		STIR(i);
	}
}

int main(int count, char **arguments)
{
	(void)arguments;
	/* So that no burst is likely to hold the entry. */
	for (unsigned i = 0; i < 5000; i++)
		sink = i;
	macros_run(200000 * (unsigned)count);
	return 0;
}
