/*
 * Turns what a decoder sees into flow. Both decoders call it, so they share one meaning of a run,
 * of a gap, and of code that disagrees with the trace.
 */
#pragma once

#include "decode/locator.h"
#include "decode/patched/patching.h"
#include "isa/a64.h"

/* Instructions up to a waypoint, an exception or the end of the code. */
struct executed {
	uint64_t start;
	uint32_t size, instructions;
	uint8_t last_size;
	uint8_t kind; /* of the last instruction: a branch or a waypoint */
	bool taken;
	bool conditional;
	uint64_t target; /* of a direct branch, or 0 */
};

/* What a fault takes back: everything since the last sync point. */
struct checkpoint {
	size_t steps, pieces, times, offset;
	struct piece piece;
	struct run open;
	bool in_piece;
};

struct builder {
	struct flow *flow;
	struct learner learner;
	struct decoded *decoded;
	struct locator locator;
	struct patching *patching;
	size_t offset; /* of the packet at hand, kept up by the decoder */
	bool want_times;
	bool has_context;

	bool in_piece;
	struct piece piece;
	struct run open;   /* if it has an exit, the branch waits for its target */
	uint64_t expected; /* the address that has to come next, or 0 */

	struct checkpoint checkpoint;
	bool checkpoint_due;
	bool losing; /* the latest loss still grows */
	uint64_t closed_instructions, first_timed_instruction;
	bool has_cycles;
	bool after_exception, has_start_time;

	bool owns_stack; /* the decoder can go on with a return stack that it knows only the top of
			  */
	bool stack_in_doubt; /* it has missed calls, and clears this when it empties its stack */
	bool needs_sync;     /* the decoder must skip to the next sync point, and clear this */
	bool failed;	     /* memory ran out */
};

void builder_start(struct builder *builder, const struct window *window, struct decoded *decoded);
/* `handover` is where the next window goes on, or 0. False if memory ran out at any time. */
bool builder_finish(struct builder *builder, uint64_t handover, size_t size);
void builder_free(struct builder *builder);

void builder_sync(struct builder *builder);
void builder_context(struct builder *builder, struct trace_context context);
void builder_trace_on(struct builder *builder);
/* False if the code disagrees with the trace: the decoder no longer knows where it is. */
bool builder_executed(struct builder *builder, const struct executed *executed);
/* `number` is that of ETMv4, or 0 for another protocol. */
void builder_exception(struct builder *builder, uint64_t return_address, uint32_t number);
void builder_no_code(struct builder *builder, uint64_t address);
/* The flow from an undecided site is not known until it comes to `address`. */
void builder_detour(struct builder *builder, uint64_t site, uint64_t address);
/* The branch at the address has gone to another image, which is not known. */
void builder_undecided(struct builder *builder, uint64_t address);
/* The last branch has returned from a call that was missed, and so is left out. */
void builder_lose_return(struct builder *builder);
/* At an address packet. True if the atoms after it fit no version of the code, and are lost. */
bool builder_skips_misfit(struct builder *builder, size_t offset, uint64_t address);
void builder_disagree(struct builder *builder);
/* Damage and the unsupported take back what came since the last sync point; overflow does not. */
void builder_fault(struct builder *builder, enum loss_cause cause);
/* Tracing stopped, and starts again with a sync point. */
void builder_discard(struct builder *builder);
void builder_timestamp(struct builder *builder, uint64_t ticks);
void builder_cycles(struct builder *builder, uint32_t cycles);
