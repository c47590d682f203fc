/* Makes the runs that replace one counts file take turns, so that none loses what another added. */
#pragma once

#include "batch/input_paths.h"
#include "perf/input/source.h"

/* A zeroed one is not held. */
struct total_lock {
	bool is_held;
	int fd;
};

/* Waits for its turn. Call it before anything looks at which file the output is. */
bool total_lock_take(struct total_lock *lock, const char *output, const struct paths *inputs,
		     struct wait_check wait, struct error *error);
void total_lock_release(struct total_lock *lock);
