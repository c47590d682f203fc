/* --resume: whether an output of an earlier run is as good as a new one would be. */
#pragma once

#include "pipeline/sink.h"

struct resumable {
	const char *input, *output;
	bool is_directory;
	struct images *images;
	uint64_t last_change; /* of the input, before it was read */
};

/* Of a file, or of any in a directory. UINT64_MAX if that is unknown. */
uint64_t resume_last_change(const char *input);
bool resume_is_up_to_date(const struct resumable *item);
/* Calls `write`, which puts the output in place, and notes what a later run needs to know. */
bool resume_write(const struct resumable *item, const struct target *target,
		  bool (*write)(void *context), void *context);
