/*
 * Files inside archives. One that is needed is copied to a scratch file, which the rest of
 * the folder opens like any other. No name in an archive reaches the disk.
 */
#pragma once

#include "image/image_internal.h"

struct archive;

/* Returns why the file is no ZIP archive, or NULL. Close the archive and `*fd` in either case. */
const char *unpack_open(struct archive **archive, int *fd, const char *path);
void unpack_close(struct archive *archive, int fd);
/* The path of the copy of the file that is shown as `label`, or NULL. Needs the `unpack_lock`. */
const char *unpacked_find(struct images *images, const char *label);
/* The same for a new copy, whose descriptor it takes. */
const char *unpacked_add(struct images *images, const char *label, int fd);
/* False with errno set. */
bool unpacked_copy(int to, int from, off_t offset, off_t size);
/* What to show the user for a path, which may be NULL or that of a copy. */
const char *unpacked_label(struct images *images, const char *path);
void unpacked_free(struct images *images);
