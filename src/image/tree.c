/* The files under the --search directories, or under --symfs, listed once. */
#include "image/lookup.h"

#include <errno.h>
#include <fts.h>

struct tree_file {
	char *path;
	const char *name;
	struct build_id id;
};

struct tree {
	ARRAY(struct tree_file) files;
	bool has_ids; /* reading them means opening every file, so it waits for a need */
};

static int by_name(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static bool add_file(struct tree *tree, const char *path)
{
	char *copy = strdup(path);

	if (copy && array_push(&tree->files,
			       (struct tree_file){ .path = copy, .name = path_file_name(copy) }))
		return true;
	free(copy);
	return false;
}

/* Links to files count; links to directories are not followed. False when memory runs out. */
static bool list_directory(struct tree *tree, const char *directory)
{
	FTS *walk = fts_open((char *[]){ (char *)directory, NULL },
			     FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name);
	const FTSENT *entry;
	bool sound = true;

	if (!walk)
		return errno != ENOMEM;
	while (sound && (errno = 0, entry = fts_read(walk)))
		if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
			sound = add_file(tree, entry->fts_path);
	sound = sound && errno != ENOMEM;
	fts_close(walk);
	return sound;
}

static bool read_ids(struct tree *tree)
{
	tree->has_ids = true;
	array_each(entry, &tree->files) {
		struct elf_file file;

		if (!elf_file_open(&file, entry->path))
			entry->id = file.build_id;
		else if (errno == ENOMEM)
			return false;
		elf_file_close(&file);
	}
	return true;
}

static struct tree *tree_of(struct images *images, struct tree **slot,
			    const char *const *directories, size_t count, bool with_ids)
{
	struct tree *tree;
	bool sound = true;

	if (!count)
		return NULL;
	pthread_mutex_lock(&images->tree_lock);
	if (!*slot) {
		*slot = calloc(1, sizeof(**slot));
		sound = *slot != NULL;
		for (size_t i = 0; sound && i < count; i++)
			sound = list_directory(*slot, directories[i]);
	}
	tree = *slot;
	if (sound && with_ids && !tree->has_ids)
		sound = read_ids(tree);
	pthread_mutex_unlock(&images->tree_lock);
	if (!sound)
		images_out_of_memory(images);
	return tree;
}

static struct tree *search_tree(struct images *images, bool with_ids)
{
	return tree_of(images, &images->tree, images->search.directories,
		       images->search.directory_count, with_ids);
}

bool lookup_tree_by_id(struct lookup *lookup, const struct build_id *id)
{
	struct tree *tree = id->size ? search_tree(lookup->image->set, true) : NULL;

	if (!tree)
		return false;
	array_each(file, &tree->files)
		if (build_id_compare(&file->id, id) == 0 && lookup->accept(lookup, file->path))
			return true;
	return false;
}

/* How many whole components two paths share at their ends. */
static size_t shared_components(const char *a, const char *b)
{
	size_t count = 0;

	for (size_t i = strlen(a), j = strlen(b); i-- && j-- && a[i] == b[j];)
		count += a[i] == '/';
	return count;
}

static bool lookup_name(struct lookup *lookup, const struct tree *tree, const char *name,
			const char *recorded)
{
	size_t likeness = SIZE_MAX;

	while (tree && likeness) {
		size_t next = 0;

		array_each(file, &tree->files) {
			size_t own;

			if (strcmp(file->name, name) != 0)
				continue;
			own = 1 + shared_components(file->path, recorded);
			if (own == likeness && lookup->accept(lookup, file->path))
				return true;
			if (own < likeness)
				next = MAX(next, own);
		}
		likeness = next;
	}
	return false;
}

bool lookup_tree_by_name(struct lookup *lookup, const char *name, const char *recorded)
{
	return lookup_name(lookup, search_tree(lookup->image->set, false), name, recorded);
}

bool lookup_symfs_by_name(struct lookup *lookup, const char *name, const char *recorded)
{
	struct images *images = lookup->image->set;
	const char *symfs = images->search.symfs;
	struct stat own, root;

	if (!symfs || stat(symfs, &own) != 0 || stat("/", &root) != 0 ||
	    (own.st_dev == root.st_dev && own.st_ino == root.st_ino))
		return false;
	return lookup_name(lookup, tree_of(images, &images->symfs_tree, &symfs, 1, false), name,
			   recorded);
}

void tree_free(struct tree *tree)
{
	if (!tree)
		return;
	array_each(file, &tree->files)
		free(file->path);
	array_free(&tree->files);
	free(tree);
}
