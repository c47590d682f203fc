/* Finds the places of code and branches in a source profile, by a compiler's rules. */
#pragma once

#include "analysis/compiler/binary_counts.h"
#include "analysis/compiler/profile_names.h"
#include "analysis/compiler/stubs.h"
#include "symbol/dwarf/debug_info.h"

enum source_dialect {
	DIALECT_LLVM,
	DIALECT_LLVM_FLOW_SENSITIVE, /* discriminators are kept whole */
	DIALECT_GCC,
};

/* A line of a node. A zeroed one is none. */
struct site {
	uint32_t node;
	location_t location;
};

struct source_point {
	const struct source_unit *unit;
	const struct source_row *row;
};

/* Some code that has one place. */
struct placed_code {
	struct site site;
	uint64_t end;
	uint64_t row_start;
	uint32_t scope, column;
	uint32_t duplication; /* how many turns of a loop in the source one pass stands for */
	uint32_t copy;	      /* GCC's number for a copy of a loop's body */
	bool has_blocks;      /* no other block of the source has this site */
	bool is_intrinsic;    /* it is inlined from a header such as arm_neon.h */
};

enum entry_kind {
	ENTRY_NONE,
	ENTRY_FUNCTION,
	ENTRY_PART,
	ENTRY_RESUMPTION, /* of a coroutine: it is a call's target, but no entry */
};

/* What a branch means to a compiler. */
struct placed_call {
	enum entry_kind kind;
	uint32_t callee; /* its name */
	struct site caller;
};

struct placer {
	struct source_profile *profile;
	struct image *image;
	struct debug_info *source;
	enum source_dialect dialect;
	struct source_point latest; /* found by address */
	struct profile_names names;
	struct table entries, scopes;
	struct stubs stubs;
	uint64_t blocks; /* counted so far */
};

/* Reads the units in which `counts` has code. False if there is no DWARF, or memory ran out. */
bool placer_init(struct placer *placer, struct source_profile *profile, struct image *image,
		 const struct binary_counts *counts, size_t threads);
void placer_free(struct placer *placer);
/* False if the address is in no function that has debug information. */
bool placer_find(struct placer *placer, uint64_t address, struct source_point *point);
bool placer_is_stub(const struct placer *placer, uint64_t address);
/* Whether GCC split the scope's code off its function, which goes on there. */
bool placer_is_part(struct placer *placer, const struct source_unit *unit,
		    const struct source_scope *scope);
/* The code from `start` on, up to `end` at most. These two add the nodes, but no counts. */
struct placed_code placer_place_code(struct placer *placer, uint64_t start, uint64_t end);
struct site placer_place_statement(struct placer *placer, const struct source_unit *unit,
				   const struct source_statement *statement);
/* `to` is in the binary and no stub, and `from` may be outside. */
struct placed_call placer_place_branch(struct placer *placer, place_t from, place_t to,
				       unsigned kind);
