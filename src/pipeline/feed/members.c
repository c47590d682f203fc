#include "pipeline/feed/members.h"

#include "base/path.h"
#include "perf/branch_list.h"
#include "perf/file.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	/* Enough for a gzip header and the start of its data. */
	FIRST_BYTES = 8 << 10
};

enum content {
	CONTENT_RECORDING,
	CONTENT_COUNTS,
	CONTENT_ARCHIVE,
	CONTENT_OTHER,
	CONTENT_UNREADABLE
};

bool name_is_of_input(const char *name)
{
	return name[0] != '.' && (path_ends_with(name, ".data") || path_ends_with(name, ".counts"));
}

static const uint8_t *first_bytes(struct source *source, size_t *size, struct error *error)
{
	if (!source_await(source, *size, error))
		return NULL;
	*size = (size_t)MIN(source->size, *size);
	return source_view(source, 0, *size, error);
}

/* It waits for no more of a stream than it needs. */
static enum content content_of(struct source *source, struct error *error)
{
	size_t size = 8;
	const uint8_t *start = first_bytes(source, &size, error);

	if (start && size == 8 && memcmp(start, "PERFILE2", size) == 0)
		return CONTENT_RECORDING;
	size = FIRST_BYTES;
	if (!start || !(start = first_bytes(source, &size, error)))
		return CONTENT_UNREADABLE;
	if (branch_list_detect(start, size))
		return CONTENT_RECORDING;
	return counts_file_detect(start, size) ? CONTENT_COUNTS : CONTENT_OTHER;
}

bool members_is_in_tar(const struct members *members)
{
	for (size_t i = 0; i < members->depth; i++)
		if (members->archives[i].is_tar)
			return true;
	return members->directories.next > 0;
}

/* False if the source is not packed. */
static bool enter_archive(struct members *members)
{
	struct archive_file *archive = archive_open(&members->source, &members->error);

	if (archive && members->depth == MAX_NESTED_ARCHIVES) {
		error_set(&members->error, ERROR_INPUT,
			  "%s: is packed more times than the limit of %d", archive_name(archive),
			  MAX_NESTED_ARCHIVES);
		archive_close(archive);
	} else if (archive) {
		members->archives[members->depth++] = (struct open_archive){ .file = archive };
	}
	return archive || members->error.kind != ERROR_NONE;
}

/* What is not an input is passed over in a tar archive, unless its name says that it is one. */
static void examine(struct members *members, const char *path_in_tar, bool is_expected)
{
	enum content content = content_of(&members->source, &members->error);

	members->is_counts_file = content == CONTENT_COUNTS;
	if (content == CONTENT_OTHER && enter_archive(members))
		content = CONTENT_ARCHIVE;
	if (path_in_tar && !members->only_looks &&
	    (content == CONTENT_RECORDING || content == CONTENT_OTHER) &&
	    tar_directories_take(&members->directories, &members->source, path_in_tar,
				 content == CONTENT_RECORDING, &members->error)) {
		source_close(&members->source);
		return;
	}
	if (content == CONTENT_OTHER && is_expected && members->depth)
		error_set(&members->error, ERROR_INPUT,
			  "%s: once unpacked, it is neither a counts file nor a recording%s%s",
			  members->source.name, members_damage(members) ? ": " : "",
			  members_damage(members) ? members_damage(members) : "");
	members->has_next = members->error.kind != ERROR_NONE || content < CONTENT_ARCHIVE ||
			    (content == CONTENT_OTHER && is_expected);
	members->may_hold_inputs |=
		content < CONTENT_ARCHIVE || members->error.kind == ERROR_MEMORY ||
		(members->has_next && (content == CONTENT_ARCHIVE || members_is_in_tar(members) ||
				       members_damage(members)));
	if (!members->has_next || members->error.kind != ERROR_NONE)
		source_close(&members->source);
}

static void check_corruption(struct members *members, const struct open_archive *archive)
{
	if (archive_is_corrupt(archive->file) && archive->is_counted)
		error_set(&members->late_damage, ERROR_INPUT, "%s", archive_damage(archive->file));
}

/* The outermost archive stays open while its directories are read. */
static void leave_archive(struct members *members)
{
	struct open_archive *archive = &members->archives[members->depth - 1];

	check_corruption(members, archive);
	if (archive_is_corrupt(archive->file) && archive->is_tar)
		tar_directories_clear(&members->directories);
	if (members->depth == 1)
		members->directory = tar_directories_next(&members->directories, &members->source,
							  &members->error);
	members->is_counts_file = false;
	members->has_next = members->directory || members->error.kind != ERROR_NONE;
	if (!members->directory)
		archive_close(members->archives[--members->depth].file);
}

void members_advance(struct members *members)
{
	bool is_expected = !members_is_in_tar(members);

	members->has_next = false;
	members->directory = NULL;
	while (members->depth && !members->has_next) {
		struct open_archive *archive = &members->archives[members->depth - 1];
		const char *path = NULL;

		if (archive->ended) {
			leave_archive(members);
		} else if (archive_next(archive->file, &members->source, &path, &members->error)) {
			archive->is_tar = path != NULL;
			is_expected = path ? name_is_of_input(path_file_name(path)) : is_expected;
			examine(members, path, is_expected);
		} else {
			source_close(&members->source);
			archive->ended = true;
			members->has_next = members->error.kind != ERROR_NONE;
			members->may_hold_inputs |= members->has_next;
		}
	}
}

static bool is_beside(const char *parent, const char *name, char path[static PATH_MAX])
{
	return snprintf(path, PATH_MAX, "%s/%s", parent, name) < PATH_MAX &&
	       access(path, F_OK) == 0;
}

/* Whether the file `data` in that folder has the rest of its recording beside it. */
static bool has_parts(const char *parent)
{
	char path[PATH_MAX];

	return is_beside(parent, "kcore_dir", path) ||
	       (is_beside(parent, "data.0", path) && !path_survey(path).may_hold_inputs);
}

/* The file to open for a path: the path itself, or `data` if it is a directory. */
static const char *find_directory(struct members *members, const char *path,
				  char data[static PATH_MAX])
{
	const char *name = path_file_name(path);
	struct stat status;

	if (strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
		members->directory = path;
		if (!is_beside(path, "data", data))
			error_set(
				&members->error, ERROR_INPUT,
				"%s: is a directory, and not one that perf record wrote; use -r to "
				"convert the recordings in it",
				path);
		return data;
	}
	snprintf(members->parent, sizeof(members->parent), "%.*s.", (int)(name - path), path);
	if (strcmp(name, "data") == 0 && has_parts(members->parent))
		members->directory = members->parent;
	return path;
}

void members_open(struct members *members, const char *path, struct wait_check wait_check)
{
	char data[PATH_MAX];
	const char *file, *directory;

	*members = (struct members){ .directories = members->directories,
				     .only_looks = members->only_looks };
	file = find_directory(members, path, data);
	directory = members->directory;
	if (members->error.kind == ERROR_NONE &&
	    source_open(&members->source, file, wait_check, &members->error)) {
		struct stat status;

		if ((strcmp(file, "-") == 0 ? fstat(STDIN_FILENO, &status) : stat(file, &status)) ==
			    0 &&
		    S_ISREG(status.st_mode))
			members->written = status.st_mtim;
		examine(members, NULL, true);
	}
	if (members->error.kind == ERROR_NONE && !members->has_next)
		members_advance(members);
	if (members->error.kind == ERROR_NONE && !members->has_next)
		error_set(&members->error, ERROR_INPUT, "%s: holds no recordings",
			  strcmp(path, "-") == 0 ? "standard input" : path);
	if (members->error.kind != ERROR_NONE)
		source_close(&members->source);
	members->directory = directory ? directory : members->directory;
	members->has_next = true;
}

const char *members_damage(const struct members *members)
{
	for (size_t i = 0; i < members->depth; i++)
		if (archive_damage(members->archives[i].file))
			return archive_damage(members->archives[i].file);
	return NULL;
}

const char *members_end_use(struct members *members, bool is_counted)
{
	for (size_t i = 0; i < members->depth; i++) {
		members->archives[i].is_counted |= is_counted;
		check_corruption(members, &members->archives[i]);
	}
	return members->late_damage.kind == ERROR_NONE ? NULL : members->late_damage.message;
}

bool members_hash_parts(const struct members *members, struct hasher *hasher, struct error *error)
{
	unsigned count = 0;

	if (members->directory)
		perf_directory_parts(members->directory, &count, error);
	for (unsigned number = 0; number < count && error->kind == ERROR_NONE; number++) {
		struct source source = { 0 };
		char *path;

		if (asprintf(&path, "%s/data.%u", members->directory, number) < 0)
			return fail_memory(error);
		if (access(path, F_OK) == 0 &&
		    source_open(&source, path, (struct wait_check){ 0 }, error) && !source.stream)
			source_hash(&source, hasher, error);
		source_close(&source);
		free(path);
	}
	return error->kind == ERROR_NONE;
}

uint64_t members_position(const struct members *members)
{
	return members->depth ? archive_position(members->archives[0].file) : 0;
}

void members_close(struct members *members)
{
	source_close(&members->source);
	while (members->depth)
		archive_close(members->archives[--members->depth].file);
	tar_directories_free(&members->directories);
	members->has_next = false;
}

struct path_survey path_survey(const char *path)
{
	struct path_survey survey = { 0 };
	struct members members = { .only_looks = true };
	struct stat status;

	if (strcmp(path, "-") == 0 || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
		return survey;
	members_open(&members, path, (struct wait_check){ 0 });
	if (members.is_counts_file && members.error.kind == ERROR_NONE)
		survey.counts = counts_file_survey(&members.source);
	survey.is_packed = members.depth > 0;
	survey.is_tar = members_is_in_tar(&members);
	survey.is_counts_file = members.is_counts_file && !members.depth;
	survey.may_hold_inputs = members.may_hold_inputs;
	members_close(&members);
	return survey;
}
