#include "perf/source.h"

#include "base/array.h"
#include "base/outfile.h"
#include "base/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	READ_AHEAD = 128 << 10
};

static bool copy_stream(struct source *source, int stream, struct error *error)
{
	uint8_t bytes[1 << 16];

	for (;;) {
		ssize_t size = read(stream, bytes, sizeof(bytes));

		if (size == 0)
			return true;
		if (size < 0)
			return fail(error, ERROR_INPUT, "%s: %m", source->name);
		if (!write_all(source->fd, bytes, (size_t)size))
			return fail(error, ERROR_INPUT,
				    "%s: cannot copy the stream to a scratch file in $TMPDIR: %m",
				    source->name);
		source->size += (uint64_t)size;
	}
}

static bool spool(struct source *source, struct error *error)
{
	int stream = source->fd;
	bool copied;

	source->fd = scratch_file_open();
	copied = source->fd >= 0
			 ? copy_stream(source, stream, error)
			 : fail(error, ERROR_INPUT, "%s: cannot make a scratch file in $TMPDIR: %m",
				source->name);
	close(stream);
	return copied;
}

bool source_open(struct source *source, const char *path, struct error *error)
{
	bool standard_input = strcmp(path, "-") == 0;
	struct stat status;

	*source = (struct source){ .fd = -1,
				   .name = strdup(standard_input ? "standard input" : path) };
	if (!source->name)
		return fail_memory(error);
	source->fd = standard_input ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
				    : open(path, O_RDONLY | O_CLOEXEC);
	if (source->fd < 0 || fstat(source->fd, &status) != 0)
		return fail(error, ERROR_INPUT, "%s: %m", source->name);
	if (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode))
		return spool(source, error);
	if (!S_ISREG(status.st_mode))
		return fail(error, ERROR_INPUT, "%s: not a file or a pipe", source->name);
	source->size = (uint64_t)status.st_size;
	return true;
}

void source_close(struct source *source)
{
	if (source->name && source->fd >= 0)
		close(source->fd);
	free(source->name);
	free(source->buffer);
	*source = (struct source){ 0 };
}

static bool check_range(const struct source *source, uint64_t offset, size_t size,
			struct error *error)
{
	return range_fits(offset, size, source->size) ||
	       fail(error, ERROR_INPUT,
		    "%s: cut short: it ends at byte %" PRIu64
		    ", but should have %zu bytes at %" PRIu64,
		    source->name, source->size, size, offset);
}

bool source_read(const struct source *source, uint64_t offset, void *bytes, size_t size,
		 struct error *error)
{
	if (!check_range(source, offset, size, error))
		return false;
	for (size_t done = 0; done < size;) {
		ssize_t step = pread(source->fd, (char *)bytes + done, size - done,
				     (off_t)(offset + done));

		if (step == 0)
			return fail(error, ERROR_INPUT,
				    "%s: shrank while it was being read, at byte %" PRIu64,
				    source->name, offset + done);
		if (step < 0 && errno != EINTR)
			return fail(error, ERROR_INPUT, "%s: at byte %" PRIu64 ": %m", source->name,
				    offset + done);
		done += step > 0 ? (size_t)step : 0;
	}
	return true;
}

const uint8_t *source_view(struct source *source, uint64_t offset, size_t size, struct error *error)
{
	size_t wanted;

	if (source->buffer && offset >= source->buffer_offset &&
	    range_fits(offset - source->buffer_offset, size, source->buffer_size))
		return source->buffer + (offset - source->buffer_offset);
	if (!check_range(source, offset, size, error))
		return NULL;
	wanted = (size_t)MIN(MAX(size, READ_AHEAD), source->size - offset);
	source->buffer_size = 0;
	if (wanted >= source->buffer_capacity) {
		free(source->buffer);
		source->buffer = malloc(wanted + 1);
		source->buffer_capacity = source->buffer ? wanted + 1 : 0;
	}
	if (!source->buffer) {
		(void)fail_memory(error);
		return NULL;
	}
	if (!source_read(source, offset, source->buffer, wanted, error))
		return NULL;
	source->buffer_offset = offset;
	source->buffer_size = wanted;
	return source->buffer;
}
