#include "base/io/outfile.h"

#include "base/io/drafts.h"
#include "base/io/gzip.h"
#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
	DRAIN_SIZE = 128 << 10
};

struct outfile {
	struct text text;
	struct error *error;
	char *path;
	struct draft draft; /* it has no file when the destination is written directly */
	int fd;		    /* -1 once complete */
	int stream_fd;	  /* a destination that cannot seek, when `fd` is a scratch file; else -1 */
	struct gzip gzip; /* in use if it has a function */
	uint64_t written;
	bool failed, is_durable;
};

static bool fail_write(struct outfile *file)
{
	file->failed = true;
	if (errno == ENOMEM)
		return fail_memory(file->error);
	return fail(file->error, ERROR_OUTPUT, "cannot write %s: %m",
		    strcmp(file->path, "-") ? file->path : "standard output");
}

/*
 * Those who could use the old file can use the new one, and nobody else. Only root can keep the
 * owner, and only a member the group.
 */
static void keep_access(int fd, const char *path, const struct stat *old)
{
	static const char list_name[] = "system.posix_acl_access";
	char list[4096];
	ssize_t list_size = getxattr(path, list_name, list, sizeof(list));
	mode_t mode = old->st_mode & 0777;

	if (list_size <= 0 || fsetxattr(fd, list_name, list, (size_t)list_size, 0) != 0)
		fremovexattr(fd, list_name);
	if (fchown(fd, old->st_uid, old->st_gid) != 0 && fchown(fd, (uid_t)-1, old->st_gid) != 0)
		mode &= ~(mode_t)S_IRWXG | (mode & S_IRWXO) << 3;
	fchmod(fd, mode);
}

static int open_destination(struct outfile *file)
{
	struct stat old;
	char *resolved;
	int fd;

	if (strcmp(file->path, "-") == 0)
		return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	if (stat(file->path, &old) != 0)
		return draft_create(&file->draft, file->path);
	if (!S_ISREG(old.st_mode))
		return (int)TEMP_FAILURE_RETRY(open(file->path, O_WRONLY | O_CLOEXEC));
	/* Replace the file that a link points to. */
	resolved = realpath(file->path, NULL);
	if (!resolved)
		return -1;
	free(file->path);
	file->path = resolved;
	fd = draft_create(&file->draft, file->path);
	if (fd >= 0)
		keep_access(fd, file->path, &old);
	return fd;
}

static bool write_out(void *context, const void *bytes, size_t size)
{
	struct outfile *file = context;

	return write_all(file->fd, bytes, size) || fail_write(file);
}

struct outfile *outfile_open(const char *path, unsigned flags, struct error *error)
{
	struct outfile *file = calloc(1, sizeof(*file));

	if (!file || !(file->path = strdup(path))) {
		free(file);
		(void)fail_memory(error);
		return NULL;
	}
	file->error = error;
	file->stream_fd = -1;
	file->fd = open_destination(file);
	file->is_durable = flags & OUTFILE_DURABLE && file->draft.path;
	if (file->fd >= 0 && (flags & OUTFILE_PATCHED) && !file->draft.path) {
		file->stream_fd = file->fd;
		file->fd = scratch_file_open();
	}
	if (!(flags & (OUTFILE_PATCHED | OUTFILE_VERBATIM)) && path_ends_with(path, ".gz"))
		flags |= OUTFILE_GZIP;
	if (file->fd < 0 || ((flags & OUTFILE_GZIP) && !gzip_init(&file->gzip, write_out, file))) {
		fail_write(file);
		outfile_close(file);
		return NULL;
	}
	return file;
}

struct text *outfile_text(struct outfile *file)
{
	return &file->text;
}

uint64_t outfile_size(const struct outfile *file)
{
	return file->written + file->text.count;
}

static bool write_bytes(struct outfile *file, const void *bytes, size_t size)
{
	file->written += size;
	if (file->failed)
		return false;
	return file->gzip.write ? gzip_add(&file->gzip, bytes, size) : write_out(file, bytes, size);
}

static bool flush(struct outfile *file)
{
	struct text *text = &file->text;
	size_t size = text->count;

	text->count = 0;
	return text->failed ? fail_memory(file->error) : write_bytes(file, text->items, size);
}

bool outfile_write(struct outfile *file, const void *bytes, size_t size)
{
	return flush(file) && write_bytes(file, bytes, size);
}

bool outfile_drain(struct outfile *file)
{
	if (file->text.count < DRAIN_SIZE && !file->text.failed)
		return !file->failed;
	return flush(file);
}

bool outfile_patch(struct outfile *file, uint64_t offset, const void *bytes, size_t size)
{
	if (!flush(file))
		return false;
	return pwrite(file->fd, bytes, size, (off_t)offset) == (ssize_t)size || fail_write(file);
}

static bool copy_to_stream(const struct outfile *file)
{
	char bytes[1 << 15];

	for (off_t offset = 0;;) {
		ssize_t size = pread(file->fd, bytes, sizeof(bytes), offset);

		if (size <= 0 || !write_all(file->stream_fd, bytes, (size_t)size))
			return size == 0;
		offset += size;
	}
}

static bool close_descriptor(struct outfile *file)
{
	bool closed = close(file->fd) == 0;

	gzip_free(&file->gzip);
	file->fd = -1;
	return closed;
}

/* Some file systems have no such thing. */
static bool sync_descriptor(int fd)
{
	return TEMP_FAILURE_RETRY(fsync(fd)) == 0 || errno == EINVAL;
}

bool outfile_complete(struct outfile *file)
{
	if (file->fd < 0)
		return !file->failed;
	if (!flush(file) || (file->gzip.write && !gzip_finish(&file->gzip)))
		return false;
	text_free(&file->text);
	if (file->stream_fd >= 0 && !copy_to_stream(file))
		return fail_write(file);
	if (file->is_durable && !sync_descriptor(file->fd))
		return fail_write(file);
	return close_descriptor(file) || fail_write(file);
}

bool outfile_commit(struct outfile *file)
{
	return outfile_complete(file) &&
	       (!file->draft.path || draft_put_in_place(&file->draft, file->path) ||
		fail_write(file));
}

int folder_open(const char *path)
{
	char folder[PATH_MAX];

	snprintf(folder, sizeof(folder), "%.*s.", (int)(path_file_name(path) - path), path);
	return open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

bool outfile_sync_folder(const struct outfile *file)
{
	int fd = file->is_durable ? folder_open(file->path) : -1;
	/* A folder that can be written but not read cannot be synced. */
	bool synced = fd < 0 || sync_descriptor(fd);

	if (fd >= 0)
		close(fd);
	return synced;
}

bool outfile_changes_nothing(const struct outfile *file)
{
	FILE *new = file->draft.path ? fopen(file->draft.path, "re") : NULL;
	FILE *old = new ? fopen(file->path, "re") : NULL;
	bool same = old != NULL;

	for (int byte = 0; same && byte != EOF;)
		same = (byte = getc_unlocked(new)) == getc_unlocked(old);
	if (new)
		fclose(new);
	if (old)
		fclose(old);
	return same;
}

void outfile_close(struct outfile *file)
{
	if (!file)
		return;
	if (file->fd >= 0)
		close_descriptor(file);
	if (file->stream_fd >= 0)
		close(file->stream_fd);
	draft_discard(&file->draft);
	text_free(&file->text);
	free(file->path);
	free(file);
}
