/* The options that decide how recordings become a profile. */
#pragma once

#include "decode/decoder.h"
#include "profile/filter.h"

struct itrace {
	size_t branches, callers; /* 0 when not asked for */
	uint64_t interval;	  /* between samples made from full trace, or 0 */
	bool interval_is_time;
	bool ignore_time;
};

struct settings {
	struct itrace itrace;
	struct filter filter;
	enum decoder_choice decoder;
	uint64_t max_stacks; /* 0 is the default, and UINT64_MAX is no limit */
	bool raw_counts, stitch;
};

enum {
	/* pprof takes about 7 KiB for each row of 32 frames. */
	DEFAULT_MAX_STACKS = 40000
};

/* 0 if there is none. */
static inline size_t settings_stack_budget(const struct settings *settings)
{
	return settings->max_stacks == UINT64_MAX ? 0
	       : settings->max_stacks		  ? (size_t)settings->max_stacks
						  : DEFAULT_MAX_STACKS;
}
