/* What the files of this folder share. */
#pragma once

#include "analysis/stacks/stack_rows.h"
#include "output/stacks/pprof_tables.h"
#include "output/writer.h"

/* stack_view.c: what pprof and folded stacks do alike. */

enum {
	STACK_VIEW_NEEDS =
		NEEDS_TRACE_STACKS | NEEDS_CALLERS | NEEDS_DEEP_CALLERS | NEEDS_TIME | NEEDS_VIEW
};

/* Set `output`, and zero the rest. */
struct stack_view {
	const struct output *output;
	uint64_t samples, without_callchain;
	struct event_amount *amounts;
	const struct event *shown;
	struct stack_rows rows;
};

/* Adds the sample to the profile's stacks. `entry` gets its index there, or UINT32_MAX. */
bool stack_view_add(struct stack_view *view, const struct sample *sample, uint32_t *entry);
/* Once all is read: finds the amounts and the event to show, and sets the rows' defaults. */
bool stack_view_choose(struct stack_view *view);
bool stack_view_build_rows(struct stack_view *view);
void stack_view_free(struct stack_view *view);

/* pprof_samples.c */

/* A recorded sample that is written by itself. */
struct listed_sample {
	uint32_t entry; /* in the profile's stacks */
	int32_t cpu;
	uint64_t period;
};

struct pprof_columns {
	size_t count;
	size_t *of_events; /* by index; column 0 counts samples, if there are any */
};

/* Writes the listed samples of the view's events, and then its rows. */
bool pprof_write_samples(const struct stack_view *view, const struct listed_sample *listed,
			 size_t listed_count, const struct pprof_columns *columns,
			 struct pprof_tables *tables, struct outfile *file);
