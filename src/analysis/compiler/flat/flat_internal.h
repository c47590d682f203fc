/* What the files of this folder share. */
#pragma once

#include "analysis/compiler/placer.h"
#include "analysis/coverage.h"

/* block_graph.c */

/* Code with no branch before its last instruction, and no jump taken to any but its first. */
struct flow_block {
	uint64_t start, end, count;
	uint64_t fallen_in; /* how often the block before it ran on into it */
	uint32_t first_edge, end_edge;
	uint32_t rank;	 /* before its successors', but for those that it loops back to */
	uint8_t exit;	 /* enum branch_kind of the last instruction */
	bool follows;	 /* the block before it can run on into it */
	bool reachable;	 /* it is a successor of a block that ran */
	bool has_way_in; /* other than through a table of jumps, or by an exception */
	bool loop_head;	 /* an edge loops back to it */
	bool loops;	 /* one of its own does */
};

struct flow_edge {
	uint32_t to;
	uint64_t count;
};

/* A function's machine code, with the edges that were taken. A zeroed one is empty. */
struct block_graph {
	ARRAY(struct flow_block) blocks; /* by address */
	ARRAY(struct flow_edge) edges;
	ARRAY(uint32_t) ranked; /* the blocks' indexes, by rank */
	ARRAY(uint64_t) labels; /* the targets of its jumps, in order */
};

struct counted_code {
	struct image *image;
	const struct binary_counts *counts;
	struct coverage executions; /* by address */
};

/* Replaces what the graph held. The first range is the entry. False when memory runs out. */
bool block_graph_build(struct block_graph *graph, const struct counted_code *code,
		       const struct source_range *ranges, size_t count);
void block_graph_free(struct block_graph *graph);
/* False unless there is an A64 instruction at the address. */
bool a64_instruction_at(struct image *image, uint64_t address, uint32_t *instruction);

/* line_counts.c */

/* Adds the counts of a function's lines, and of those inlined into it, to the placer's profile. */
void line_counts_add(struct placer *placer, const struct source_unit *unit,
		     const struct block_graph *graph);

/* bare_arms.c */

/* Adds lines for the arms of conditions whose code has none. The others have been counted. */
void count_bare_arms(struct placer *placer, const struct block_graph *graph);

/* cold_lines.c */

/* Gives each line that has no count the count 1, or leaves it out. */
void mark_cold_lines(struct source_profile *profile);

/* continues.c */

/* Marks as uneven the lines that test for a `continue`. They have been counted. */
void drop_continues(struct placer *placer, const struct source_unit *unit,
		    const struct block_graph *graph);

/* gcc_reading.c */

/* Makes up for what that version of GCC does with a finished profile. */
void fit_to_gcc(struct source_profile *profile, unsigned version);
