#include "perf/input/archive.h"

#include "perf/input/gunzip.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <inttypes.h>

enum {
	TAR_BLOCK = 512,
	READ_STEP = 8 << 10 /* a read that comes upon a cut gives nothing */
};

struct archive_file {
	struct archive *archive;
	struct gunzip *gunzip; /* or NULL. libarchive reads what it has unpacked */
	struct source source;
	struct reader unread; /* the last of the source's bytes before `position` */
	uint64_t position;
	bool source_ended;
	struct error read_error;
	struct error damage; /* it ends the member at hand, and the archive */
	bool is_corrupt;

	struct archive_entry *entry;
	int status;	   /* of reading that entry's header */
	bool is_at_header; /* it has yet to be looked at */
	int64_t entries_end;
	bool is_tar, ended;
};

const char *archive_name(const struct archive_file *file)
{
	return file->source.name;
}

const char *archive_damage(const struct archive_file *file)
{
	return file->damage.kind == ERROR_NONE ? NULL : file->damage.message;
}

bool archive_is_corrupt(const struct archive_file *file)
{
	return file->is_corrupt;
}

static bool refill(struct archive_file *file)
{
	if (file->unread.left)
		return true;
	if (!source_next(&file->source, file->position, &file->unread, &file->read_error))
		return false;
	file->position += file->unread.left;
	file->source_ended = !file->unread.left;
	return true;
}

static la_ssize_t read_source(struct archive *archive, void *context, const void **bytes)
{
	struct archive_file *file = context;
	size_t size = 0;

	(void)archive;
	while (!size && !file->source_ended &&
	       (!file->gunzip || file->gunzip->state <= GUNZIP_IN_MEMBER)) {
		if (!refill(file))
			return ARCHIVE_FATAL;
		if (file->gunzip) {
			size = gunzip_step(file->gunzip, &file->unread);
			*bytes = file->gunzip->output;
		} else {
			size = file->unread.left;
			*bytes = read_bytes(&file->unread, size);
		}
	}
	return (la_ssize_t)size;
}

static bool is_compressed(const struct archive_file *file)
{
	return file->gunzip || archive_filter_count(file->archive) > 1;
}

/* What came before a cut is sound. What came before a fault in compressed data may not be. */
static void note_damage(struct archive_file *file, bool is_corrupt, const char *cause)
{
	file->is_corrupt |= is_corrupt && !archive_damage(file);
	error_set(&file->damage, ERROR_INPUT,
		  is_corrupt ? "%s: is damaged at or before about byte %" PRIu64 ": %s"
			     : "%s: cannot be unpacked beyond about byte %" PRIu64 ": %s",
		  file->source.name, file->position - file->unread.left, cause);
}

/* libarchive stops at the end of bzip2's last stream, whatever follows. */
static bool has_trailing_bytes(struct archive_file *file)
{
	struct reader rest;

	if (file->gunzip)
		return file->gunzip->state == GUNZIP_TRAILING;
	for (uint64_t at = (uint64_t)archive_filter_bytes(file->archive, -1);
	     source_next(&file->source, at, &rest, &(struct error){ 0 });) {
		if (!rest.left)
			return false;
		for (at += rest.left; rest.left;)
			if (read_u8(&rest))
				return true;
	}
	return true;
}

/* Once libarchive has failed or come to the end. False for a cause that is not the file's. */
static bool examine_end(struct archive_file *file, bool failed, struct error *error)
{
	enum gunzip_state gzip = file->gunzip ? file->gunzip->state : GUNZIP_BETWEEN_MEMBERS;
	const char *cause = archive_error_string(file->archive);

	if (file->read_error.kind != ERROR_NONE)
		return fail(error, file->read_error.kind, "%s", file->read_error.message);
	if (gzip == GUNZIP_OUT_OF_MEMORY || (failed && archive_errno(file->archive) == ENOMEM))
		return fail_memory(error);
	if (gzip == GUNZIP_DAMAGED)
		note_damage(file, true, "gzip finds an error");
	else if (gzip == GUNZIP_IN_MEMBER && file->source_ended)
		note_damage(file, false, "it is cut short");
	else if (failed)
		note_damage(file,
			    is_compressed(file) && !file->source_ended && gzip != GUNZIP_TRAILING,
			    cause && !file->source_ended ? cause : "it is cut short or damaged");
	else if (has_trailing_bytes(file))
		note_damage(file, false, "bytes of another kind follow its end");
	return true;
}

static bool fail_at_end(struct archive_file *file, bool failed, struct error *error)
{
	file->ended = true;
	if (examine_end(file, failed, error) && archive_damage(file))
		error_set(error, ERROR_INPUT, "%s", archive_damage(file));
	return false;
}

static bool start_reading(struct archive_file *file)
{
	archive_read_support_filter_zstd(file->archive);
	archive_read_support_filter_xz(file->archive);
	archive_read_support_filter_bzip2(file->archive);
	archive_read_support_format_tar(file->archive);
	archive_read_support_format_raw(file->archive);
	archive_read_support_format_empty(file->archive);
	/* Without it, what follows the first of two joined archives would go unnoticed. */
	archive_read_set_format_option(file->archive, "tar", "read_concatenated_archives", "1");
	if (archive_read_open(file->archive, file, NULL, read_source, NULL) != ARCHIVE_OK)
		return false;
	file->status = archive_read_next_header(file->archive, &file->entry);
	file->is_at_header = true;
	return true;
}

struct archive_file *archive_open(struct source *source, struct error *error)
{
	struct archive_file *file;
	struct reader start;

	/* libarchive would take any file that begins with zeros for an empty tar archive. */
	if (!source_next(source, 0, &start, error) || !start.left || !*start.at)
		return NULL;
	if (!(file = calloc(1, sizeof(*file))) || !(file->archive = archive_read_new())) {
		free(file);
		(void)fail_memory(error);
		return NULL;
	}
	file->source = *source;
	file->gunzip = gunzip_open(start, error);
	if (error->kind == ERROR_NONE && !start_reading(file))
		fail_at_end(file, true, error);
	if (error->kind == ERROR_NONE &&
	    (is_compressed(file) || archive_format(file->archive) != ARCHIVE_FORMAT_RAW)) {
		*source = (struct source){ 0 };
		return file;
	}
	*source = file->source;
	file->source = (struct source){ 0 };
	archive_close(file);
	return NULL;
}

/* What came before a cut is kept, as in a file that is not packed. */
static ssize_t read_member(void *context, void *bytes, size_t size, struct error *error)
{
	struct archive_file *file = context;
	la_ssize_t step = archive_damage(file)
				  ? 0
				  : archive_read_data(file->archive, bytes, MIN(size, READ_STEP));

	if (step > 0 || (step == 0 && file->is_tar && !file->is_corrupt))
		return step;
	if ((archive_damage(file) || examine_end(file, step < 0, error)) && !file->is_corrupt)
		return 0;
	file->ended = true;
	if (file->is_corrupt)
		error_set(error, ERROR_INPUT, "%s", archive_damage(file));
	return -1;
}

static bool open_member(struct archive_file *file, struct source *member, const char *path,
			struct error *error)
{
	struct text name = { 0 };
	bool opened;

	text_printf(&name, path ? "%s(%s)" : "%s%s", file->source.name, path ? path : "");
	opened = name.failed
			 ? fail_memory(error)
			 : source_open_stream(member, text_string(&name),
					      (struct inflow){ read_member, NULL, file }, error);
	text_free(&name);
	return opened;
}

static int next_header(struct archive_file *file)
{
	if (file->is_at_header) {
		file->is_at_header = false;
		return file->status;
	}
	if (archive_read_data_skip(file->archive) < ARCHIVE_WARN)
		return ARCHIVE_FATAL;
	file->entries_end = archive_filter_bytes(file->archive, 0);
	return archive_read_next_header(file->archive, &file->entry);
}

bool archive_next(struct archive_file *file, struct source *member, const char **path,
		  struct error *error)
{
	if (archive_damage(file))
		return !file->ended && fail(error, ERROR_INPUT, "%s", archive_damage(file));
	while (!file->ended) {
		int status = next_header(file);

		if (status == ARCHIVE_EOF && file->entries_end &&
		    archive_filter_bytes(file->archive, 0) < file->entries_end + TAR_BLOCK &&
		    examine_end(file, false, error))
			note_damage(file, false,
				    "it is cut short, and lacks the end of a tar archive");
		if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
			return fail_at_end(file, status != ARCHIVE_EOF, error);
		if (archive_entry_filetype(file->entry) != AE_IFREG ||
		    archive_entry_hardlink(file->entry))
			continue;
		*path = archive_format(file->archive) == ARCHIVE_FORMAT_RAW ? NULL
			: archive_entry_pathname(file->entry) ? archive_entry_pathname(file->entry)
							      : "";
		file->is_tar = *path != NULL;
		file->ended = !file->is_tar;
		return open_member(file, member, *path, error);
	}
	return false;
}

uint64_t archive_position(const struct archive_file *file)
{
	return file->position;
}

void archive_close(struct archive_file *file)
{
	if (!file)
		return;
	archive_read_free(file->archive);
	gunzip_close(file->gunzip);
	source_close(&file->source);
	free(file);
}
