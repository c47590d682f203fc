/* A profile as a report sees it: what ran, what it cost, and which of the two is shown. */
#pragma once

#include "analysis/report/code_map.h"
#include "base/text.h"
#include "profile/profile.h"

/* Instructions, time, or another event. */
struct measured {
	const struct counts *all; /* NULL if the profile does not have it */
	const struct counts *groups;
	enum measure measure;
	enum event_unit unit;
	const char *unit_name;
	const struct event *event; /* that it has in the profile's stacks */
	uint32_t source;	   /* see struct thread_part */
	uint64_t windows;	   /* or samples */
	double mean_period;	   /* of its samples, or 0 */
	double unseen;		   /* the share of the run that is estimated */
	struct coverage coverage;
	struct coverage emulated; /* what the coverage has too much */
};

/* Set the first four members. */
struct measurement {
	struct profile *profile;
	size_t threads;
	bool one_binary; /* --binary was given, which leaves out samples in no binary */
	bool raw_counts; /* --counts raw */

	struct measured executions;   /* from trace or branches */
	struct measured cost;	      /* from samples, or the time in trace */
	const struct measured *shown; /* NULL if there is nothing */
	struct coverage code;	      /* that either of the two has */
	struct text others;	      /* the names of the events that are not shown */
	struct counts sampled, sampled_groups[MAX_GROUPS];
};

/* Once the profile is complete. Free it even if this fails. */
bool measurement_complete(struct measurement *measurement, struct error *error);
/* For two that are compared: it then shows its executions, if it has any. */
void measurement_show_executions(struct measurement *measurement);
void measurement_free(struct measurement *measurement);

/* The amount in each row of the map, which the caller frees; NULL when memory runs out. */
double *measured_by_row(const struct measured *measured, const struct code_map *map);
double measured_between(const struct measured *measured, place_t start, place_t end);
/* How many windows, or else samples, have code of the binary. 0 if that is not known. */
uint64_t measurement_windows(const struct measurement *measurement, uint32_t image);
/* What turns a cost into that of the part of the run that the executions are of, or 0. */
double measurement_cost_factor(const struct measurement *measurement);

/* The same, if the cost is in cycles. */
static inline double measurement_cpi_factor(const struct measurement *measurement)
{
	return measurement->cost.unit == UNIT_CYCLES ? measurement_cost_factor(measurement) : 0;
}

/* Of one row, or 0 if that is not known or rests on too few samples. */
static inline double measurement_cpi(const struct measurement *measurement, double cost,
				     double executions)
{
	enum {
		FEWEST_SAMPLES = 5
	};

	return executions > 0 && cost >= FEWEST_SAMPLES * measurement->cost.mean_period
		       ? cost * measurement_cpi_factor(measurement) / executions
		       : 0;
}

static inline bool measured_is_of(const struct measured *measured, uint32_t event)
{
	return measured->all && measured->event->index == event;
}

/* The one of the two that is not shown, or NULL. */
static inline const struct measured *measured_beside(const struct measurement *measurement)
{
	const struct measured *other = measurement->shown == &measurement->cost
					       ? &measurement->executions
					       : &measurement->cost;

	return other->all ? other : NULL;
}

/* overlap.c */

#define WANTED_OVERLAP 0.99

struct overlap {
	bool known;
	double estimate;
	uint64_t more_samples; /* of the same program, that would reach WANTED_OVERLAP */
	bool is_biased;	       /* so that no number of them would */
};

/* The measurement must have two groups. */
struct overlap overlap_estimate(const struct measurement *measurement, uint32_t image);
