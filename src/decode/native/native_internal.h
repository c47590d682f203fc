/* What the inner loops share. They keep LONGEST_PACKET bytes in hand, and read whole words. */
#pragma once

#include "decode/native/native.h"

enum {
	LONGEST_PACKET = 10,
	LONGEST_GROUP = 24, /* more than the loops read beyond where they check */
	/* The atom packets of a group. Far from an address, as in a compressor, more hardly repeat.
	 */
	PACKETS_AFTER_ADDRESS = 7,
	PACKETS_ALONE = 3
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

/* Reads up to a few atom packets, with any timestamps among them. The first is the lowest byte. */
IN_LOOP const uint8_t *read_atoms(const uint8_t *at, const uint8_t *last, bool has_timestamps,
				  unsigned most, uint64_t *bytes)
{
	uint64_t others;

	if (has_timestamps) {
		*bytes = 0;
		for (unsigned count = 0; count < MAX(most, 4);) {
			if (*at >= FIRST_ATOM_HEADER) {
				*bytes |= (uint64_t)*at++ << 8 * count++;
				if (*at == TIMESTAMP_HEADER && at <= last)
					at = skip_timestamp(at);
			} else if (*at == TIMESTAMP_HEADER && at <= last) {
				at = skip_timestamp(at);
			} else {
				break;
			}
		}
		return at;
	}
	/* An atom packet is a byte with its top two bits set. */
	memcpy(bytes, at, sizeof(*bytes));
	others = (~(*bytes & *bytes << 1) & UINT64_C(0x8080808080808080)) | UINT64_C(0x80)
										    << 8 * most;
	*bytes &= ((others & -others) >> 7) - 1;
	return at + (unsigned)__builtin_ctzll(others) / 8;
}

/* Without a branch between its two ways. */
IN_LOOP const struct path *path_in(const struct path_line *line, struct path_key key)
{
	const struct path *path =
		&line->first + (atomic_load_explicit(&line->second.position,
						     memory_order_relaxed) == key.position);

	if (LIKELY(path_matches(path, key)))
		return path;
	return path_matches(&line->first, key) ? &line->first : NULL;
}

/* In `line`, which does not depend on the position; or, if that is full, in one that does. */
IN_LOOP const struct path_result *find_path(struct path_table table, const struct path_line *line,
					    struct path_key key)
{
	const struct path *path = path_in(line, key);

	if (UNLIKELY(!path) && path_line_is_full(line))
		path = path_in(path_line_of(table, key, key.position), key);
	return path ? &path->result : NULL;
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

static inline uint32_t position_of(const struct traversal *walk)
{
	return walk->done.run << ROW_LENGTH_BITS | walk->done.passed;
}

/* traverse.c */
/* Switches to the view of an indirect branch's target. False if the graph cannot go there. */
bool native_switch_view(struct traversal *walk, uint32_t run, uint64_t address);
/* Takes `atoms`, and the packets that begin before `end`. False if one stops it. */
bool native_take_packets(struct traversal *walk, struct atoms atoms, const uint8_t *end);

/* known_paths.c */
void native_take_groups(struct traversal *walk);
/* Takes a group through the graph, and keeps the way that it went. `line` is as for find_path(). */
bool native_learn_path(struct traversal *walk, struct path_table table, struct path_line *line,
		       struct path_key key, const uint8_t *end);

/* far_paths.c. Takes at least a packet, and is false if one stops it. Not with a return stack. */
bool native_take_far_paths(struct traversal *walk);
