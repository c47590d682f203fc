/* Compiled with -c, this has the shape of a kernel module. */
void kernel_service(void);

volatile unsigned module_sink;

static inline __attribute__((always_inline)) void module_inlined(unsigned x)
{
	module_sink = x * x;
}

__attribute__((noinline)) void module_helper(unsigned x)
{
	module_inlined(x + 1);
}

__attribute__((noinline, section(".text.unlikely"))) void module_rare(void)
{
	module_sink = 7;
}

__attribute__((section(".init.text"))) void module_start(void)
{
	module_sink = 1;
}

void module_entry(unsigned x)
{
	module_helper(x);
	module_rare();
	kernel_service();
	module_sink++;
}
