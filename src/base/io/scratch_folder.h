/*
 * Files in $TMPDIR that need names: to be opened as a directory, or to wait without a descriptor.
 * They are listed as drafts, so that a process which has to end at once removes them.
 */
#pragma once

#include "base/array.h"
#include "base/io/drafts.h"

/* A zeroed one has no files. The folder is made with the first. */
struct scratch_folder {
	ARRAY(struct draft *) entries; /* itself first */
};

/*
 * Opens an empty file, whose name may begin with one subfolder. `path` lasts as long as the
 * folder. -1 with errno set.
 */
int scratch_folder_create(struct scratch_folder *folder, const char *name, const char **path);
/* Removes the files that lie directly in it. */
void scratch_folder_keep_subfolders(struct scratch_folder *folder);
void scratch_folder_remove(struct scratch_folder *folder);

static inline const char *scratch_folder_path(const struct scratch_folder *folder)
{
	return folder->entries.items[0]->path;
}
