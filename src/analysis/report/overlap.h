/* How close a binary's counts of branches are likely to be to those of the whole run. */
#pragma once

#include "analysis/report/measurement.h"

#define WANTED_OVERLAP 0.99

struct overlap {
	bool known;
	double estimate;
	uint64_t more_samples; /* of the same program, that would reach WANTED_OVERLAP */
};

/* The measurement must have two groups. */
struct overlap overlap_estimate(const struct measurement *measurement, uint32_t image);
