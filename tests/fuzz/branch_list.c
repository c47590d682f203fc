/*
 * The reader of simpleperf's branch lists, and the search through a program or a patched kernel
 * that trusts what it accepts. The first byte chooses the format.
 */
#include "base/array.h"
#include "fuzz.h"

static const char *const choices[][5] = {
	{ "format", "counts" },
	{ "format", "folded" },
	{ "format", "bolt", "binary", "calls-tiny" },
	{ "format", "autofdo", "binary", "vmlinux" },
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	if (size)
		fuzz_convert(fuzz_file(bytes + 1, size - 1), choices[bytes[0] % COUNT_OF(choices)]);
	return 0;
}
