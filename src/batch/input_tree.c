#include "batch/input_tree.h"

#include "base/path.h"
#include "pipeline/feed/members.h"

#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* What is left out of a walk, to be said once. */
struct repeats {
	size_t count;
	char example[2 * PATH_MAX];
};

static bool has_perf_magic(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	char magic[8];
	bool found = fd >= 0 && read(fd, magic, sizeof(magic)) == sizeof(magic) &&
		     memcmp(magic, "PERFILE2", sizeof(magic)) == 0;

	if (fd >= 0)
		close(fd);
	return found;
}

/* An archive that is damaged may well hold some, so it is not passed over in silence. */
static bool holds_recording(const char *path)
{
	struct members members;
	struct stat status;
	bool found;

	if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
		return false;
	members_open(&members, path, (struct wait_check){ 0 });
	found = members.may_hold_inputs && (members.depth || !members.is_counts_file);
	members_close(&members);
	return found;
}

/* The name counts too, so that a recording that is empty or unreadable is reported. */
static bool is_input_file(const FTSENT *entry)
{
	return entry->fts_name[0] != '.' &&
	       (name_is_of_input(entry->fts_name) || holds_recording(entry->fts_accpath));
}

/* `perf record --threads` and `--kcore` write a directory around a file named "data". */
static bool is_recording_directory(const char *directory, struct error *error)
{
	char *path;
	bool found;

	if (asprintf(&path, "%s/data", directory) < 0)
		return fail_memory(error);
	found = has_perf_magic(path);
	free(path);
	return found;
}

static int compare_entries(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static bool is_counts_name(const char *name)
{
	char unpacked[NAME_MAX + 1];

	snprintf(unpacked, sizeof(unpacked), "%.*s", (int)name_length_unpacked(name), name);
	return path_ends_with(unpacked, ".counts");
}

static bool is_recording(const char *path)
{
	return holds_recording(path) || is_recording_directory(path, &(struct error){ 0 });
}

/* The file beside it that it was made from, by compression or by conversion. */
static bool find_original(const char *path, char original[static PATH_MAX])
{
	static const char *const middles[] = { ".data", "" }, *const ends[] = { "", ".gz", ".zst",
										".xz", ".bz2" };
	int length = (int)name_length_unpacked(path);

	if (path[length] && snprintf(original, PATH_MAX, "%.*s", length, path) < PATH_MAX &&
	    (is_counts_name(path_file_name(path)) ? access(original, F_OK) == 0
						  : is_recording(original)))
		return true;
	length -= (int)strlen(".counts");
	for (size_t i = 0;
	     is_counts_name(path_file_name(path)) && i < COUNT_OF(middles) * COUNT_OF(ends); i++)
		if (snprintf(original, PATH_MAX, "%.*s%s%s", length, path,
			     middles[i / COUNT_OF(ends)], ends[i % COUNT_OF(ends)]) < PATH_MAX &&
		    is_recording(original))
			return true;
	return false;
}

struct tree_walker {
	struct tree_walk *walk;
	struct repeats repeats;
	bool has_recordings;
	char counts_file[PATH_MAX]; /* the first that is taken */
};

static void take_file(struct tree_walker *walker, const FTSENT *entry)
{
	char original[PATH_MAX];

	if (find_original(entry->fts_path, original)) {
		if (!walker->repeats.count++)
			snprintf(walker->repeats.example, sizeof(walker->repeats.example),
				 "%.*s, beside %s", PATH_MAX / 2, entry->fts_path, original);
		return;
	}
	if (!is_counts_name(entry->fts_name))
		walker->has_recordings = true;
	else if (!*walker->counts_file)
		snprintf(walker->counts_file, sizeof(walker->counts_file), "%s", entry->fts_path);
	walker->walk->take(walker->walk->context, entry->fts_path, walker->walk->error);
}

static void visit(struct tree_walker *walker, FTS *tree, FTSENT *entry, const struct stat *output)
{
	struct tree_walk *walk = walker->walk;
	bool is_directory = entry->fts_info == FTS_D, is_file = entry->fts_info == FTS_F;

	/* The output of an earlier run is not an input of this one. */
	if ((is_directory || is_file) && entry->fts_level &&
	    entry->fts_statp->st_ino == output->st_ino &&
	    entry->fts_statp->st_dev == output->st_dev) {
		walk->met_output |= is_file && entry->fts_statp->st_size && is_input_file(entry);
		fts_set(tree, entry, FTS_SKIP);
	} else if (entry->fts_info == FTS_DNR ||
		   (is_directory && is_recording_directory(entry->fts_accpath, walk->error))) {
		walker->has_recordings = true;
		walk->take(walk->context, entry->fts_path, walk->error);
		fts_set(tree, entry, FTS_SKIP);
	} else if ((is_file || entry->fts_info == FTS_SLNONE || entry->fts_info == FTS_NS) &&
		   is_input_file(entry)) {
		take_file(walker, entry);
	}
}

static void add_notes(const struct tree_walker *walker)
{
	if (walker->repeats.count)
		notes_add(walker->walk->notes, NOTE_HINT, "repeated-input",
			  "%zu files are left out because they repeat a file beside them, such as "
			  "%s; name one as an input to use it",
			  walker->repeats.count, walker->repeats.example);
	if (walker->has_recordings && *walker->counts_file)
		notes_add(walker->walk->notes, NOTE_WARNING, "counts-and-recordings",
			  "-r takes both recordings and counts files, such as %s; a recording "
			  "that one of those was made from is counted twice",
			  walker->counts_file);
}

bool tree_walk(struct tree_walk *walk, const char *root)
{
	struct tree_walker walker = { .walk = walk };
	struct stat status, output = { 0 };
	FTS *tree;

	if (stat(root, &status) != 0)
		return fail(walk->error, ERROR_INPUT, "%s: %m", root);
	if (walk->output)
		stat(walk->output, &output);
	tree = fts_open((char *[]){ (char *)root, NULL }, FTS_LOGICAL | FTS_NOCHDIR,
			compare_entries);
	if (!tree)
		return fail(walk->error, ERROR_INPUT, "%s: %m", root);
	for (FTSENT *entry; walk->error->kind == ERROR_NONE && (entry = fts_read(tree));)
		visit(&walker, tree, entry, &output);
	fts_close(tree);
	add_notes(&walker);
	return walk->error->kind == ERROR_NONE;
}
