/* The inputs at one path: a file or a directory, what a compressed file holds, or those in a tar
 * archive. */
#pragma once

#include "countsfile/counts_file.h"
#include "perf/input/archive.h"
#include "perf/input/tar_directories.h"

#include <limits.h>

enum {
	MAX_NESTED_ARCHIVES = 3
};

struct open_archive {
	struct archive_file *file;
	bool is_tar, ended;
	bool is_counted; /* something from it has reached the profile */
};

/* A zeroed one has no more. */
struct members {
	/* The one at hand is a source, or else why there is none. Its taker zeroes both. */
	bool has_next, is_counts_file;
	struct source source;
	struct error error;
	const char *directory; /* if the source is the file `data` of a directory recording */

	struct timespec written; /* of the file at the path; 0 for a pipe */

	struct open_archive archives[MAX_NESTED_ARCHIVES];
	size_t depth;
	bool may_hold_inputs; /* one has been seen, or an archive is too damaged to tell */
	struct error late_damage;
	char parent[PATH_MAX];

	/* These last from one path to the next. */
	struct tar_directories directories;
	bool only_looks; /* those are not gathered */
};

/* For one that has no more. Afterwards there is always one at hand. */
void members_open(struct members *members, const char *path, struct wait_check wait_check);
/* Goes on to the next, once the last one's source has been read. */
void members_advance(struct members *members);
bool members_is_in_tar(const struct members *members);
/* Why the last one's bytes ended early, if they did so for damage to the archive; or NULL. */
const char *members_damage(const struct members *members);
/*
 * Once the last one has been read. Returns the damage that has been found in an archive only after
 * some of it was counted, or NULL.
 */
const char *members_end_use(struct members *members, bool is_counted);
/* If the one at hand is a directory's, hashes its other files, as if they followed it. */
bool members_hash_parts(const struct members *members, struct hasher *hasher, struct error *error);
/* How far the file has been read, if it is an archive; else 0. */
uint64_t members_position(const struct members *members);
void members_close(struct members *members);

/* What a regular file is, by its beginning. All is zero for anything else. */
struct path_survey {
	bool is_counts_file, is_packed, is_tar;
	bool may_hold_inputs;	     /* as in struct members */
	struct counts_survey counts; /* also of a counts file that is first in an archive */
};

struct path_survey path_survey(const char *path);
/* Whether a file's name says that it is an input. */
bool name_is_of_input(const char *name);
