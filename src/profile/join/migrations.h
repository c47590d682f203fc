/*
 * Joins full trace across CPUs. A CPU-wide buffer is written out when it fills, so a thread that
 * migrates has its pieces in any order. Each piece waits until every CPU has come as far as its
 * first timestamp. An idle CPU makes them wait until the end, in a scratch file.
 */
#pragma once

#include "profile/join/window_pass.h"

/*
 * Like window_pass_run(), for a window of full trace and the losses around it. Its pieces are taken
 * in time order if `cpu_count` is not 0, which needs their runs and timestamps, and no subtrees
 * yet. A window with no unit ends the input.
 */
bool window_pass_run_trace(const struct window_pass *pass, size_t cpu_count, struct error *error);
