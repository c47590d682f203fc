/*
 * The counts once more, in the parts that reports need: by group of windows, whose disagreement
 * shows the sampling noise; by thread; as time; and the samples, at their IPs.
 */
#pragma once

#include "profile/counts/tally.h"
#include "profile/sample/sample.h"

enum {
	MAX_GROUPS = 16,
	NO_GROUP = MAX_GROUPS /* of what a counts file holds */
};

enum quantity {
	QUANTITY_EXECUTIONS,
	QUANTITY_TIME,
	QUANTITIES
};

struct sampled_place {
	place_t place;
	uint32_t event, group;
	uint64_t samples, value;
};

struct thread_part {
	struct thread_name thread;
	uint32_t source; /* an enum quantity, or QUANTITIES plus the index of a sampled event */
	uint32_t group;
	double value;
};

enum input_kinds {
	INPUTS_OF_SNAPSHOTS = 1 << 0,
	INPUTS_OF_OTHER_WINDOWS = 1 << 1,
	INPUTS_WITHOUT_GROUPS = 1 << 2,
};

/*
 * A snapshot has a fixed number of bytes, so raw counts favour code that takes few. The evened
 * counts give every snapshot one weight instead. Of more than two groups, all are evened.
 */
struct breakdown {
	size_t group_count; /* 0 if none of this is wanted */
	/* Of two groups, only the first has its executions counted: the other has the rest. */
	struct tallies tallies[QUANTITIES][MAX_GROUPS];
	struct counts groups[QUANTITIES][MAX_GROUPS];
	struct tallies evened_tallies;
	struct counts evened;
	enum input_kinds inputs;
	struct counts time; /* of each instruction, in all groups */
	struct table places, threads;
	uint64_t samples;
	bool failed; /* memory ran out */
};

/* Free it even if memory runs out. */
bool breakdown_init(struct breakdown *breakdown, size_t group_count, struct graph *graph,
		    size_t workers);
void breakdown_free(struct breakdown *breakdown);
/* Neighbouring windows have one `stretch`, and consecutive numbers. */
uint8_t breakdown_group(const struct breakdown *breakdown, uint64_t stretch, uint64_t number);
/* NULL if the group's are not counted. */
struct tallies *breakdown_tallies(struct breakdown *breakdown, enum quantity quantity,
				  unsigned group);
/* Any number of workers may call this at once. `usual` is a hint to keep to the same memory. */
void breakdown_add_piece(struct breakdown *breakdown, const struct flow *flow,
			 const struct piece *piece, uint64_t weight, size_t usual);
/* The same, for a piece of a snapshot that has so many instructions. */
void breakdown_add_snapshot(struct breakdown *breakdown, const struct flow *flow,
			    const struct piece *piece, uint64_t instructions, size_t usual);
void breakdown_add_to_thread(struct breakdown *breakdown, const struct thread_part *part);
void breakdown_add_to_place(struct breakdown *breakdown, const struct sampled_place *sampled);
void breakdown_add_sample(struct breakdown *breakdown, const struct sample *sample);
/* Once all is read. Failures and overflows are noted in `time`. */
void breakdown_collect(struct breakdown *breakdown, size_t threads);
