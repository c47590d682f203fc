#include "batch/overwrite.h"

#include "base/io/outfile.h"
#include "base/path.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

struct identity {
	uint64_t device, inode;
};

struct read_file {
	struct identity identity;
	const char *path;
	bool is_input;
};

/* False unless it is a regular file. "-" is the descriptor `standard`. */
static bool identify(const char *path, int standard, struct identity *identity)
{
	struct stat status;

	if (!path || (strcmp(path, "-") == 0 ? fstat(standard, &status) : stat(path, &status)) != 0)
		return false;
	*identity = (struct identity){ status.st_dev, status.st_ino };
	return S_ISREG(status.st_mode);
}

static bool add_file(struct overwrite_check *check, const char *file, const char *name,
		     bool is_input)
{
	struct identity identity;
	struct read_file *read;

	if (!identify(file, STDIN_FILENO, &identity))
		return true;
	if ((read = table_intern(&check->read, &identity)) && !read->path)
		*read = (struct read_file){ identity, name, is_input };
	return read != NULL;
}

/* Calls the function with the path of each entry that has the ending, until it is false. */
static bool for_each_entry(const char *directory, const char *ending,
			   bool (*function)(const void *context, const char *path),
			   const void *context)
{
	DIR *listing = opendir(directory);
	bool going = true;

	for (const struct dirent *entry; listing && going && (entry = readdir(listing));) {
		char path[PATH_MAX];

		if (path_ends_with(entry->d_name, ending) &&
		    snprintf(path, sizeof(path), "%s/%s", directory, entry->d_name) < PATH_MAX)
			going = function(context, path);
	}
	if (listing)
		closedir(listing);
	return going;
}

struct recording_directory {
	struct overwrite_check *check;
	const char *path;
};

static bool add_part(const void *context, const char *path)
{
	const struct recording_directory *directory = context;

	if (strcmp(path_file_name(path), "kcore_dir") == 0)
		return for_each_entry(path, "", add_part, context);
	return (!strstr(path, "/kcore_dir/") && strcmp(path_file_name(path), "data") != 0 &&
		fnmatch("data.[0-9]*", path_file_name(path), 0) != 0) ||
	       add_file(directory->check, path, directory->path, false);
}

bool overwrite_check_init(struct overwrite_check *check, const struct auxprof_options *options,
			  const struct paths *inputs)
{
	const char *named[] = { options->images.binary, options->images.vmlinux,
				options->images.kallsyms, options->images.buildid_dir };

	*check = (struct overwrite_check){ TABLE_OF(struct read_file, path), options };
	array_each(path, &inputs->list)
		if (!add_file(check, *path, *path, true) ||
		    !for_each_entry(*path, "", add_part,
				    &(struct recording_directory){ check, *path }))
			return false;
	array_each(input, &options->inputs)
		if (input->kind == INPUT_LIST && !add_file(check, input->path, input->path, false))
			return false;
	for (size_t i = 0; i < COUNT_OF(named); i++)
		if (!add_file(check, named[i], named[i], false))
			return false;
	return true;
}

void overwrite_check_free(struct overwrite_check *check)
{
	table_free(&check->read);
}

static const struct read_file *find(const struct overwrite_check *check, const char *path)
{
	struct identity identity;

	return identify(path, STDOUT_FILENO, &identity) ? table_find(&check->read, &identity)
							: NULL;
}

const char *overwrite_find_input(const struct overwrite_check *check, const char *path)
{
	const struct read_file *read = find(check, path);

	return read && read->is_input ? read->path : NULL;
}

/*
 * Which binaries and lists of symbols a recording needs shows only as it is read. But no output is
 * like one of them, so any such file is spared.
 */
static const char *kind_of_binary(const char *path)
{
	char start[SELFMAG] = "", resolved[PATH_MAX];
	struct identity identity;
	int fd;

	if (strcmp(path, "-") == 0 || !identify(path, STDOUT_FILENO, &identity))
		return NULL;
	if (realpath(path, resolved) &&
	    (strcmp(path_file_name(resolved), "kallsyms") == 0 ||
	     fnmatch("perf-[0-9]*.map", path_file_name(resolved), 0) == 0))
		return "a list of symbols";
	if ((fd = open(path, O_RDONLY | O_CLOEXEC)) < 0)
		return NULL;
	if (read(fd, start, sizeof(start)) < 0)
		start[0] = 0;
	close(fd);
	return memcmp(start, ELFMAG, SELFMAG) == 0     ? "a binary"
	       : memcmp(start, "PK\3\4", SELFMAG) == 0 ? "a package of binaries"
						       : NULL;
}

static bool check_file(const struct overwrite_check *check, const char *path, bool may_be_input,
		       struct error *error)
{
	const struct read_file *read = may_be_input ? NULL : find(check, path);
	const char *kind = kind_of_binary(path);

	if (kind)
		return fail(error, ERROR_USAGE, "%s is %s, and would be overwritten", path, kind);
	return !read || fail(error, ERROR_USAGE, "%s is an input, and would be overwritten",
			     strcmp(read->path, "-") == 0 ? path : read->path);
}

/* Where a file that does not exist yet would be: its directory without links, and its name. */
static void resolve(const char *path, char resolved[static 2 * PATH_MAX])
{
	char directory[PATH_MAX], target[PATH_MAX];

	snprintf(resolved, 2 * (size_t)PATH_MAX, "%s", path);
	for (unsigned links = 0; links < 40; links++) {
		const char *name = path_file_name(resolved);
		ssize_t length;

		snprintf(target, sizeof(target), "%.*s.", (int)(name - resolved), resolved);
		if (!realpath(target, directory))
			return;
		length = readlink(resolved, target, sizeof(target) - 1);
		if (length < 0)
			snprintf(target, sizeof(target), "%.*s", PATH_MAX - 1, name);
		else
			target[length] = 0;
		snprintf(resolved, 2 * (size_t)PATH_MAX, "%s%s%s", *target == '/' ? "" : directory,
			 *target == '/' ? "" : "/", target);
		if (length < 0)
			return;
	}
}

bool paths_are_one_file(const char *a, const char *b)
{
	char first[2 * PATH_MAX], second[2 * PATH_MAX];
	struct identity a_identity, b_identity;
	struct stat status;

	if (identify(a, STDOUT_FILENO, &a_identity) && identify(b, STDOUT_FILENO, &b_identity))
		return memcmp(&a_identity, &b_identity, sizeof(a_identity)) == 0;
	if (strcmp(a, "-") == 0 || strcmp(b, "-") == 0 ||
	    (stat(a, &status) == 0 && !S_ISDIR(status.st_mode)))
		return strcmp(a, b) == 0 && strcmp(a, "-") != 0;
	resolve(a, first);
	resolve(b, second);
	return strcmp(first, second) == 0;
}

static bool check_apart_from_stats(const struct overwrite_check *check, const char *path,
				   struct error *error)
{
	const char *stats = check->options->stats;

	return !stats || !paths_are_one_file(path, stats) ||
	       fail(error, ERROR_USAGE, "--stats and --output are both %s", path);
}

struct entry_check {
	const struct overwrite_check *check;
	struct error *error;
};

static bool check_entry(const void *context, const char *path)
{
	const struct entry_check *entry = context;

	return check_file(entry->check, path, false, entry->error) &&
	       check_apart_from_stats(entry->check, path, entry->error);
}

bool overwrite_check_output(const struct overwrite_check *check, const char *path,
			    const char *extension, bool may_be_input, struct error *error)
{
	const char *stats = check->options->stats;
	char stats_path[2 * PATH_MAX];

	/* A directory replaces no file. */
	if (((!extension || strcmp(path, "-") == 0) &&
	     !check_file(check, path, may_be_input, error)) ||
	    !check_apart_from_stats(check, path, error))
		return false;
	if (!extension || strcmp(path, "-") == 0)
		return true;
	if (stats && path_ends_with(stats, extension)) {
		snprintf(stats_path, sizeof(stats_path), "%.*s",
			 (int)(path_file_name(stats) - stats), stats);
		if (*stats_path)
			stats_path[strlen(stats_path) - 1] = 0;
		if (paths_are_one_file(*stats_path ? stats_path : ".", path))
			return fail(error, ERROR_USAGE,
				    "--stats %s could be one of the files that are written to %s",
				    stats, path);
	}
	return for_each_entry(path, extension, check_entry, &(struct entry_check){ check, error });
}

bool overwrite_check_stats(const struct overwrite_check *check, struct error *error)
{
	return !check->options->stats || check_file(check, check->options->stats, false, error);
}

bool check_writable(const char *path, bool directory, struct error *error)
{
	struct stat status;
	bool exists = stat(path, &status) == 0;
	struct outfile *file;

	if (strcmp(path, "-") == 0 ||
	    (exists && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)))
		return true;
	if (directory && !exists)
		return (mkdir(path, 0777) == 0 && rmdir(path) == 0) || errno == EEXIST ||
		       fail(error, ERROR_OUTPUT, "cannot make the directory %s: %m", path);
	if (directory && !S_ISDIR(status.st_mode))
		return fail(
			error, ERROR_OUTPUT,
			"%s is not a directory, as --each needs, and so does a format with a file "
			"per binary unless --binary chooses one",
			path);
	if (directory)
		return faccessat(AT_FDCWD, path, W_OK | X_OK, AT_EACCESS) == 0 ||
		       fail(error, ERROR_OUTPUT, "cannot write in %s: %m", path);
	file = outfile_open(path, OUTFILE_VERBATIM, error);
	outfile_close(file);
	return error->kind == ERROR_NONE;
}
