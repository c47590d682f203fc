/* A block that the emulator ran: how it ends, and what its instructions cost. */
#ifndef RECORDER_BLOCK_H
#define RECORDER_BLOCK_H

#include <stdbool.h>
#include <stdint.h>

/* The branch kinds are mirrored in native.py. */
enum block_end {
	END_JUMP,
	END_CALL,
	END_RETURN,
	END_BARRIER, /* ISB: gets an atom, but is no branch */
	END_SYSCALL,
	END_PLAIN, /* the emulator ended the block for its own reasons */
};

struct instruction {
	uint32_t word;
	uint8_t size;
	uint8_t cycles;
};

struct block {
	uint64_t address;
	uint64_t last;	/* the last instruction's address */
	uint64_t limit; /* the address after it */
	uint64_t cycles;
	enum block_end end;
	bool conditional;
	bool indirect;
	bool t32;
	uint32_t count;
	struct instruction instructions[];
};

/* Fills in a block from its address and its instructions' words and sizes. */
void block_describe_a64(struct block *block);
void block_describe_a32(struct block *block);

#endif
