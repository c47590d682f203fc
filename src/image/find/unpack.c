#include "image/find/unpack.h"

#include <archive.h>
#include <errno.h>
#include <unistd.h>

enum {
	READ_SIZE = 64 << 10
};

struct unpacked_file {
	const char *label;
	char *path;
	int fd;
};

struct unpacked {
	struct names labels;
	ARRAY(struct unpacked_file) files;
};

const char *unpack_open(struct archive **archive, int *fd, const char *path, bool zip)
{
	struct stat status;

	*archive = NULL;
	*fd = regular_file_open(path, &status);
	if (*fd < 0)
		return "it cannot be opened";
	*archive = archive_read_new();
	if (!*archive)
		return "memory ran out";
	if (zip) {
		archive_read_support_format_zip_seekable(*archive);
	} else {
		archive_read_support_format_tar(*archive);
		archive_read_support_filter_bzip2(*archive);
		archive_read_support_filter_gzip(*archive);
		archive_read_support_filter_xz(*archive);
		archive_read_support_filter_zstd(*archive);
	}
	if (archive_read_open_fd(*archive, *fd, READ_SIZE) == ARCHIVE_OK)
		return NULL;
	return zip ? "it is not a ZIP archive" : "it is neither a directory nor a tar archive";
}

void unpack_close(struct archive *archive, int fd)
{
	archive_read_free(archive);
	if (fd >= 0)
		close(fd);
}

const char *unpacked_find(struct images *images, const char *label)
{
	if (images->unpacked)
		array_each(file, &images->unpacked->files)
			if (strcmp(file->label, label) == 0)
				return file->path;
	return NULL;
}

const char *unpacked_add(struct images *images, const char *label, int fd)
{
	struct unpacked_file file = { .path = images_format(images, "/proc/self/fd/%d", fd),
				      .fd = fd };

	if (!images->unpacked)
		images->unpacked = calloc(1, sizeof(*images->unpacked));
	if (images->unpacked && file.path &&
	    (file.label = names_intern(&images->unpacked->labels, label)) &&
	    array_push(&images->unpacked->files, file))
		return file.path;
	free(file.path);
	close(fd);
	images_out_of_memory(images);
	return NULL;
}

const char *unpacked_label(struct images *images, const char *path)
{
	const char *label = path;

	pthread_mutex_lock(&images->unpack_lock);
	if (images->unpacked && path)
		array_each(file, &images->unpacked->files)
			if (strcmp(file->path, path) == 0)
				label = file->label;
	pthread_mutex_unlock(&images->unpack_lock);
	return label;
}

void unpacked_free(struct images *images)
{
	if (!images->unpacked)
		return;
	array_each(file, &images->unpacked->files) {
		free(file->path);
		close(file->fd);
	}
	array_free(&images->unpacked->files);
	names_free(&images->unpacked->labels);
	free(images->unpacked);
}
