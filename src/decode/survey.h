/* What can be learnt about a window from its packets alone, without the code. */
#pragma once

#include "window/window.h"

struct timestamp {
	size_t offset;
	uint64_t ticks;
};

struct timestamps {
	struct timestamp *items;
	size_t count, capacity;
};

/* Where the decoder of the next window starts to produce flow. */
struct handover {
	size_t end;	  /* this window's packets stop here */
	uint64_t address; /* execution goes on here; 0 if that is not known */
};

/* Appends those that are not zero. False when memory runs out. */
bool survey_timestamps(const struct window *window, struct timestamps *timestamps);
struct handover survey_handover(const struct window *window);
