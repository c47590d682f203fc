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

/* What follows a type of core in a name such as "armv8_cortex_a76/cycles/u", or NULL. */
const char *event_name_on_core(const char *name);

/* What trace is counted by: its instructions, and the time that its cycle counts or timestamps
 * give. */
extern const struct event traced_instructions, traced_cycles, traced_nanoseconds;
