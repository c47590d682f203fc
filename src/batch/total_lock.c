/*
 * The lock is flock() on the total itself, so nothing is left behind by a run that is killed. The
 * run before may have replaced the file meanwhile, and then the new one is locked instead. A total
 * that does not exist yet has its folder locked.
 */
#include "batch/overwrite.h"

#include "base/io/outfile.h"
#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	RETRY_MILLISECONDS = 20
};

static bool is_named(const char *output, const struct paths *inputs)
{
	bool exists = access(output, F_OK) == 0;

	array_each(input, &inputs->list)
		if ((exists || strcmp(path_file_name(*input), path_file_name(output)) == 0 ||
		     access(*input, F_OK) != 0) &&
		    paths_are_one_file(*input, output))
			return true;
	return false;
}

/* -1 if there is nothing to lock. What cannot be opened is reported when it is read or written. */
static int open_lock(const char *output, const struct paths *inputs)
{
	struct stat status;
	int fd;

	if (stat(output, &status) != 0)
		return is_named(output, inputs) ? folder_open(output) : -1;
	if (!S_ISREG(status.st_mode))
		return -1;
	/* NFS locks only a file that is open for writing. */
	fd = open(output, O_RDWR | O_CLOEXEC);
	return fd >= 0 ? fd : open(output, O_RDONLY | O_CLOEXEC);
}

static bool is_current(int fd, const char *output)
{
	struct stat locked, now;

	if (fstat(fd, &locked) != 0)
		return false;
	if (stat(output, &now) != 0)
		return S_ISDIR(locked.st_mode);
	return now.st_dev == locked.st_dev && now.st_ino == locked.st_ino;
}

bool total_lock_take(struct total_lock *lock, const char *output, const struct paths *inputs,
		     struct wait_check wait, struct error *error)
{
	while (!lock->is_held && (lock->fd = open_lock(output, inputs)) >= 0) {
		int cause = flock(lock->fd, LOCK_EX | LOCK_NB) == 0 ? 0 : errno;

		if ((lock->is_held = !cause && is_current(lock->fd, output)))
			break;
		close(lock->fd);
		if (cause && cause != EWOULDBLOCK && cause != EINTR) {
			errno = cause;
			return !is_named(output, inputs) ||
			       fail(error, ERROR_OUTPUT,
				    "cannot lock %s: %m; a run that added to it at the same time "
				    "would be lost, so write the sum under another name",
				    output);
		}
		if (!wait.ask(wait.context))
			return fail(error, ERROR_CANCELLED, "interrupted");
		poll(NULL, 0, cause ? RETRY_MILLISECONDS : 0);
	}
	return true;
}

void total_lock_release(struct total_lock *lock)
{
	if (lock->is_held)
		close(lock->fd);
	lock->is_held = false;
}
