/*
 * A binary's counts in terms of its source, as compilers read them. It is a tree: a node is a
 * function, under the call that it was inlined at or, with contexts, called from.
 */
#pragma once

#include "base/array.h"
#include "base/names.h"

enum {
	GCC_WITH_DISCRIMINATORS = 13, /* earlier versions write some, but read none */
	GCC_WITH_FIXED_MARKS =
		15, /* at -O2, no scheduler moves a statement's mark out of its block */
	GCC_WITH_COPY_NUMBERS = 16,
};

/* A line's distance from its function's declaration, above a discriminator. */
typedef uint64_t location_t;

static inline location_t location_of(uint32_t line_offset, uint32_t discriminator)
{
	return (uint64_t)line_offset << 32 | discriminator;
}

static inline uint32_t location_line(location_t location)
{
	return (uint32_t)(location >> 32);
}

/* Node n is entry n - 1 of the table, and has a greater number than its parent. */
struct source_node {
	uint32_t parent; /* 0 for a function on its own */
	uint32_t name;
	location_t call;  /* in the parent */
	uint64_t total;	  /* what ran: bytes with inlined calls, or with contexts instructions */
	uint64_t entries; /* branches to its start */
	uint64_t part_entries; /* to the start of a part that GCC split off */
	uint32_t origin;       /* tells apart functions that lack a symbol and share a name */
	bool inlined, dropped;
	bool lacks_symbol; /* it is a local C++ function, known only by its plain name */
	bool is_coroutine; /* its parts are merged into it */
};

struct source_line {
	uint64_t node;
	location_t location;
	uint64_t count;
	uint64_t
		coldest; /* the count of its coldest block, where discriminators do not part them */
	uint64_t in_part; /* how much of the count is in a part that GCC split off the function */
	uint64_t scratch; /* for the step at hand */
	uint32_t column;  /* where GCC marks its first statement, or 0 */
	bool is_certain;  /* it has an effect, or a branch that ran leads to it */
	bool is_bare_arm; /* it has no code, and the count of some that has no line */
	bool is_test;	  /* it has a conditional branch */
	bool dropped;
};

struct source_target {
	uint64_t node;
	location_t location;
	uint64_t name;
	uint64_t count;
};

/* Counts are whole numbers, and stop at 2^63 - 1. */
struct source_profile {
	struct names names;
	ARRAY(const char *) files; /* by name: where it is defined, "" if in several, or NULL */
	struct table nodes, lines, targets;
	uint64_t code_bytes, placed_bytes; /* that ran, and those of them that have a place here */
	uint32_t merged_namesakes, merged_namesake; /* names of several functions, and the first */
	bool for_gcc;
	unsigned gcc_version; /* the major one that built most of what ran, or 0 for another
				 compiler */
	bool failed;	      /* memory ran out */
	bool overflowed;
};

void source_profile_init(struct source_profile *profile);
void source_profile_free(struct source_profile *profile);
/* Finds or adds a node. 0 when memory runs out, which the others then accept as a node. */
uint32_t source_profile_child(struct source_profile *profile, uint32_t parent, location_t call,
			      uint32_t name);

struct node_copy {
	uint64_t node, name;
};

/* Adds nodes, with all that is inlined into them, to functions on their own. They are in order.
 * One that is dropped moves there, and is no part of the copies of those around it. */
void source_profile_copy_nodes(struct source_profile *profile, const struct node_copy *wanted,
			       size_t wanted_count);
void source_profile_add_target(struct source_profile *profile, uint32_t node, location_t location,
			       uint32_t name, uint64_t count);

/* NULL when memory runs out. */
struct source_line *source_profile_line(struct source_profile *profile, uint32_t node,
					location_t location);
/* Counts each line at least as often as it calls. The last step. */
void source_profile_merge_calls(struct source_profile *profile);

static inline struct source_node *source_node(const struct source_profile *profile, uint32_t node)
{
	return table_at(&profile->nodes, node - 1);
}
