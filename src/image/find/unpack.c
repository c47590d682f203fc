#include "image/find/unpack.h"

#include "base/io/scratch_folder.h"

#include <archive.h>
#include <errno.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <unistd.h>

enum {
	READ_SIZE = 64 << 10
};

/* An index is about the same file in the first three. */
struct unpacked {
	struct names labels, paths;
	ARRAY(int) descriptors;	      /* of the first few files */
	struct scratch_folder folder; /* has the others */
};

const char *unpack_open(struct archive **archive, int *fd, const char *path)
{
	struct stat status;

	*archive = NULL;
	*fd = regular_file_open(path, &status);
	if (*fd < 0)
		return "it cannot be opened";
	*archive = archive_read_new();
	if (!*archive)
		return "memory ran out";
	archive_read_support_format_zip_seekable(*archive);
	return archive_read_open_fd(*archive, *fd, READ_SIZE) == ARCHIVE_OK
		       ? NULL
		       : "it is not a ZIP archive";
}

void unpack_close(struct archive *archive, int fd)
{
	archive_read_free(archive);
	if (fd >= 0)
		close(fd);
}

const char *unpacked_find(struct images *images, const char *label)
{
	const struct unpacked *unpacked = images->unpacked;
	uint32_t index;

	return unpacked && names_find(&unpacked->labels, label, &index)
		       ? names_at(&unpacked->paths, index)
		       : NULL;
}

bool unpacked_copy(int to, int from, off_t offset, off_t size)
{
	for (ssize_t sent = 1; size && sent > 0; size -= MAX(sent, 0))
		sent = sendfile(to, from, &offset, (size_t)size);
	return !size;
}

/* A file with no name leaves nothing behind, however the process ends, but needs a descriptor. */
static bool can_hold_descriptor(const struct unpacked *unpacked)
{
	struct rlimit limit;

	return unpacked->descriptors.count == names_count(&unpacked->paths) &&
	       getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
	       unpacked->descriptors.count < limit.rlim_cur / 4;
}

/* Takes the descriptor. NULL with errno set. */
static const char *give_name(struct unpacked *unpacked, int fd)
{
	const char *path = NULL;
	char name[32];
	bool copied;
	int named;

	snprintf(name, sizeof(name), "%zu", names_count(&unpacked->paths));
	named = scratch_folder_create(&unpacked->folder, name, &path);
	copied = named >= 0 && unpacked_copy(named, fd, 0, lseek(fd, 0, SEEK_END));
	if (named >= 0)
		close(named);
	close(fd);
	return copied ? path : NULL;
}

const char *unpacked_add(struct images *images, const char *label, int fd)
{
	struct unpacked *unpacked = images->unpacked;
	char own[32];
	const char *path = own;

	snprintf(own, sizeof(own), "/proc/self/fd/%d", fd);
	if (!unpacked)
		unpacked = images->unpacked = calloc(1, sizeof(*unpacked));
	if (unpacked && !can_hold_descriptor(unpacked)) {
		if (!(path = give_name(unpacked, fd))) {
			images_cannot_unpack(images, label);
			return NULL;
		}
	} else if (!unpacked || !array_push(&unpacked->descriptors, fd)) {
		close(fd);
		path = NULL;
	}
	if (path && names_count(&unpacked->paths) == names_count(&unpacked->labels) &&
	    (path = names_intern(&unpacked->paths, path)) && names_intern(&unpacked->labels, label))
		return path;
	images_out_of_memory(images);
	return NULL;
}

const char *unpacked_label(struct images *images, const char *path)
{
	uint32_t index;

	pthread_mutex_lock(&images->unpack_lock);
	if (images->unpacked && path && names_find(&images->unpacked->paths, path, &index))
		path = names_at(&images->unpacked->labels, index);
	pthread_mutex_unlock(&images->unpack_lock);
	return path;
}

void unpacked_free(struct images *images)
{
	struct unpacked *unpacked = images->unpacked;

	if (!unpacked)
		return;
	array_each(fd, &unpacked->descriptors)
		close(*fd);
	array_free(&unpacked->descriptors);
	scratch_folder_remove(&unpacked->folder);
	names_free(&unpacked->labels);
	names_free(&unpacked->paths);
	free(unpacked);
}
