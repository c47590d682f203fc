/* ETMv4 and ETE packets, compressed as a trace unit compresses them. */
#ifndef RECORDER_PACKETS_H
#define RECORDER_PACKETS_H

#include <stdbool.h>

#include "memory.h"

/* Bit 0 of an address selects T32, as it does in a register. */
#define ADDRESS_T32 UINT64_C(1)
#define ADDRESS_HISTORY 3

/* The low byte of a context is the packet's information byte; the thread's ID is above it. */
enum {
	CONTEXT_AARCH64 = 0x10,
	CONTEXT_NON_SECURE = 0x20,
	CONTEXT_HAS_VMID = 0x40,
	CONTEXT_HAS_ID = 0x80,
	CONTEXT_TID_SHIFT = 8,
};

struct encoder {
	struct bytes out; /* first, for native.py */
	uint64_t random;  /* 0: always the shortest form of a packet */
	uint64_t atoms;	  /* not yet written, oldest in bit 0 */
	unsigned int atom_count;
	uint64_t addresses[ADDRESS_HISTORY];
	unsigned int address_count;
	uint64_t context; /* 0: none since the last sync */
	uint64_t timestamp;
	bool has_timestamp;
	uint64_t cycle_threshold;
};

struct encoder *encoder_new(uint64_t seed);
void encoder_free(struct encoder *encoder);
/* True one time in n if the encoder is seeded, and otherwise never. */
bool encoder_chance(struct encoder *encoder, unsigned int n);
void encoder_flush(struct encoder *encoder);
void encoder_byte(struct encoder *encoder, uint64_t byte);
void encoder_sync(struct encoder *encoder, uint64_t cycle_threshold);
void encoder_trace_on(struct encoder *encoder);
void encoder_overflow(struct encoder *encoder);
void encoder_atom(struct encoder *encoder, uint64_t taken);
void encoder_address(struct encoder *encoder, uint64_t address);
void encoder_context(struct encoder *encoder, uint64_t context);
void encoder_address_context(struct encoder *encoder, uint64_t address, uint64_t context);
/* at_target: the address is also the target of the branch before, which then needs no packet. */
void encoder_exception(struct encoder *encoder, uint64_t type, uint64_t address,
		       uint64_t at_target);
void encoder_exception_return(struct encoder *encoder);
/* cycles: 0 for the form without a cycle count. */
void encoder_timestamp(struct encoder *encoder, uint64_t timestamp, uint64_t cycles);
void encoder_cycle_count(struct encoder *encoder, uint64_t cycles);

#endif
