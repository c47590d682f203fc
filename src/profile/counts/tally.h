/*
 * Counts while they are being gathered. A tally has a counter for each run of the graph, so a taken
 * branch costs one addition. A worker keeps to the same one while it can, but many workers on large
 * code take turns with a few, which bounds their memory.
 */
#pragma once

#include "decode/flow.h"
#include "profile/counts/counts.h"

struct tally {
	_Alignas(64) pthread_mutex_t lock; /* no two on a cache line */
	uint64_t *by_run;
	uint8_t *touched; /* for each few counters: whether any is in use */
	size_t capacity;
	struct table ranges, branches; /* for what is not a run of the graph */
	bool failed, overflowed;
};

struct tallies {
	struct graph *graph;
	struct tally *all;
	size_t count;
	atomic_size_t in_use;
};

/* One thread's access to the tallies. */
struct tally_user {
	struct tallies *tallies;
	size_t *usual; /* the thread's to keep; it starts as 0 */
};

/* False when memory runs out. Free it even so. */
bool tallies_init(struct tallies *tallies, struct graph *graph, size_t workers);
void tallies_free(struct tallies *tallies);
/* Return it before adding to the graph. */
struct tally *tally_borrow(struct tally_user user);
void tally_return(struct tally *tally);

void tally_add_piece(struct tally *tally, const struct flow *flow, const struct piece *piece,
		     uint64_t weight);
/* Each step counts for its pace. */
void tally_add_time(struct tally *tally, const struct flow *flow, const struct piece *piece,
		    uint64_t weight);
/* These add the entry's count to that of its key. A count may be a negated one. */
void tally_add_range(struct tally *tally, const struct range_count *range);
void tally_add_branch(struct tally *tally, const struct branch_count *branch);

/* Moves everything into `counts`, and sorts those. No tally may be borrowed. */
void tallies_collect(struct tallies *tallies, struct counts *counts, size_t threads);

/* Or gives `take` the count of each run of the graph. False if memory has run out. */
bool tallies_list(struct tallies *tallies,
		  void (*take)(void *context, uint32_t run, uint64_t count), void *context);

static inline struct range_count range_count_of(const struct run *run, uint64_t count)
{
	return (struct range_count){ run->start, run->end, run->after_return, run->from_outside,
				     count };
}
