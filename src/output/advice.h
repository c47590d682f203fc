/* What the user must know to get from a written profile to an optimised binary. */
#pragma once

#include "output/binary_files.h"

/* Something about a binary that hinders a consumer, usually with no error from it. */
struct obstacle {
	bool (*applies)(struct image *image);
	const char *code;
	const char *message; /* follows the names of the binaries */
	bool defeats;	     /* the next command would be of no use */
};

/*
 * In a pattern, @B is the binary, @P its profile and @N its base name. @F is the binary with its
 * debug information, and @S with its symbols: if a debug file holds those, it is merged back first.
 * @A is the profile's absolute path.
 */
struct consumer {
	const char *pattern;
	const char *(*pattern_for)(struct image *image); /* in its place */
	bool is_option;			     /* for the user's own command, and no whole one */
	const struct obstacle *obstacles[5]; /* NULL-terminated */
};

extern const struct obstacle no_line_tables;

/* Whether it comes with the system, as libc and the vdso do, and was not asked for by name. */
bool is_not_users_own(const struct output *output, struct image *image);
/* Warns of each obstacle once, and gives the next step for each binary that it can serve. */
void advise(const struct binary_files *files, const struct consumer *consumer);
/* Warns of one obstacle. */
void advise_of(const struct binary_files *files, const struct obstacle *obstacle);
/* Gives the next step for a file that holds them all. */
void advise_for_one_file(const struct binary_files *files, const struct consumer *consumer);
