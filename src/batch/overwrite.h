/* Makes sure that no output replaces what is read, or another output. Files go by identity. */
#pragma once

#include "batch/input_paths.h"
#include "perf/input/source.h"

/* A zeroed one knows of no files. */
struct overwrite_check {
	struct table read; /* of struct read_file */
	const struct auxprof_options *options;
};

/* Notes the inputs, the lists and the files that options name. False when memory runs out. */
bool overwrite_check_init(struct overwrite_check *check, const struct auxprof_options *options,
			  const struct paths *inputs);
void overwrite_check_free(struct overwrite_check *check);

/* The input that the path is, or NULL. */
const char *overwrite_find_input(const struct overwrite_check *check, const char *path);
/*
 * These fail with ERROR_USAGE. `extension` is NULL for a file; for a directory it is that of the
 * files to be written in it. `may_be_input` is for a total.
 */
bool overwrite_check_output(const struct overwrite_check *check, const char *path,
			    const char *extension, bool may_be_input, struct error *error);
bool overwrite_check_stats(const struct overwrite_check *check, struct error *error);
/* Also if that file does not exist yet. */
bool paths_are_one_file(const char *a, const char *b);
/* Fails with ERROR_OUTPUT, as writing there would, but before the work is done. */
bool check_writable(const char *path, bool directory, struct error *error);

/* total_lock.c: makes the runs that replace one counts file take turns, so that none loses what
 * another added. */

/* A zeroed one is not held. */
struct total_lock {
	bool is_held;
	int fd;
};

/* Waits for its turn. Call it before anything looks at which file the output is. */
bool total_lock_take(struct total_lock *lock, const char *output, const struct paths *inputs,
		     struct wait_check wait, struct error *error);
void total_lock_release(struct total_lock *lock);
