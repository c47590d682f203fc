/* The table of options. The command's parser and its --help follow from it. */
#pragma once

#include "options/options.h"

struct option_row {
	const char *name;
	const char *argument; /* what --help calls it; NULL for a flag */
	/* NULL for one that only the command has. `value` is NULL for a flag. */
	bool (*set)(struct auxprof_options *options, const struct option_row *row,
		    const char *value);
	size_t member; /* where `set` stores it: an offset in the options */
	/* In --help, where %s stands for the formats. If NULL, it shares a line with the next. */
	const char *help;
	const char *heading; /* of the group that it begins */
	char letter;
	const char *choices;  /* with ", " between them */
	uint64_t least, most; /* of a number */
};

/* NULL past the last that the command has. */
const struct option_row *option_at(size_t index);
/* NULL if the library has none of that name. */
const struct option_row *option_find(const char *name);
