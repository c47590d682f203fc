/*
 * What the native decoder did the last time that it met the same packets in the same state.
 * States and targets are places, so one memo serves every process and recording.
 */
#pragma once

#include "base/table.h"
#include "decode/run.h"

/* All that the next packets' meaning depends on. It has no padding. */
struct memo_state {
	struct run open;
	place_t next;	      /* 0 while an indirect branch waits for its address */
	uint32_t next_is_due; /* the code, and not only the trace, says that it comes next */
	uint32_t waits_have_atoms;
};

/* The most atom packets in an entry. More save little, and in a compressor they hardly repeat. */
enum {
	MEMO_WIDTH = 3
};

struct memo_entry {
	place_t target;	     /* of an address packet before the atoms, or 0 */
	uint64_t input;	     /* a state above the bytes of the atom packets; 0 in a free slot */
	uint32_t next_state; /* an index in `states` plus 1 */
	uint32_t step;
	uint32_t instructions;
	uint16_t branches;
	/* With a return stack: how many atoms it uses, and whether the last one is a call. */
	uint8_t atoms;
	bool calls;
};

struct memo {
	struct table states;
	struct memo_entry *slots;
	size_t count;
	unsigned width; /* from 1 to MEMO_WIDTH */
	unsigned shift; /* from a hash to a slot */
};

/* These are false, or 0, when memory runs out. */
bool memo_init(struct memo *memo);
uint32_t memo_state(struct memo *memo, const struct memo_state *state);
bool memo_add(struct memo *memo, const struct memo_entry *entry);
void memo_clear(struct memo *memo);
void memo_free(struct memo *memo);

/* The entry, or the free slot where it belongs. */
static inline struct memo_entry *memo_slot(struct memo_entry *slots, unsigned shift, place_t target,
					   uint64_t input)
{
	uint64_t hash =
		(input + target * UINT64_C(0xd1b54a32d192ed03)) * UINT64_C(0x9e3779b97f4a7c15);

	for (size_t at = hash >> shift;; at = (at + 1) & UINT64_MAX >> shift) {
		struct memo_entry *entry = &slots[at];

		if (__builtin_expect(!((entry->input ^ input) | (entry->target ^ target)), 1) ||
		    !entry->input)
			return entry;
	}
}
