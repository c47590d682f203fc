/* One output per binary: which binaries get a file, what it is called, and what to do with it. */
#pragma once

#include "base/io/outfile.h"
#include "base/path.h"
#include "base/text.h"
#include "output/writer.h"
#include "profile/profile.h"

struct binary_file {
	struct image *image;
	uint64_t heat; /* its share of the profile, in any unit */
	bool has_namesake;
	char *path;
	struct outfile *file;
};

struct binary_files {
	const struct output *output;
	ARRAY(struct binary_file) list;
};

/* Fails unless --binary names one of the images. */
bool binary_is_recorded(struct images *images, struct error *error);

/* Offers a binary that has something to write. */
bool binary_files_add(struct binary_files *files, struct image *image, uint64_t heat);
/*
 * Keeps those that --binary selects, or else all that were found, and fails if none is left.
 * Without `needs_file`, a selected binary need not have been found.
 */
bool binary_files_choose(struct binary_files *files, bool needs_file);
/* For a writer that chooses by itself: the hottest first, and only those wanted. */
void binary_files_sort(struct binary_files *files);
void binary_files_keep(struct binary_files *files, bool (*wanted)(struct image *image));
/* Writes every file in full before it puts any in place. */
bool binary_files_write(struct binary_files *files,
			bool (*write)(void *context, struct image *image, struct outfile *file),
			void *context);
void binary_files_free(struct binary_files *files);

/* Names the hottest few that `wanted` accepts, or of all if it is NULL. Returns their number. */
size_t binary_files_list(const struct binary_files *files, bool (*wanted)(struct image *image),
			 struct text *text);

/* few_windows.c */

/* A zeroed one has none. */
struct few_windows {
	struct text list;
	size_t count;
	uint64_t least; /* that are enough */
};

void few_windows_check(struct few_windows *few, const struct profile *profile, struct image *image);
/* Also frees it. */
void few_windows_tell(struct few_windows *few, struct notes *notes);
