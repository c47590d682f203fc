/* The places where a file may be, in the order in which they are tried. */
#pragma once

#include "image/image_internal.h"

struct lookup {
	struct image *image; /* its lock is held */
	/* Returns true to end the search, as every function here then does. */
	bool (*accept)(struct lookup *lookup, const char *path);
	void *context;
};

bool lookup_path(struct lookup *lookup, const char *format, ...) PRINTF_LIKE(2);
/* An entry of perf's build-ID cache, such as "elf" or "kallsyms". */
bool lookup_cache(struct lookup *lookup, const struct build_id *id, const char *entry);
/* The image's binary, anywhere on this host. */
bool lookup_binary(struct lookup *lookup, const struct build_id *id);
/* A separate debug file, anywhere on this host. */
bool lookup_debug_by_id(struct lookup *lookup, const struct build_id *id);
bool lookup_debug_by_link(struct lookup *lookup, const char *link);

/* search_tree.c: under the --search directories. */
bool lookup_tree_by_id(struct lookup *lookup, const struct build_id *id);
/* Of the files called `name`, those whose path ends most like `recorded` come first. */
bool lookup_tree_by_name(struct lookup *lookup, const char *name, const char *recorded);
/* Its path, or NULL. */
const char *tree_file_with_inode(struct images *images, const struct file_identity *identity);
/* The same as lookup_tree_by_name() under --symfs, unless that is the whole file system. */
bool lookup_symfs_by_name(struct lookup *lookup, const char *name, const char *recorded);
void tree_free(struct tree *tree);

/* apk.c: the entry that a recorded path names after "!/", if it names one. */
bool lookup_in_apk(struct lookup *lookup, const char *recorded, bool has_id);
void apks_free(struct apks *apks);

/* tarball.c: a --buildid-dir that is an archive. A suffix is such as "/elf", ".debug" or "". */
bool tarball_read(struct images *images, const char *path, struct error *error);
bool lookup_tarball(struct lookup *lookup, const char *id, const char *suffix);
void tarball_free(struct tarball *tarball);

/* debuginfod.c: does nothing unless DEBUGINFOD_URLS is set. */
bool lookup_debuginfod(struct lookup *lookup, const struct build_id *id, bool debug_file);

/* The lengths that an ID may really have had, if it was padded. Returns how many there are. */
size_t build_id_spellings(const struct build_id *id, struct build_id spellings[static 4]);
