#include "perf/input/source.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	READ_AHEAD = 128 << 10,
	PIPE_SIZE = 1 << 20,
	WAIT_CHECK_MILLISECONDS = 100,
	STALL_MILLISECONDS = 1000
};

struct pipe_end {
	int fd;
	const char *name;
	struct wait_check wait_check;
};

static bool is_idle(const struct pipe_end *pipe, int milliseconds)
{
	return poll(&(struct pollfd){ .fd = pipe->fd, .events = POLLIN }, 1, milliseconds) <= 0;
}

static bool pipe_is_stalled(void *context)
{
	return is_idle(context, STALL_MILLISECONDS);
}

static ssize_t read_pipe(void *context, void *bytes, size_t size, struct error *error)
{
	const struct pipe_end *pipe = context;

	while (error->kind == ERROR_NONE) {
		ssize_t step;

		if (is_idle(pipe, WAIT_CHECK_MILLISECONDS)) {
			if (pipe->wait_check.ask && !pipe->wait_check.ask(pipe->wait_check.context))
				error_set(error, ERROR_CANCELLED, "interrupted");
		} else if ((step = read(pipe->fd, bytes, size)) >= 0) {
			return step;
		} else if (errno != EINTR && errno != EAGAIN) {
			error_set(error, ERROR_INPUT, "%s: %m", pipe->name);
		}
	}
	return -1;
}

static bool add_stream(struct source *source, struct inflow inflow, struct error *error)
{
	source->stream = calloc(1, sizeof(*source->stream));
	if (source->stream)
		source->stream->inflow = inflow;
	return source->stream || fail_memory(error);
}

static bool open_pipe(struct source *source, struct wait_check wait_check, struct error *error)
{
	if (!(source->pipe = malloc(sizeof(*source->pipe))))
		return fail_memory(error);
	*source->pipe = (struct pipe_end){ source->fd, source->name, wait_check };
	fcntl(source->fd, F_SETPIPE_SZ, PIPE_SIZE);
	return add_stream(source, (struct inflow){ read_pipe, pipe_is_stalled, source->pipe },
			  error);
}

bool source_open(struct source *source, const char *path, struct wait_check wait_check,
		 struct error *error)
{
	bool standard_input = strcmp(path, "-") == 0;
	struct stat status;

	*source = (struct source){ .fd = -1,
				   .name = strdup(standard_input ? "standard input" : path) };
	if (!source->name)
		return fail_memory(error);
	/* A named pipe's writer is then waited for with its bytes, where the wait can be given up.
	 */
	source->fd = standard_input ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
				    : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (source->fd < 0 || fstat(source->fd, &status) != 0)
		return fail(error, ERROR_INPUT, "%s: %m", source->name);
	if (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode))
		return open_pipe(source, wait_check, error);
	if (!S_ISREG(status.st_mode))
		return fail(error, ERROR_INPUT, "%s: not a file or a pipe", source->name);
	source->size = (uint64_t)status.st_size;
	return true;
}

bool source_open_stream(struct source *source, const char *name, struct inflow inflow,
			struct error *error)
{
	*source = (struct source){ .fd = -1, .name = strdup(name) };
	return source->name ? add_stream(source, inflow, error) : fail_memory(error);
}

bool source_rename(struct source *source, const char *name, struct error *error)
{
	char *copy = strdup(name);

	if (!copy)
		return fail_memory(error);
	free(source->name);
	source->name = copy;
	return true;
}

void source_end_reading(struct source *source)
{
	if (source->name && source->fd >= 0)
		close(source->fd);
	if (source->stream)
		stream_free(source->stream);
	free(source->stream);
	free(source->pipe);
	free(source->buffer);
	*source = (struct source){ .fd = -1, .size = source->size, .name = source->name };
}

void source_close(struct source *source)
{
	source_end_reading(source);
	free(source->name);
	*source = (struct source){ 0 };
}

bool source_await(struct source *source, uint64_t size, struct error *error)
{
	bool filled;

	if (!source->stream || size <= source->size)
		return true;
	filled = stream_fill(source->stream, size, error);
	source->size = source->stream->size;
	return filled;
}

bool source_next(struct source *source, uint64_t offset, struct reader *bytes, struct error *error)
{
	size_t size;

	if (source->stream && stream_wants_sweep(source->stream)) {
		stream_keep(source->stream, offset, source->size - offset);
		stream_sweep(source->stream);
	}
	if (!source_await(source, offset + 1, error))
		return false;
	size = (size_t)MIN(source->size - offset, READ_AHEAD);
	*bytes = reader_of(source_view(source, offset, size, error), size);
	return bytes->at != NULL;
}

bool source_copy(struct source *source, int copy, struct error *error)
{
	bool copied = copy >= 0;
	struct reader bytes = { 0 };

	for (uint64_t at = 0; copied && source_next(source, at, &bytes, error) && bytes.left;
	     at += bytes.left)
		copied = write_all(copy, bytes.at, bytes.left);
	if (!copied)
		error_set(error, ERROR_INPUT,
			  "%s: cannot copy the stream to a scratch file in $TMPDIR: %m",
			  source->name);
	return error->kind == ERROR_NONE;
}

bool source_spool(struct source *source, struct error *error)
{
	int copy = scratch_file_open();

	source_copy(source, copy, error);
	source_end_reading(source);
	source->fd = copy;
	return error->kind == ERROR_NONE;
}

bool source_hash(struct source *source, struct hasher *hasher, struct error *error)
{
	for (uint64_t at = 0; at < source->size; at += READ_AHEAD) {
		size_t size = (size_t)MIN(source->size - at, READ_AHEAD);
		const uint8_t *bytes = source_view(source, at, size, error);

		if (!bytes)
			return false;
		hasher_add(hasher, bytes, size);
	}
	if (source->stream)
		source->stream->hasher = hasher;
	return true;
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
	if (source->stream)
		return stream_read(source->stream, offset, bytes, size, error);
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
