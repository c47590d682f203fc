/*
 * Which files a recording has mapped under each path. Unless each mapping has its own build ID,
 * perf keeps one for the path, although a deployment or two containers put several files there.
 * The code of a file that nothing confirms goes to a stand-in, which has no names.
 */
#pragma once

#include "base/names.h"
#include "base/table.h"
#include "perf/file.h"
#include "process/mapping.h"

/* The files of one path. */
struct namesakes {
	struct file_identity first;
	int32_t first_pid, other_pid;
	bool several;
	struct image *stand_in; /* for those that are not confirmed, or NULL */
	struct image *assumed;	/* what one was read as, before a stream showed the next; or NULL */
};

/* A zeroed one is empty. */
struct mapped_files {
	struct perf_file *recording; /* or NULL */
	struct recording_origin origin;

	struct names paths;
	ARRAY(struct namesakes) list; /* by path */
	struct table known;	      /* what has been decided, since most files are mapped often */
	bool has_looked_ahead;
};

/* Sets the mapping's `image`, `memory` and `needs_trace`. False on an error. */
bool mapped_files_resolve(struct mapped_files *files, struct images *images,
			  struct image_request request, const struct file_identity *identity,
			  struct mapping *mapping);
void mapped_files_free(struct mapped_files *files);
