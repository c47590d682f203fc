/* Takes a decoded window through a join, once, and does on the way all that needs one. */
#pragma once

#include "profile/join/walk.h"
#include "profile/profile.h"
#include "profile/sample/history.h"
#include "profile/stack/window_stacks.h"
#include "window/window.h"

struct window_pass {
	struct join *join;
	const struct window *window;
	const struct flow *flow;
	const struct decoded *decoded;
	struct sample *sample; /* for full trace, only its event is set */
	size_t caller_limit, branch_limit;
	struct tally_user counts, emulated;

	/* Each of the rest is optional. */
	bool mends; /* the ranges that were counted in two parts, with the weight below */
	uint64_t weight;

	struct history *history; /* gives the sample its callers and branches */
	struct history_slice *slice;
	bool weighs_history, counts_history;

	struct window_stacks *stacks; /* with its subtrees built */

	const struct walk_plan *walk_plan;
	struct walk *walk;
	bool owned_by_sample; /* the walk ends where the sample was taken */
	uint64_t closing_time;
};

/* Fails for lack of memory, or when a function of the walk does, which is to set `error`. */
bool window_pass_run(const struct window_pass *pass, struct error *error);

/* In migrations.c. */
/*
 * Like window_pass_run(), for a window of full trace and the losses around it. Its pieces are taken
 * in time order if `cpu_count` is not 0, which needs their runs and timestamps, and no subtrees
 * yet. A window with no unit ends the input.
 */
bool window_pass_run_trace(const struct window_pass *pass, size_t cpu_count, struct error *error);
