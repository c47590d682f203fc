/* What the inner loops share. They keep LONGEST_PACKET bytes in hand, and read whole words. */
#pragma once

#include "decode/native/native.h"

enum {
	LONGEST_PACKET = 10
};

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define IN_LOOP static inline __attribute__((always_inline))

static inline uint64_t load_word(const uint8_t *bytes)
{
	uint64_t word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

/* The size of the packet, or 0 if it is not a plain A64 address. */
IN_LOOP size_t read_address(const uint8_t *at, uint64_t newest, uint64_t second, uint64_t third,
			    uint64_t *address)
{
	uint64_t header = *at, word = load_word(at + 1), low = (word & 0x7f) << 2;

	if (header == 0x95) {
		uint64_t is_long = word >> 7 & 1, mask = 0x1ff | (-is_long & 0x1fe00);

		*address = (newest & ~mask) | ((low | (word & 0xff00) << 1) & mask);
		return 2 + is_long;
	}
	if (header - 0x90 < 3) {
		*address = header == 0x90 ? newest : header == 0x91 ? second : third;
		return 1;
	}
	low |= (word & 0x7f00) << 1;
	if (header == 0x9a) {
		*address = low | (word & 0xffff0000) | newest >> 32 << 32;
		return 5;
	}
	*address = low | word >> 16 << 16;
	return header == 0x9d ? 9 : 0;
}

/* Hardware can write one at every branch. Most of them have one byte after the header. */
IN_LOOP const uint8_t *skip_timestamp(const uint8_t *at)
{
	uint64_t ends;

	if (LIKELY(!(at[1] & 0x80)))
		return at + 2;
	ends = ~load_word(at + 1) & UINT64_C(0x8080808080808080);
	return at + (ends ? 2 + __builtin_ctzll(ends) / 8 : LONGEST_PACKET);
}

#define NO_ATOMS ((struct atoms){ 0 })

/* What changes at every step. The loops work on a copy, which stays in registers. */
struct position {
	const uint8_t *at; /* the next packet */
	uint32_t *step;	   /* the next to write */
	/* The last taken branch. An indirect one is written only when its target is known. */
	uint32_t run;
	uint32_t passed; /* untaken branches since then */
	row_t row;	 /* after `run`; only take_packets() keeps it up */
	uint64_t instructions, branches;
};

struct traversal {
	struct native *native;
	struct builder *builder;
	struct graph *graph;
	const uint8_t *end;
	struct position done;
	struct atoms unused; /* of the packet at which it stopped */
	/* What happened since a path began. */
	unsigned top;
	int lowest_top, highest_top; /* of the return stack, from `top` */
	bool left_view;
};

/* traverse.c */
/* Switches to the view of an indirect branch's target. False if the graph cannot go there. */
bool native_switch_view(struct traversal *walk, uint32_t run, uint64_t address);
/* Takes `atoms`, and the packets that begin before `end`. False if one stops it. */
bool native_take_packets(struct traversal *walk, struct atoms atoms, const uint8_t *end);

/* known_paths.c */
void native_take_groups(struct traversal *walk);
