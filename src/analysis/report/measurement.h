/*
 * What an analysis needs besides a profile's counts: the same counts for groups of samples, whose
 * disagreement shows the sampling noise; cycles; and the samples themselves, if there is no trace.
 */
#pragma once

#include "profile/profile.h"
#include "profile/sample/history.h"

enum {
	MAX_GROUPS = 16
};

/* The lists of counts: the groups' come first. */
enum {
	COUNTS_OF_CYCLES = MAX_GROUPS, /* each instruction's share of them */
	COUNTS_OF_TIMED,	       /* the executions that those cycles belong to */
	COUNTS_LISTS
};

enum measure {
	MEASURE_EXACT,	  /* full trace */
	MEASURE_WEIGHTED, /* estimates of the whole run */
	MEASURE_RAW,	  /* what samples hold, in proportion only */
	MEASURE_SAMPLES,  /* the periods of samples, at their IPs */
};

struct measurement {
	struct profile *profile;
	size_t group_count; /* of two, only the first is counted: the other is the rest */
	size_t threads;
	struct error *error;
	bool one_binary; /* --binary was given, which leaves out samples in no binary */
	struct tallies tallies[COUNTS_LISTS]; /* until it is complete */
	struct table sampled_places;
	_Atomic uint64_t seen,
		weighed;	  /* instructions in weighted windows, and what they stand for */
	_Atomic uint64_t grouped; /* the samples in the groups */
	uint64_t samples;

	/* Once it is complete. */
	enum measure measure;
	const struct event *event; /* NULL for full trace */
	struct counts counts[COUNTS_LISTS];
};

/* One sample's window or branches, or one window of full trace. */
struct observation {
	const struct flow *flow;
	const struct decoded *decoded; /* NULL if only the branches count */
	const struct branch *branches;
	size_t branch_count;
	uint64_t weight;
	bool sampled, weighted;
	/* Neighbouring samples have one stretch, and consecutive numbers. */
	uint64_t stretch, number;
};

/* These are false when memory runs out. Free it even then. */
bool measurement_init(struct measurement *measurement, struct profile *profile, struct graph *graph,
		      size_t group_count, size_t threads);
/* Any number of workers may call this at once. `worker` is a hint to keep to the same memory. */
void measurement_observe(struct measurement *measurement, const struct observation *observation,
			 size_t worker);
bool measurement_add_sample(struct measurement *measurement, const struct sample *sample);
/* After the profile's own counts are complete, and while the graph is still there. */
bool measurement_complete(struct measurement *measurement);
void measurement_free(struct measurement *measurement);

/* The share of the run that no window holds: only that part is estimated. */
double measurement_unseen(const struct measurement *measurement);
/* How many windows, or else samples, have code of the binary. 0 if that is not known. */
uint64_t measurement_windows(const struct measurement *measurement, uint32_t image);
