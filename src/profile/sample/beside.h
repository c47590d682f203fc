/*
 * Gives the samples that were recorded beside full trace their history. A sample comes before the
 * trace around it, and waits. Timestamps then say roughly where it was taken, and its IP exactly:
 * its own interrupt is in the trace, and returns there.
 */
#pragma once

#include "profile/join/join.h"
#include "window/window.h"

struct beside {
	struct join join;
	struct table queues; /* of each thread's samples */
	size_t waiting;
	ARRAY(struct address) callers;
	ARRAY(struct branch) branches;
};

struct beside_output {
	/* It sets the error when it fails. */
	bool (*write)(void *context, const struct sample *sample, bool has_history);
	void *context;
	size_t caller_limit, branch_limit;
	struct error *error;
};

void beside_init(struct beside *beside);
void beside_free(struct beside *beside);
/* Keeps a copy of the sample, or writes it if it cannot wait. */
bool beside_add_sample(struct beside *beside, const struct sample *sample,
		       const struct beside_output *output);
/* Writes the samples that the window passes. It needs all its runs, and its timestamps. */
bool beside_add_window(struct beside *beside, const struct window *window, const struct flow *flow,
		       const struct decoded *decoded, const struct beside_output *output);
/* Writes those that still wait. */
bool beside_drain(struct beside *beside, const struct beside_output *output);
