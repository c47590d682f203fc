#include "perf/input/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <inttypes.h>

struct archive_file {
	struct archive *archive;
	struct source source;
	uint64_t position;
	struct error read_error;
	struct error damage; /* it ends the member at hand, and the archive */
	struct archive_entry *entry;
	int status;	   /* of reading that entry's header */
	bool is_at_header; /* it has yet to be looked at */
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

static la_ssize_t read_source(struct archive *archive, void *context, const void **bytes)
{
	struct archive_file *file = context;
	struct reader next;

	(void)archive;
	if (!source_next(&file->source, file->position, &next, &file->read_error))
		return ARCHIVE_FATAL;
	file->position += next.left;
	*bytes = next.at;
	return (la_ssize_t)next.left;
}

static bool fail_to_unpack(struct archive_file *file, struct error *error)
{
	const char *cause = archive_error_string(file->archive);

	if (file->read_error.kind != ERROR_NONE)
		return fail(error, file->read_error.kind, "%s", file->read_error.message);
	if (archive_errno(file->archive) == ENOMEM)
		return fail_memory(error);
	return fail(error, ERROR_INPUT, "%s: cannot be unpacked beyond about byte %" PRIu64 ": %s",
		    file->source.name, file->position,
		    cause ? cause : "it is cut short or damaged");
}

static bool start_reading(struct archive_file *file)
{
	archive_read_support_filter_gzip(file->archive);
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

static bool is_compressed(const struct archive_file *file)
{
	return archive_filter_count(file->archive) > 1;
}

struct archive_file *archive_open(struct source *source, struct error *error)
{
	struct archive_file *file;
	struct reader start;

	/* libarchive would take any file that begins with zeros for an empty tar archive. */
	if (!source_next(source, 0, &start, error) || !read_u8(&start))
		return NULL;
	if (!(file = calloc(1, sizeof(*file))) || !(file->archive = archive_read_new())) {
		free(file);
		(void)fail_memory(error);
		return NULL;
	}
	file->source = *source;
	if (!start_reading(file)) {
		fail_to_unpack(file, error);
	} else if (is_compressed(file) || archive_format(file->archive) != ARCHIVE_FORMAT_RAW) {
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
	la_ssize_t step = archive_damage(file) ? 0 : archive_read_data(file->archive, bytes, size);

	if (step >= 0)
		return step;
	if (file->read_error.kind != ERROR_NONE || archive_errno(file->archive) == ENOMEM) {
		file->ended = !fail_to_unpack(file, error);
		return -1;
	}
	fail_to_unpack(file, &file->damage);
	return 0;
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

bool archive_next(struct archive_file *file, struct source *member, const char **path,
		  struct error *error)
{
	if (archive_damage(file))
		return file->is_tar && fail(error, ERROR_INPUT, "%s", archive_damage(file));
	while (!file->ended) {
		int status = file->is_at_header
				     ? file->status
				     : archive_read_next_header(file->archive, &file->entry);
		struct archive_entry *entry = file->entry;

		file->is_at_header = false;
		if (status == ARCHIVE_EOF)
			return false;
		if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
			return fail_to_unpack(file, error);
		if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry))
			continue;
		*path = archive_format(file->archive) == ARCHIVE_FORMAT_RAW ? NULL
			: archive_entry_pathname(entry) ? archive_entry_pathname(entry)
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
	source_close(&file->source);
	free(file);
}
