#include "batch/input_tree.h"

#include "base/path.h"
#include "pipeline/feed/members.h"

#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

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

/* Before version 3 a counts file does not list its recordings, so only its name can tell. */
static bool is_old_counts_of_neighbour(const char *path, char recording[static PATH_MAX])
{
	int length = (int)strlen(path) - (int)strlen(".counts");
	struct counts_survey survey;

	if (!path_ends_with(path, ".counts"))
		return false;
	snprintf(recording, PATH_MAX, "%.*s", length, path);
	if (!path_ends_with(recording, ".data"))
		snprintf(recording, PATH_MAX, "%.*s.data", length, path);
	return access(recording, F_OK) == 0 && path_survey(path, &survey) && survey.version &&
	       !survey.recordings;
}

static void take_file(struct tree_walk *walk, const char *path)
{
	char recording[PATH_MAX];

	if (is_old_counts_of_neighbour(path, recording))
		notes_add(
			walk->notes, NOTE_HINT, "repeated-input",
			"%s is left out, as made from %s beside it; name it as an input to use it",
			path, recording);
	else
		walk->take(walk->context, path, walk->error);
}

static void visit(struct tree_walk *walk, FTS *tree, FTSENT *entry, const struct stat *output)
{
	bool is_directory = entry->fts_info == FTS_D, is_file = entry->fts_info == FTS_F;

	/* The output of an earlier run is not an input of this one. */
	if ((is_directory || is_file) && entry->fts_level &&
	    entry->fts_statp->st_ino == output->st_ino &&
	    entry->fts_statp->st_dev == output->st_dev) {
		walk->met_output |= is_file && entry->fts_statp->st_size && is_input_file(entry);
		fts_set(tree, entry, FTS_SKIP);
	} else if (entry->fts_info == FTS_DNR ||
		   (is_directory && is_recording_directory(entry->fts_accpath, walk->error))) {
		walk->take(walk->context, entry->fts_path, walk->error);
		fts_set(tree, entry, FTS_SKIP);
	} else if ((is_file || entry->fts_info == FTS_SLNONE || entry->fts_info == FTS_NS) &&
		   is_input_file(entry)) {
		take_file(walk, entry->fts_path);
	}
}

bool tree_walk(struct tree_walk *walk, const char *root)
{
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
		visit(walk, tree, entry, &output);
	fts_close(tree);
	return walk->error->kind == ERROR_NONE;
}
