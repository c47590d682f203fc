/* What the files of this folder share. */
#pragma once

#include "image/image_internal.h"

enum {
	NESTING_LIMIT = 256 /* of debug information entries, and so of inlined calls */
};

struct function;
struct debug_info;
struct source_frame;

/* debug_file.c: the file with the most debug information, maybe the binary. Needs the lock. */
const struct file_stamp *image_debug_file(struct image *image);

/* debug_info.c. NULL if the image has no line tables. Needs the lock. */
struct debug_info *source_load(struct image *image);
void source_unload(struct debug_info *source);

/*
 * lines.c: records why debug information is unreadable. Of several causes, the first of the lowest
 * rank is kept. The lock is held, by this thread or by the one that it works for.
 */
void image_note_debug_fault(struct image *image, uint64_t rank, const char *format, ...)
	PRINTF_LIKE(3);

/* symbols.c and lines.c */
void image_free_names(struct image *image);
void lines_free(struct lines *lines);
/* The frame of a function that has no debug information. These two need the image's lock. */
const struct source_frame *function_frame(struct image *image, const struct function *function);
const char *image_demangle(struct image *image, const char *symbol);
