/*
 * Short cuts through the graph for hot code: where a few packets led the last time that they came
 * after the same run. The table has a fixed size and never evicts, so a miss costs a look or two
 * and nothing else. Its entries hold places, and so serve every worker, process and recording.
 */
#pragma once

#include "code/run.h"

#include <stdatomic.h>

enum {
	NEAR_PATH_BITS = 16, /* of a line's index, in the part that a small program uses */
	FAR_PATH_BITS = 17,
	PATH_RETURNS = 2 /* the most that a path may take off the return stack, or leave on it */
};

/* A position in the graph is a run's number above a count of the untaken branches that follow it.
 */
struct path_key {
	uint64_t packets;  /* the bytes of some atom packets */
	place_t target;	   /* of an address packet before those, or 0 */
	uint32_t position; /* before that. Never 0 or 1 */
};

struct path_result {
	uint32_t position;
	uint32_t step; /* for the runs that it completes; step 0 has none */
	uint16_t instructions;
	uint8_t branches;
	uint8_t pops : 2, pushes : 2;
	uint8_t lost_room : 4; /* by which the return stack is short of full afterwards, at least */
};

struct path {
	uint64_t packets;
	place_t target;
	_Atomic uint32_t position; /* 0 while it is free, and 1 while it is being filled in */
	struct path_result result;
};

/* Addresses on the return stack, from the top, as places in the binary that is running. */
struct path_returns {
	place_t before[PATH_RETURNS], after[PATH_RETURNS];
};

/* A cache line: two paths, or one of trace with a return stack. */
struct path_line {
	struct path first;
	union {
		struct path second;
		struct path_returns returns;
	};
};

/* The lines in use. */
struct path_table {
	struct path_line *lines;
	unsigned bits;
};

static inline struct path_line *path_line_of(struct path_table table, struct path_key key,
					     uint64_t context)
{
	uint64_t mixed =
		(key.packets + (context << 32 | context >> 32)) * UINT64_C(0xd1b54a32d192ed03) +
		key.target;
	size_t index = mixed * UINT64_C(0x9e3779b97f4a7c15) >> (64 - FAR_PATH_BITS);

	return &table.lines[index % ((size_t)1 << table.bits)];
}

static inline bool path_matches(const struct path *path, struct path_key key)
{
	return atomic_load_explicit(&path->position, memory_order_acquire) == key.position &&
	       !((path->target ^ key.target) | (path->packets ^ key.packets));
}

static inline bool path_line_is_full(const struct path_line *line)
{
	return atomic_load_explicit(&line->second.position, memory_order_relaxed);
}

/* False if it is taken. */
static inline bool path_claim(struct path *path)
{
	return !atomic_load_explicit(&path->position, memory_order_relaxed) &&
	       atomic_compare_exchange_strong(&path->position, &(uint32_t){ 0 }, 1);
}

static inline void path_publish(struct path *path, struct path_key key, struct path_result result)
{
	path->target = key.target;
	path->packets = key.packets;
	path->result = result;
	atomic_store_explicit(&path->position, key.position, memory_order_release);
}
