/* Compressed files and tar archives, as a series of streams. */
#pragma once

#include "perf/input/source.h"

struct archive_file;

/* Takes over the source if it is compressed or a tar archive. Else NULL, as on failure. */
struct archive_file *archive_open(struct source *source, struct error *error);
/*
 * Opens the next regular file in it, which lasts until the next call. A file that is only
 * compressed has one, with its own name; those in a tar archive are called ARCHIVE(PATH), and
 * `path` is set. False after the last, or with `error` set.
 */
bool archive_next(struct archive_file *file, struct source *member, const char **path,
		  struct error *error);
const char *archive_name(const struct archive_file *file);
/* Why its latest member ended early, or NULL. */
const char *archive_damage(const struct archive_file *file);
/* Whether that damage casts doubt on what came before it, as a wrong checksum does. */
bool archive_is_corrupt(const struct archive_file *file);
/* How many of its own bytes have been read. */
uint64_t archive_position(const struct archive_file *file);
/* Accepts NULL. */
void archive_close(struct archive_file *file);
