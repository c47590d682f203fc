/* The native decoder: A64 under ETMv4 or ETE, without speculation. */
#pragma once

#include "decode/blocks.h"
#include "decode/builder.h"
#include "decode/memo.h"
#include "decode/packet.h"

enum {
	RETURN_STACK_SIZE = 16
};

/* One window's decoding. */
struct native {
	struct builder *builder;
	struct table *blocks;
	struct memo *memo;
	const uint8_t *bytes;
	size_t at, size;
	struct packet_parser parser;
	bool waits_have_atoms, has_return_stack, has_q_elements, has_transactions;

	bool has_trace_info; /* nothing before it can be interpreted */
	bool has_address;
	uint64_t address;
	bool awaits_target; /* after an indirect branch */
	bool in_exception;  /* the next address is the exception's */
	struct packet exception;
	uint64_t return_stack[RETURN_STACK_SIZE];
	unsigned return_top, return_count;

	/* While this is not 0, it stands for `address` and the builder's open run. */
	uint32_t memo_state;
	bool unsupported;
};

bool native_supports(const struct trace_unit *unit);
/* Decodes bytes [from, to) of the window. False if it holds what only OpenCSD decodes. */
bool native_decode(struct builder *builder, struct table *blocks, struct memo *memo, size_t from,
		   size_t to);

/* The two halves of the decoder call each other through these. */
void native_address(struct native *native, uint64_t address);
void native_atoms(struct native *native, struct atoms atoms);
/* Goes through address and atom packets by the memo, for as long as there are no others. */
void replay(struct native *native);
/* The same for one packet of trace with a return stack. It leaves the atoms that it cannot do. */
bool replay_packet(struct native *native, struct packet *packet);
/* Writes the memo's state back, before anything else touches the flow. */
void replay_leave(struct native *native);

/* Like the hardware's, it forgets its oldest entry when it is full. */
static inline void native_push_return(struct native *native, uint64_t address)
{
	native->return_stack[native->return_top++ % RETURN_STACK_SIZE] = address;
	native->return_count = MIN(native->return_count + 1, RETURN_STACK_SIZE);
}

static inline uint64_t native_peek_return(const struct native *native)
{
	return native->return_stack[(native->return_top - 1) % RETURN_STACK_SIZE];
}

static inline uint64_t native_pop_return(struct native *native)
{
	native->return_count--;
	return native->return_stack[--native->return_top % RETURN_STACK_SIZE];
}
