/*
 * An output that appears whole or not at all: it is written under a hidden name, and takes
 * the place of the old one at the end. "-" is standard output; a pipe or device is written
 * directly.
 */
#pragma once

#include "base/io/scratch.h"
#include "base/text.h"

enum outfile_flags {
	OUTFILE_GZIP =
		1, /* a name that ends in .gz implies it, unless one of the next two is set */
	OUTFILE_PATCHED = 2, /* outfile_patch() will be used; not with OUTFILE_GZIP */
	OUTFILE_VERBATIM = 4,
	OUTFILE_DURABLE =
		8, /* its bytes are on the disk before it takes the place of the old one */
};

struct outfile;

/* `error` must outlive the file: every later failure is reported there. */
struct outfile *outfile_open(const char *path, unsigned flags, struct error *error);
/* Where to add output. Call outfile_drain() now and then to keep it small. */
struct text *outfile_text(struct outfile *file);
/* Writes the text out once there is enough of it. False after any failure. */
bool outfile_drain(struct outfile *file);
/* Adds many bytes, without copying them to the text. */
bool outfile_write(struct outfile *file, const void *bytes, size_t size);
/* Bytes so far, before compression. */
uint64_t outfile_size(const struct outfile *file);
/* Overwrites bytes that were added earlier. */
bool outfile_patch(struct outfile *file, uint64_t offset, const void *bytes, size_t size);
/* Writes out everything, so that only the renaming is left to outfile_commit(). */
bool outfile_complete(struct outfile *file);
/* Whether a complete file has the same bytes as the one that it would replace. */
bool outfile_changes_nothing(const struct outfile *file);
/* Completes the file and puts it in place. */
bool outfile_commit(struct outfile *file);
/* After that, for OUTFILE_DURABLE: puts the renaming on the disk too. */
bool outfile_sync_folder(const struct outfile *file);
/* Frees the file, and discards it unless it was committed. Accepts NULL. */
void outfile_close(struct outfile *file);

/* The descriptor of the folder that the path is in, or -1. */
int folder_open(const char *path);
