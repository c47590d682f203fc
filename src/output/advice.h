/* What the user must know to get from a written profile to an optimised binary. */
#pragma once

#include "output/binary_files.h"

/* Something about a binary that defeats a consumer, usually with no error from it. */
struct obstacle {
	bool (*applies)(struct image *image);
	const char *code;
	const char *message; /* follows the names of the binaries */
};

struct consumer {
	const struct obstacle *const *obstacles; /* NULL-terminated */
	/* The next command, in which @B is the binary, @P its profile and @N its base name. */
	const char *command;
};

extern const struct obstacle no_line_tables;

/* Warns of each obstacle once, and gives the command for the hottest binary that has none. */
void advise(const struct binary_files *files, const struct consumer *consumer);
/* Warns of one obstacle. */
void advise_of(const struct binary_files *files, const struct obstacle *obstacle);
