/*
 * What a profile rests on. Every recording is a sample of a run: this says how large a one, and
 * what else it measured. Reports, warnings and counts files read it, and derive nothing.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Each holds for a total if it holds for any of its inputs. Counts files store these values. */
enum evidence_flags {
	EVIDENCE_PARTIAL = 1 << 0, /* trace is missing, and no weight makes up for it */
	EVIDENCE_RAW = 1 << 1,	   /* nothing says whether its counts are of a whole run */
	/* With neither, the options of the recording state the share that was traced. */
	EVIDENCE_SHARE_ESTIMATED = 1 << 2,
	EVIDENCE_SHARE_UNKNOWN = 1 << 3,
	EVIDENCE_NO_SAMPLES = 1 << 4,
	EVIDENCE_NO_CYCLE_COUNTS = 1 << 5,
	EVIDENCE_NO_TIMESTAMPS = 1 << 6, /* that are dense enough to time functions by */
	EVIDENCE_ALL = (1 << 7) - 1,
};

/* A zeroed one is of no input. */
struct evidence {
	uint64_t windows;	/* stretches of the run with no gap inside */
	uint64_t traced, whole; /* instructions: those that were seen, and those of the run */
	uint32_t flags;
};

/* What counts mean. */
enum measure {
	MEASURE_EXACT,	  /* trace with no loss */
	MEASURE_WEIGHTED, /* estimates of the whole run */
	MEASURE_PARTIAL,  /* what the traced part of the run holds */
	MEASURE_RAW,	  /* in proportion only */
	MEASURE_SAMPLES,  /* the periods of samples, at their IPs */
};

void evidence_add(struct evidence *total, const struct evidence *part);
/* The share of the run that was traced, or 0 if the recording does not tell. */
double evidence_share(const struct evidence *evidence);
const char *measure_name(enum measure measure);

enum {
	EVIDENCE_PERCENT_SIZE = 24
};

/* Such as "6.3%" or "0.024%". It is never "100%" for less than all. Returns the buffer. */
const char *spell_share(double share, char buffer[static EVIDENCE_PERCENT_SIZE]);
