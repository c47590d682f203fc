/*
 * The directories of `perf record --threads` and `--kcore` in a tar archive. Their files come in
 * any order, so they wait in $TMPDIR until the archive ends.
 */
#pragma once

#include "base/io/scratch_folder.h"
#include "base/names.h"
#include "perf/input/source.h"

struct tar_directory {
	struct scratch_folder folder;
	bool has_data, has_kcore;
};

/* A zeroed one is empty. */
struct tar_directories {
	struct names names; /* of their files `data`, for messages */
	ARRAY(struct tar_directory) list;
	size_t next;
	ARRAY(struct scratch_folder) kcores; /* of earlier ones: they are read until the very end */
};

/* Reads the member at `path` if it is such a file. Otherwise false, or with `error` set. */
bool tar_directories_take(struct tar_directories *directories, struct source *member,
			  const char *path, bool is_recording, struct error *error);
/*
 * Opens `data` in the next one, and returns its directory, which lasts until the next call. NULL
 * after the last. Close the source even if `error` is set.
 */
const char *tar_directories_next(struct tar_directories *directories, struct source *data,
				 struct error *error);
/* Gives up those that are left. */
void tar_directories_clear(struct tar_directories *directories);
void tar_directories_free(struct tar_directories *directories);
