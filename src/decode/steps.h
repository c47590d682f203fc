/*
 * The vocabulary of a worker's flow. A step is a short sequence of runs, stored once and known by
 * its number, so that flow which repeats costs four bytes a step and one addition to count.
 */
#pragma once

#include "base/table.h"
#include "decode/run.h"

struct known_run {
	struct run run;
	uint32_t step; /* that of this run alone */
};

struct step {
	uint32_t first, count; /* in `members` */
};

struct steps {
	struct table runs;
	ARRAY(struct step) list; /* step 0 has no runs */
	ARRAY(uint32_t) members; /* indexes in `runs` */
};

/* These are false when memory runs out. */
bool steps_init(struct steps *steps);
bool steps_single(struct steps *steps, const struct run *run, uint32_t *step);
/* A step with the runs of `count` others. */
bool steps_join(struct steps *steps, const uint32_t *parts, size_t count, uint32_t *step);
void steps_clear(struct steps *steps);
void steps_free(struct steps *steps);

/* The number of a run that step_run() returned. */
static inline size_t run_number(const struct steps *steps, const struct run *run)
{
	return (size_t)((const struct known_run *)run -
			(const struct known_run *)steps->runs.entries);
}

static inline const struct run *step_run(const struct steps *steps, struct step step,
					 uint32_t index)
{
	return &((const struct known_run *)
			 steps->runs.entries)[steps->members.items[step.first + index]]
			.run;
}
