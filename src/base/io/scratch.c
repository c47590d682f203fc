#include "base/io/scratch.h"

#include "base/array.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

bool write_all(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t step = write(fd, (const char *)bytes + done, size - done);

		if (step < 0 && errno == EAGAIN)
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else if (step < 0 && errno != EINTR)
			return false;
		done += step > 0 ? (size_t)step : 0;
	}
	return true;
}

char *scratch_name_template(void)
{
	const char *directory = getenv("TMPDIR");
	char *name;

	if (asprintf(&name, "%s/auxprof-XXXXXX", directory && *directory ? directory : "/tmp") < 0)
		return NULL;
	return name;
}

int scratch_file_open(void)
{
	char *name = scratch_name_template();
	int fd;

	if (!name)
		return -1;
	fd = mkostemp(name, O_CLOEXEC);
	if (fd >= 0)
		unlink(name);
	free(name);
	return fd;
}

static bool fail_write(struct error *error)
{
	if (errno == ENOMEM)
		return fail_memory(error);
	return fail(error, ERROR_OUTPUT,
		    "cannot write a scratch file: %m; set TMPDIR to a directory with room");
}

bool scratch_append(struct scratch *scratch, const void *bytes, size_t size, struct error *error)
{
	if (!scratch->open && scratch->size + size <= scratch->memory_limit) {
		text_add_bytes(&scratch->in_memory, bytes, size);
		scratch->size += size;
		return !scratch->in_memory.failed || fail_memory(error);
	}
	if (!scratch->open)
		scratch->open = (scratch->fd = scratch_file_open()) >= 0;
	if (!scratch->open || !write_all(scratch->fd, bytes, size))
		return fail_write(error);
	scratch->size += size;
	return true;
}

bool scratch_overwrite(struct scratch *scratch, uint64_t offset, const void *bytes, size_t size,
		       struct error *error)
{
	return TEMP_FAILURE_RETRY(pwrite(scratch->fd, bytes, size, (off_t)offset)) ==
		       (ssize_t)size ||
	       fail_write(error);
}

bool scratch_read(const struct scratch *scratch, uint64_t offset, void *bytes, size_t size,
		  struct error *error)
{
	size_t held = scratch->in_memory.count;
	size_t first = offset < held ? MIN(size, held - (size_t)offset) : 0;

	if (first)
		memcpy(bytes, scratch->in_memory.items + offset, first);
	return size == first ||
	       TEMP_FAILURE_RETRY(pread(scratch->fd, (char *)bytes + first, size - first,
					(off_t)(offset + first - held))) ==
		       (ssize_t)(size - first) ||
	       fail(error, ERROR_OUTPUT, "cannot read a scratch file back: %m");
}

void scratch_close(struct scratch *scratch)
{
	if (scratch->open)
		close(scratch->fd);
	text_free(&scratch->in_memory);
	*scratch = (struct scratch){ .memory_limit = scratch->memory_limit };
}
