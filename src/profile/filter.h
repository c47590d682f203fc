/* --pid, --tid, --comm, --cpu, --event and --time. */
#pragma once

#include "base/names.h"
#include "profile/sample/sample.h"

struct id_range {
	uint64_t first, last;
};

struct id_list {
	struct id_range *items;
	size_t count, capacity;
};

/* A zeroed one lets everything pass. */
struct filter {
	struct id_list pids, tids, cpus, times;
	struct names comms, events;
};

/* These add a list with commas between its items. `option` is for messages. */
bool filter_add_ids(struct id_list *ids, const char *option, const char *list, struct error *error);
bool filter_add_names(struct names *names, const char *option, const char *list,
		      struct error *error);
/* START,STOP in seconds, either of which may be left out; several with spaces between them. */
bool filter_add_times(struct id_list *times, const char *list, struct error *error);
void filter_free(struct filter *filter);

bool filter_is_set(const struct filter *filter);
bool filter_passes_thread(const struct filter *filter, const struct thread_name *thread,
			  int32_t cpu);
/* "cycles" also selects "cycles:u" and "cycles/period=1000/u". */
bool filter_passes_event(const struct filter *filter, const char *name);
/* Whether any time from `first` to `last` passes. */
bool filter_passes_times(const struct filter *filter, uint64_t first, uint64_t last);

/* The same, and the name of the trace's own event selects all that the trace measures. */
bool filter_selects(const struct filter *filter, const struct event *event);
bool filter_is_of_threads_or_times(const struct filter *filter);
