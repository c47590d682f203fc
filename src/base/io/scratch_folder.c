#include "base/io/scratch_folder.h"

#include "base/io/scratch.h"
#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Takes over the path, which is NULL if memory ran out. */
static bool add_entry(struct scratch_folder *folder, char *path)
{
	struct draft *draft = path ? malloc(sizeof(*draft)) : NULL;

	if (draft && array_push(&folder->entries, draft)) {
		draft_adopt(draft, path);
		return true;
	}
	if (path)
		remove(path);
	free(path);
	free(draft);
	errno = ENOMEM;
	return false;
}

static bool make_folder(struct scratch_folder *folder)
{
	char *path = scratch_name_template();

	if (!path || mkdtemp(path))
		return add_entry(folder, path);
	free(path);
	return false;
}

static char *path_in(const struct scratch_folder *folder, const char *name, size_t length)
{
	char *path;

	return asprintf(&path, "%s/%.*s", scratch_folder_path(folder), (int)length, name) < 0
		       ? NULL
		       : path;
}

int scratch_folder_create(struct scratch_folder *folder, const char *name, const char **path)
{
	if (!folder->entries.count && !make_folder(folder))
		return -1;
	if (strchr(name, '/') &&
	    (!add_entry(folder, path_in(folder, name, strcspn(name, "/"))) ||
	     (mkdir((*array_last(&folder->entries))->path, 0700) != 0 && errno != EEXIST)))
		return -1;
	if (!add_entry(folder, path_in(folder, name, strlen(name))))
		return -1;
	*path = (*array_last(&folder->entries))->path;
	return open(*path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
}

void scratch_folder_keep_subfolders(struct scratch_folder *folder)
{
	for (size_t i = 1; i < folder->entries.count; i++) {
		const char *path = folder->entries.items[i]->path;

		if (path_file_name(path) == path + strlen(scratch_folder_path(folder)) + 1)
			unlink(path);
	}
}

void scratch_folder_remove(struct scratch_folder *folder)
{
	for (; folder->entries.count; folder->entries.count--) {
		draft_discard(*array_last(&folder->entries));
		free(*array_last(&folder->entries));
	}
	array_free(&folder->entries);
}
