#include "pipeline/feed/members.h"

#include "base/path.h"

#include <sys/stat.h>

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
	return counts_file_detect(start, size) ? CONTENT_COUNTS : CONTENT_OTHER;
}

bool members_is_in_tar(const struct members *members)
{
	for (size_t i = 0; i < members->depth; i++)
		if (members->is_tar[i])
			return true;
	return false;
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
		members->is_tar[members->depth] = false;
		members->archives[members->depth++] = archive;
	}
	return archive || members->error.kind != ERROR_NONE;
}

/* What is not an input is passed over in a tar archive, unless its name says that it is one. */
static void examine(struct members *members, bool is_expected)
{
	enum content content = content_of(&members->source, &members->error);

	members->is_counts_file = content == CONTENT_COUNTS;
	if (content == CONTENT_OTHER && enter_archive(members))
		content = CONTENT_ARCHIVE;
	else if (content == CONTENT_OTHER && is_expected && members->depth)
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

void members_advance(struct members *members)
{
	bool is_expected = !members_is_in_tar(members);

	members->has_next = false;
	while (members->depth && !members->has_next) {
		size_t top = members->depth - 1;
		const char *path = NULL;

		if (archive_next(members->archives[top], &members->source, &path,
				 &members->error)) {
			members->is_tar[top] = path != NULL;
			is_expected = path ? name_is_of_input(path_file_name(path)) : is_expected;
			examine(members, is_expected);
			continue;
		}
		source_close(&members->source);
		members->has_next = members->error.kind != ERROR_NONE;
		members->may_hold_inputs |= members->has_next;
		archive_close(members->archives[top]);
		members->depth--;
	}
}

void members_open(struct members *members, const char *path, struct wait_check wait_check)
{
	*members = (struct members){ 0 };
	if (source_open(&members->source, path, wait_check, &members->error))
		examine(members, true);
	if (members->error.kind == ERROR_NONE && !members->has_next)
		members_advance(members);
	if (members->error.kind == ERROR_NONE && !members->has_next)
		error_set(&members->error, ERROR_INPUT, "%s: holds no recordings",
			  strcmp(path, "-") == 0 ? "standard input" : path);
	if (members->error.kind != ERROR_NONE)
		source_close(&members->source);
	members->has_next = true;
}

const char *members_damage(const struct members *members)
{
	for (size_t i = 0; i < members->depth; i++)
		if (archive_damage(members->archives[i]))
			return archive_damage(members->archives[i]);
	return NULL;
}

uint64_t members_position(const struct members *members)
{
	return members->depth ? archive_position(members->archives[0]) : 0;
}

void members_close(struct members *members)
{
	source_close(&members->source);
	while (members->depth)
		archive_close(members->archives[--members->depth]);
	members->has_next = false;
}

struct path_survey path_survey(const char *path)
{
	struct path_survey survey = { 0 };
	struct members members;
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
