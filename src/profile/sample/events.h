/* The events of a profile: which of its inputs' events are the same, however they are spelled. */
#pragma once

#include "base/names.h"
#include "profile/sample/sample.h"

/* A zeroed one is empty. */
struct events {
	struct event **items; /* one for each index, named by its first spelling in byte order */
	size_t count, capacity;
	ARRAY(struct event *) spellings;
	struct names names;
};

/* The spelling that equals `model`, which is added if it is new. NULL when memory runs out. */
const struct event *events_add(struct events *events, const struct event *model);
/* Renames those that differ but have one name, once all are added. False when memory runs out. */
bool events_tell_apart(struct events *events);
void events_free(struct events *events);
