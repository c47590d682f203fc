/* The files under the --search directories, or under --symfs, listed once. */
#include "image/find/lookup.h"

#include <errno.h>
#include <fts.h>
#include <limits.h>

struct tree_file {
	char *path;
	struct build_id id;
	uint64_t device, inode;
};

enum tree_order {
	BY_ENDING,
	BY_INODE,
	BY_ID, /* reading them means opening every file */
	ORDER_COUNT,
};

struct tree {
	ARRAY(struct tree_file) files;
	const struct tree_file **sorted[ORDER_COUNT]; /* each is NULL until it is needed */
};

/* Neighbours in one of the orders. */
struct tree_range {
	const struct tree_file **begin, **end;
};

static int by_name(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static bool add_file(struct tree *tree, const FTSENT *entry)
{
	char *copy = strdup(entry->fts_path);

	if (copy &&
	    array_push(&tree->files, (struct tree_file){ .path = copy,
							 .device = entry->fts_statp->st_dev,
							 .inode = entry->fts_statp->st_ino }))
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
			sound = add_file(tree, entry);
	sound = sound && errno != ENOMEM;
	fts_close(walk);
	return sound;
}

static bool read_ids(struct tree *tree)
{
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

/* Paths are compared from their ends. As a key, `b` equals every path that ends in it. */
static int compare_endings(const char *a, const char *b, bool is_key)
{
	size_t i = strlen(a), j = strlen(b);

	for (; i && j; i--, j--)
		if (a[i - 1] != b[j - 1])
			return ORDER(a[i - 1], b[j - 1]);
	return is_key && !j ? 0 : ORDER(i, j);
}

static int compare_files(const struct tree_file *a, const struct tree_file *b,
			 enum tree_order order, bool is_key)
{
	if (order == BY_ENDING)
		return compare_endings(a->path, b->path, is_key);
	if (order == BY_ID)
		return build_id_compare(&a->id, &b->id);
	return a->device == b->device ? ORDER(a->inode, b->inode) : ORDER(a->device, b->device);
}

static int as_listed(const void *a, const void *b)
{
	return ORDER(*(const struct tree_file *const *)a, *(const struct tree_file *const *)b);
}

static int in_order(const void *a, const void *b, void *order)
{
	int result = compare_files(*(const struct tree_file *const *)a,
				   *(const struct tree_file *const *)b, *(enum tree_order *)order,
				   false);

	return result ? result : as_listed(a, b);
}

static bool sort_files(struct tree *tree, enum tree_order order)
{
	const struct tree_file **sorted;

	if (order == BY_ID && !read_ids(tree))
		return false;
	sorted = tree->sorted[order] = calloc(tree->files.count + 1, sizeof(*sorted));
	if (!sorted)
		return false;
	for (size_t i = 0; i < tree->files.count; i++)
		sorted[i] = &tree->files.items[i];
	qsort_r(sorted, tree->files.count, sizeof(*sorted), in_order, &order);
	return true;
}

/* NULL if there are no directories, or memory runs out. */
static struct tree *tree_of(struct images *images, struct tree **slot,
			    const char *const *directories, size_t count, enum tree_order order)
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
	if (sound && !tree->sorted[order])
		sound = sort_files(tree, order);
	pthread_mutex_unlock(&images->tree_lock);
	if (!sound)
		images_out_of_memory(images);
	return sound ? tree : NULL;
}

static struct tree *search_tree(struct images *images, enum tree_order order)
{
	return tree_of(images, &images->tree, images->search.directories,
		       images->search.directory_count, order);
}

/* The first file that compares with the key as `least` or higher. */
static const struct tree_file **bound(const struct tree *tree, enum tree_order order,
				      const struct tree_file *key, int least)
{
	const struct tree_file **sorted = tree->sorted[order];

	return sorted + binary_search(i, 0, tree->files.count,
				      compare_files(sorted[i], key, order, true) < least);
}

static struct tree_range files_like(const struct tree *tree, enum tree_order order,
				    const struct tree_file *key)
{
	return tree ? (struct tree_range){ bound(tree, order, key, 0), bound(tree, order, key, 1) }
		    : (struct tree_range){ 0 };
}

bool lookup_tree_by_id(struct lookup *lookup, const struct build_id *id)
{
	struct tree_range range =
		files_like(id->size ? search_tree(lookup->image->set, BY_ID) : NULL, BY_ID,
			   &(struct tree_file){ .id = *id });

	for (; range.begin != range.end; range.begin++)
		if (lookup->accept(lookup, (*range.begin)->path))
			return true;
	return false;
}

/* Tries the files whose paths end so, as they were listed, but for those that have been `tried`. */
static bool lookup_ending(struct lookup *lookup, const struct tree *tree, const char *ending,
			  struct tree_range *tried)
{
	struct tree_range range =
		files_like(tree, BY_ENDING, &(struct tree_file){ .path = (char *)ending });
	ARRAY(const struct tree_file *) files = { 0 };
	bool found = false;

	for (const struct tree_file **file = range.begin; file != range.end; file++)
		if ((!tried->begin || file < tried->begin || file >= tried->end) &&
		    !array_push(&files, *file))
			images_out_of_memory(lookup->image->set);
	*tried = range;
	array_sort(&files, as_listed);
	for (size_t i = 0; i < files.count && !found; i++)
		found = lookup->accept(lookup, files.items[i]->path);
	array_free(&files);
	return found;
}

static bool lookup_name(struct lookup *lookup, const struct tree *tree, const char *name,
			const char *recorded)
{
	struct tree_range tried = { 0 };
	char ending[NAME_MAX + 2];

	if (!tree || snprintf(ending, sizeof(ending), "/%s", name) >= (int)sizeof(ending))
		return false;
	if (strcmp(name, path_file_name(recorded)) == 0)
		for (const char *at = recorded; (at = strchr(at, '/')); at++)
			if (lookup_ending(lookup, tree, at, &tried))
				return true;
	return lookup_ending(lookup, tree, ending, &tried);
}

bool lookup_tree_by_name(struct lookup *lookup, const char *name, const char *recorded)
{
	return lookup_name(lookup, search_tree(lookup->image->set, BY_ENDING), name, recorded);
}

const char *tree_file_with_inode(struct images *images, const struct file_identity *identity)
{
	struct tree_range range = files_like(
		search_tree(images, BY_INODE), BY_INODE,
		&(struct tree_file){ .device = identity->device, .inode = identity->inode });

	return range.begin == range.end ? NULL : (*range.begin)->path;
}

bool lookup_symfs_by_name(struct lookup *lookup, const char *name, const char *recorded)
{
	struct images *images = lookup->image->set;
	const char *symfs = images->search.symfs;
	struct stat own, root;

	if (!symfs || stat(symfs, &own) != 0 || stat("/", &root) != 0 ||
	    (own.st_dev == root.st_dev && own.st_ino == root.st_ino))
		return false;
	return lookup_name(lookup, tree_of(images, &images->symfs_tree, &symfs, 1, BY_ENDING), name,
			   recorded);
}

void tree_free(struct tree *tree)
{
	if (!tree)
		return;
	array_each(file, &tree->files)
		free(file->path);
	array_free(&tree->files);
	for (size_t i = 0; i < ORDER_COUNT; i++)
		free(tree->sorted[i]);
	free(tree);
}
