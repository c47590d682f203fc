/*
 * The callers in a sample of `perf record --call-graph dwarf`, which holds the registers and a copy
 * of the top of the stack. libdwfl follows the binaries' unwind tables. Where there are none it
 * would guess from the frame pointer, so the callers end there instead.
 */
#pragma once

#include "base/reader.h"
#include "image/image.h"

/* Why there are no more callers. */
enum unwind_end {
	UNWIND_NOT_TRIED,
	UNWIND_WHOLE, /* the thread starts there */
	UNWIND_COPY_ENDED,
	UNWIND_NO_TABLES,   /* for that code, or its file is missing, or it is 32-bit */
	UNWIND_IN_EPILOGUE, /* the tables look for a register in a slot that has been freed */
	UNWIND_DAMAGED,	    /* the copy leads to no code, or round in a circle */
};

struct stack_copy {
	unsigned machine;	 /* such as EM_AARCH64 */
	uint64_t register_mask;	 /* perf's numbers of those that were recorded */
	struct reader registers; /* 8 bytes each */
	struct reader bytes;	 /* from the stack pointer up */
	struct images *images;
	/* The place of a run-time address, or 0. */
	place_t (*locate)(void *context, uint64_t address);
	void *context;
};

struct unwound {
	/* Where the thread was, and then each return address. They last until the next sample. */
	const uint64_t *frames;
	size_t count;
	enum unwind_end end;
};

/* What one thread keeps between samples. It decides the speed, and never the result. */
struct unwinder;

bool unwinder_supports(unsigned machine);
/* `*unwinder` is NULL at first. False when memory runs out. */
bool unwind(struct unwinder **unwinder, const struct stack_copy *copy, struct unwound *unwound);
void unwinder_free(struct unwinder *unwinder);
