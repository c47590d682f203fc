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
	/*
	 * The commands and formats that it applies to, with spaces between them, or NULL for all.
	 * "convert" stands for every format. It is wrong usage with anything else, and with those
	 * in `never`.
	 */
	const char *only, *never;
	const char *heading; /* of the group that it begins */
	char letter;
	const char *choices;  /* with ", " between them */
	uint64_t least, most; /* of a number */
};

/* NULL past the last that the command has. */
const struct option_row *option_at(size_t index);
/* NULL if the library has none of that name. */
const struct option_row *option_find(const char *name);
/* `value` is NULL for a flag, and else lasts as long as the options. */
void option_set(struct auxprof_options *options, const struct option_row *row, const char *value);
/* With `one_command`, fails if an option was given that does not apply. `format` may be NULL. */
bool options_check_use(const struct auxprof_options *options, const char *command,
		       const char *format, struct error *error);
