/* A function, and a frame of source code. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct function {
	uint64_t start, end; /* offsets */
	const char *symbol;  /* as in the file */
	unsigned clones;     /* enum clone_kind: what the suffixes of that say */
};

struct function_alias {
	uint64_t start;
	const char *symbol;
};

struct source_frame {
	const char *name; /* demangled */
	const char *symbol;
	const char *file; /* "" when unknown */
	uint32_t line, function_line;
};
