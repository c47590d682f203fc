/* The ways to look at a profile, in the order of the choices of --by. */
#pragma once

enum view_by {
	VIEW_FUNCTION,
	VIEW_LINE,
	VIEW_LOOP,
	VIEW_BRANCH,
	VIEW_CALL,
	VIEW_BINARY,
	VIEW_THREAD,
};

#define VIEW_NAMES "function, line, loop, branch, call, binary, thread"
