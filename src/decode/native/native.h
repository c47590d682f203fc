/* The native decoder: A64 under ETMv4 or ETE, without speculation. */
#pragma once

#include "decode/builder.h"

#include "decode/packet.h"
#include "decode/patched/detour.h"

enum {
	RETURN_STACK_SIZE = 16,
	RETURN_STACK_SLOTS = 2 * RETURN_STACK_SIZE /* so that the one above the top is free */
};

enum {
	ROW_GUESS_BITS = 15,
	VIEW_GUESS_BITS = 12,
	LONGEST_REACH = 2048
};

/* An address packet or none, and a few atom packets. */
struct group {
	uint64_t packets;
	place_t target; /* or 0 */
	struct path_line *line;
	const uint8_t *start;
	const uint64_t *history; /* the newest address before it, after the two before that */
};

/* What a worker keeps from one window to the next. It decides how fast it goes, and nothing else.
 */
struct habits {
	uint32_t misses; /* among the paths */
	int64_t debt;
	size_t wrong_guesses, guessed_bytes; /* of late */
	row_t row_guesses[1 << ROW_GUESS_BITS];
	/* For far_paths.c. */
	size_t reach; /* in bytes: less while the graph often cannot take a group */
	uint8_t view_guesses[1 << VIEW_GUESS_BITS];
	struct group groups[LONGEST_REACH + 1];
	uint64_t addresses[3 + LONGEST_REACH];
};

static inline row_t *habits_row_guess(struct habits *habits, uint64_t address)
{
	return &habits->row_guesses[(address >> 2 ^ address >> (2 + ROW_GUESS_BITS)) %
				    (1U << ROW_GUESS_BITS)];
}

/* One window's decoding. */
struct native {
	struct builder *builder;
	struct habits *habits;

	const uint8_t *bytes;
	size_t at, size, scouted;
	struct packet_parser parser;
	bool waits_have_atoms, has_return_stack, has_q_elements, has_transactions, has_timestamps;
	int skipped_header; /* that of timestamps if nothing needs them, or else -1 */

	bool has_trace_info; /* nothing before it can be interpreted */
	bool has_address;
	uint64_t address;
	bool awaits_target;   /* after an indirect branch */
	bool in_stub;	      /* of a module, whose jump to `address` has the next atom */
	enum link_kind link;  /* of the block at hand; LINK_NEAR unless it is a module's import */
	struct detour detour; /* from the site at `address`, while it has ways */
	bool in_exception;    /* the next address is the exception's */
	struct packet exception;
	uint64_t return_stack[RETURN_STACK_SLOTS];
	unsigned return_top, return_count;

	bool unsupported;
};

bool native_supports(const struct trace_unit *unit);
/* Decodes bytes [from, to) of the window. False if it holds what only OpenCSD decodes. */
bool native_decode(struct builder *builder, void *habits, size_t from, size_t to);

/*
 * In traverse.c. From a taken branch whose target is known, it goes through `atoms` and the packets
 * after them for as long as it can. It returns how many untaken branches follow the last one that
 * it took, and leaves in `atoms` those that come after these.
 */
uint32_t native_traverse(struct native *native, struct atoms *atoms);
/*
 * In scout.c. Fetches into the cache what the packets from offset `from` on will need of the graph.
 * Returns how far it looked, which is beyond `from`.
 */
size_t native_scout(const struct native *native, size_t from);
/* Applies a packet that leaves the flow alone. False for any other. */
bool native_annotate(struct native *native, const struct packet *packet);

/* Like the hardware's, it forgets its oldest entry when it is full. */
static inline void native_push_return(struct native *native, uint64_t address)
{
	native->return_stack[native->return_top++ % RETURN_STACK_SLOTS] = address;
	native->return_count = MIN(native->return_count + 1, RETURN_STACK_SIZE);
}

static inline uint64_t native_peek_return(const struct native *native)
{
	return native->return_stack[(native->return_top - 1) % RETURN_STACK_SLOTS];
}

static inline uint64_t native_pop_return(struct native *native)
{
	native->return_count--;
	return native->return_stack[--native->return_top % RETURN_STACK_SLOTS];
}
