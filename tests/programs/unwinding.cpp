// Samples itself as `perf record --call-graph dwarf` would, and notes libgcc's view of each stack.
// Usage: unwinding SAMPLES [FILE]. Without a file it only works, for perf to sample.
#include <algorithm>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <link.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unwind.h>
#include <vector>

#define APART __attribute__((noinline))

struct sample {
	uint64_t registers[33]; // as perf numbers them on AArch64
	uint64_t frame_count, frames[126];
	uint64_t stack_size;
	char stack[8192];
};

static std::vector<sample> samples;
static volatile size_t taken;
static volatile unsigned sink;
static const char *stack_end;

#ifdef __aarch64__
static _Unwind_Reason_Code add_frame(_Unwind_Context *context, void *argument)
{
	auto *own = static_cast<sample *>(argument);
	uint64_t address = _Unwind_GetIP(context);

	if (address && (own->frame_count || address == own->registers[32]))
		own->frames[own->frame_count++] = address;
	return own->frame_count < 126 ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void take_sample(int, siginfo_t *, void *context)
{
	const mcontext_t &machine = static_cast<ucontext_t *>(context)->uc_mcontext;
	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	const char *top = reinterpret_cast<const char *>(machine.sp);

	if (taken == samples.size())
		return;
	sample &own = samples[taken];
	std::copy_n(machine.regs, 31, own.registers);
	own.registers[31] = machine.sp;
	own.registers[32] = machine.pc;
	own.stack_size = std::min<size_t>(sizeof(own.stack), (stack_end - top) & ~7);
	memcpy(own.stack, top, own.stack_size);
	_Unwind_Backtrace(add_frame, &own);
	taken = taken + 1;
}
#else
static void take_sample(int, siginfo_t *, void *)
{
}
#endif

struct shape {
	virtual ~shape() = default;
	virtual unsigned area(unsigned depth) const = 0;
};

APART static int compare(const void *a, const void *b)
{
	return strcmp(static_cast<const char *>(a), static_cast<const char *>(b));
}

// Its frame has no fixed size, and the C library calls back from it.
APART static unsigned sort_words(unsigned count)
{
	auto *words = static_cast<char(*)[8]>(alloca(count * sizeof(char[8])));

	for (unsigned i = 0; i < count; i++)
		snprintf(words[i], sizeof(words[i]), "%u", (i * 7919 + sink) % 1000);
	qsort(words, count, sizeof(words[0]), compare);
	return words[0][0];
}

APART static unsigned leaf(unsigned value)
{
	for (unsigned i = 0; i < 300; i++)
		value = value * 31 + sink;
	return value;
}

struct nest : shape {
	// NOLINTNEXTLINE(misc-no-recursion)
	APART unsigned area(unsigned depth) const override
	{
		std::vector<unsigned> values(20, leaf(depth));

		std::sort(values.begin(), values.end());
		return depth ? area(depth - 1) * 3 + values[3] : sort_words(20 + sink % 20);
	}
};

static int print_binary(dl_phdr_info *info, size_t, void *)
{
	printf("%lx %s\n", static_cast<unsigned long>(info->dlpi_addr), info->dlpi_name);
	return 0;
}

int main(int count, char **arguments)
{
	static const itimerval often = { { 0, 500 }, { 0, 500 } };
	size_t wanted = strtoul(arguments[1], nullptr, 10);
	struct sigaction action = {};
	const shape *volatile one = new nest;

	for (size_t round = 0; count == 2 && round < wanted; round++)
		sink = one->area(round % 12);
	if (count > 2) {
		samples.resize(wanted);
		stack_end = reinterpret_cast<const char *>(arguments);
		action.sa_sigaction = take_sample;
		action.sa_flags = SA_SIGINFO;
		sigaction(SIGALRM, &action, nullptr);
		setitimer(ITIMER_REAL, &often, nullptr);
		for (unsigned round = 0; taken < wanted; round++)
			sink = one->area(round % 12);
		FILE *file = fopen(arguments[2], "wb");
		fwrite(samples.data(), sizeof(sample), wanted, file);
		fclose(file);
		dl_iterate_phdr(print_binary, nullptr);
	}
	delete one;
	return 0;
}
