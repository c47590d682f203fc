/* Independent tasks, spread over threads. Fewer threads than were asked for give the same result.
 */
#pragma once

#include "base/array.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
	PARTS_PER_ROUND = 32, /* at most */
	ORDERED_SLOTS = 2 * PARTS_PER_ROUND
};

/* Calls `task` for each index below `count`. The caller's thread is one of the `threads`. */
void parallel_for(size_t threads, size_t count, void (*task)(void *context, size_t index),
		  void *context);

struct task_queue {
	void (*task)(void *context, size_t index);
	void *context;
	size_t end;
	atomic_size_t next;
	ARRAY(pthread_t) helpers;
};

/*
 * Parts of an output that are made in parallel and written in order. The caller keeps an array of
 * ORDERED_SLOTS parts. While other threads make one round of them, it writes the round before and
 * fills the next. Set the first five members, and zero the rest.
 */
struct ordered_parts {
	size_t threads, round_size;
	void (*make)(void *context, size_t slot);
	bool (*write)(void *context, size_t slot);
	void *context;
	size_t slot;	     /* the one to fill next */
	size_t first_filled; /* of this round: 0 or PARTS_PER_ROUND */
	struct task_queue making;
};

/* The slot is filled. These two are false if `write` was. */
bool ordered_parts_add(struct ordered_parts *parts);
bool ordered_parts_flush(struct ordered_parts *parts);
/* Waits for the other threads. Call it before freeing the parts. */
void ordered_parts_stop(struct ordered_parts *parts);
