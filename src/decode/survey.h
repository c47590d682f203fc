/* What can be learnt about a window from its packets alone, without the code. */
#pragma once

#include "window/window.h"

struct timestamp {
	size_t offset;
	uint64_t ticks;
};

struct survey {
	ARRAY(struct timestamp) timestamps; /* those that are not zero */
	size_t last_system_call;	    /* an offset, after which no mapping can have changed */
};

/* Where the decoder of the next window starts to produce flow. */
struct handover {
	size_t end;	  /* this window's packets stop here */
	uint64_t address; /* execution goes on here; 0 if that is not known */
};

/* False when memory runs out. */
bool survey_window(const struct window *window, struct survey *survey);
/* The timestamp that follows the first sync point, or 0. */
uint64_t survey_first_timestamp(const struct window *window);
struct handover survey_handover(const struct window *window);
