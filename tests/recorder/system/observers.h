/* What the plugin tells of each CPU's flow: to the trace units, and to the truth. */
#ifndef RECORDER_OBSERVERS_H
#define RECORDER_OBSERVERS_H

#include <stdbool.h>
#include <stdio.h>

#include "../native/block.h"
#include "../native/memory.h"

enum {
	MOST_CPUS = 8
};

struct moment {
	unsigned int cpu;
	uint64_t tid;
	uint64_t clock; /* instructions, of all CPUs */
};

static inline bool is_kernel(uint64_t address)
{
	return address >> 63;
}

static inline uint32_t last_word(const struct block *block)
{
	return block->instructions[block->count - 1].word;
}

static inline bool returns_from_exception(const struct block *block)
{
	return last_word(block) == 0xd69f03e0;
}

static inline bool has_atom(const struct block *block)
{
	return block->end <= END_BARRIER;
}

static inline bool is_taken(const struct block *block, uint64_t next)
{
	return block->end < END_BARRIER && (!block->conditional || next != block->limit);
}

static inline FILE *create(const char *name)
{
	FILE *file = fopen(name, "wb");

	if (!file)
		die(name);
	return file;
}

/* tracers.c. The description is "user:return_stack:timestamps:strobe_window:strobe_period". */
void tracers_add(const char *description);
/* Execution goes on at an address that the code does not give, or in another thread. */
void tracers_arrive(struct moment now, uint64_t address);
void tracers_block(struct moment now, const struct block *block, uint64_t next);
void tracers_exception(struct moment now, uint64_t type, uint64_t address);
void tracers_finish(uint64_t clock);

/* truth.c */
void truth_arrive(struct moment now, uint64_t address);
void truth_instructions(struct moment now, uint64_t address, uint64_t count);
void truth_block(struct moment now, const struct block *block, uint64_t next);
/* `site` is the instruction that it interrupts, or the one that calls it. */
void truth_exception(struct moment now, uint64_t site, uint64_t address);
void truth_finish(void);

#endif
