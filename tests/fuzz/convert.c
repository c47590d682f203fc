/* A whole conversion of a recording. The first byte chooses the options. */
#include "base/array.h"
#include "fuzz.h"

static const char *const choices[][7] = {
	{ "format", "counts" },
	{ "format", "pprof" },
	{ "format", "chrome" },
	{ "format", "folded", "itrace", "i500g8" },
	{ "format", "jsonl", "stitch", NULL },
	{ "format", "perfdata" },
	{ "format", "bolt", "binary", "calls-tiny" },
	{ "format", "autofdo", "binary", "calls-tiny", "itrace", "L16" },
	{ "format", "perfscript", "binary", "calls-tiny" },
	{ "format", "jsonl", "itrace", "i1usl4", "time", "1.000001,1.0001" },
	{ "format", "counts", "decoder", "opencsd" },
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	if (size)
		fuzz_convert(fuzz_file(bytes + 1, size - 1), choices[bytes[0] % COUNT_OF(choices)]);
	return 0;
}
