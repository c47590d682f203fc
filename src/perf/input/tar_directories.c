#include "perf/input/tar_directories.h"

#include "base/path.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

/* The end of the path that lies inside the recording's directory, or NULL. */
static const char *name_inside(const char *path, bool is_recording)
{
	static const char *const kernel_files[] = { "kcore_dir/kcore", "kcore_dir/kallsyms",
						    "kcore_dir/modules" };
	const char *name = path_file_name(path);

	if (is_recording)
		return strcmp(name, "data") == 0 ? name : NULL;
	if (strncmp(name, "data.", 5) == 0 && name[5] && strlen(name) < 16 &&
	    !name[5 + strspn(name + 5, "0123456789")])
		return name;
	for (size_t i = 0; i < COUNT_OF(kernel_files); i++) {
		name = path + strlen(path) - MIN(strlen(kernel_files[i]), strlen(path));
		if (strcmp(name, kernel_files[i]) == 0 && (name == path || name[-1] == '/'))
			return name;
	}
	return NULL;
}

/* The member is called ARCHIVE(DIRECTORY/NAME). */
static struct tar_directory *directory_of(struct tar_directories *directories,
					  const struct source *member, const char *name)
{
	struct text key = { 0 };
	uint32_t index;
	bool stored;

	text_printf(&key, "%.*sdata)", (int)(strlen(member->name) - strlen(name) - 1),
		    member->name);
	stored = !key.failed && array_reserve(&directories->list, 1) &&
		 names_index(&directories->names, text_string(&key), &index);
	text_free(&key);
	if (stored && index == directories->list.count)
		directories->list.items[directories->list.count++] = (struct tar_directory){ 0 };
	return stored ? &directories->list.items[index] : NULL;
}

bool tar_directories_take(struct tar_directories *directories, struct source *member,
			  const char *path, bool is_recording, struct error *error)
{
	const char *name = name_inside(path, is_recording);
	struct tar_directory *directory;
	int fd;

	if (!name)
		return false;
	if (!(directory = directory_of(directories, member, name)))
		return fail_memory(error);
	fd = scratch_folder_create(&directory->folder, name, &path);
	if (fd < 0 && errno == ENOMEM)
		return fail_memory(error);
	directory->has_kcore |= strchr(name, '/') != NULL;
	directory->has_data |= source_copy(member, fd, error) && is_recording;
	if (fd >= 0)
		close(fd);
	return error->kind == ERROR_NONE;
}

static void release(struct tar_directories *directories, struct tar_directory *directory,
		    struct error *error)
{
	if (directory->has_data && directory->has_kcore) {
		scratch_folder_keep_subfolders(&directory->folder);
		if (array_push(&directories->kcores, directory->folder))
			directory->folder = (struct scratch_folder){ 0 };
		else
			(void)fail_memory(error);
	}
	scratch_folder_remove(&directory->folder);
}

const char *tar_directories_next(struct tar_directories *directories, struct source *data,
				 struct error *error)
{
	struct tar_directory *list = directories->list.items;
	const char *folder;
	char *path;

	do {
		if (directories->next)
			release(directories, &list[directories->next - 1], error);
		if (directories->next == directories->list.count) {
			tar_directories_clear(directories);
			return NULL;
		}
	} while (!list[directories->next++].has_data);
	folder = scratch_folder_path(&list[directories->next - 1].folder);
	if (asprintf(&path, "%s/data", folder) < 0) {
		(void)fail_memory(error);
		return folder;
	}
	if (source_open(data, path, (struct wait_check){ 0 }, error))
		source_rename(data, names_at(&directories->names, directories->next - 1), error);
	free(path);
	return folder;
}

void tar_directories_clear(struct tar_directories *directories)
{
	array_each(directory, &directories->list)
		scratch_folder_remove(&directory->folder);
	array_free(&directories->list);
	names_free(&directories->names);
	directories->next = 0;
}

void tar_directories_free(struct tar_directories *directories)
{
	tar_directories_clear(directories);
	array_each(folder, &directories->kcores)
		scratch_folder_remove(folder);
	array_free(&directories->kcores);
}
