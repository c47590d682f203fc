/* -r: finds the inputs under a folder. */
#include "batch/input_paths.h"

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

/*
 * What may be a recording that went wrong is taken too, so that it is reported: a file with such
 * a name, an empty one such as NAME.data.gz, and an archive that is damaged.
 */
static bool is_input_file(const FTSENT *entry)
{
	struct path_survey survey;

	if (entry->fts_name[0] == '.')
		return false;
	if (name_is_of_input(entry->fts_name) ||
	    (strcasestr(entry->fts_name, ".data.") &&
	     (entry->fts_info != FTS_F || !entry->fts_statp->st_size ||
	      access(entry->fts_accpath, R_OK) != 0)))
		return true;
	survey = path_survey(entry->fts_accpath);
	return survey.may_hold_inputs && !survey.is_counts_file;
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
	if (access(recording, F_OK) != 0)
		return false;
	survey = path_survey(path).counts;
	return survey.version && !survey.recordings;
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
