/* What the files of this folder share. */
#pragma once

#include "output/stacks/pprof_tables.h"
#include "profile/sample/sample.h"
#include "profile/stack/stacks.h"

#include <inttypes.h>

/* Counts the samples whose stacks do not reach the start of their threads, and says so. */

/* A zeroed one has seen none. */
struct partial_stacks {
	uint64_t samples, without_callchain, unfitting;
};

/* `fits` is false if a callchain contradicts the sample's window. */
static inline void partial_stacks_count(struct partial_stacks *partial, const struct sample *sample,
					bool fits)
{
	if (sample->event->source != SOURCE_SAMPLES)
		return;
	partial->samples++;
	partial->without_callchain += !sample->recorded_callers;
	partial->unfitting += sample->recorded_callers && !fits;
}

static inline void partial_stacks_tell(const struct partial_stacks *partial, struct notes *notes)
{
	if (2 * partial->without_callchain > partial->samples)
		notes_add(notes, NOTE_HINT, "partial-stacks",
			  "stacks are partial: %" PRIu64 " of %" PRIu64
			  " samples have no callchain, "
			  "so only callers seen in the trace are known; for whole ones, record "
			  "with -g",
			  partial->without_callchain, partial->samples);
	if (partial->unfitting)
		notes_add(notes, NOTE_HINT, "partial-stacks",
			  "stacks are partial in %" PRIu64 " of %" PRIu64
			  " windows, whose calls do not "
			  "fit their callchains; for whole ones, compile with "
			  "-fno-omit-frame-pointer",
			  partial->unfitting, partial->samples);
}

/* pprof_stacks.c */

struct address_total {
	uint32_t location, node, event, thread;
	uint64_t value, samples;
};

/* Memory that runs out is noted in the tables. */
struct pprof_stacks {
	const struct stacks *stacks;
	struct pprof_tables *tables;
	bool by_line; /* there are so many that the instructions of a source line share an address
		       */
	struct table totals;	/* in the order of the stacks' entries */
	struct caller *callers; /* by node */
};

void pprof_stacks_init(struct pprof_stacks *own, const struct stacks *stacks,
		       struct pprof_tables *tables);
void pprof_stacks_free(struct pprof_stacks *own);
/* Gives the total's callers their locations. */
void pprof_stacks_locate_callers(struct pprof_stacks *own, const struct address_total *total);
/* After that, any thread may call these. The second lists the leaf and the callers, and counts
 * them. */
size_t pprof_stacks_depth(const struct pprof_stacks *own, const struct address_total *total);
size_t pprof_stacks_locations(const struct pprof_stacks *own, const struct address_total *total,
			      uint64_t *locations);
