/* What the files of the gallery of language features share. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

#define KEEP __attribute__((noinline))

enum {
	VALUES = 512
};

extern unsigned values[VALUES], results[VALUES];
extern volatile unsigned sink;

unsigned run_loops(unsigned count);
unsigned run_branches(unsigned count);

#ifdef __cplusplus
}
#endif
