/* Names and source lines for the offsets of an image. Every function may be called from any thread.
 */
#pragma once

#include "image/image.h"
#include "symbol/function.h"

/* The function around an offset, or NULL. It is the same pointer for all its offsets. */
const struct function *image_function(struct image *image, uint64_t offset);
/* The symbols of the functions that were folded into one, its own among them. Else none. */
size_t function_aliases(struct image *image, const struct function *function,
			const struct function_alias **aliases);
/* Demangled. */
const char *function_name(struct image *image, const struct function *function);
/*
 * The source frames at an offset: inlined functions first, the real function last. With no debug
 * information there is one, from the symbols; with no symbol either, none.
 */
size_t image_frames(struct image *image, uint64_t offset, const struct source_frame **frames);
/* The highest DWARF version among the units with line tables, or 0 if there are none. */
unsigned image_dwarf_version(struct image *image);
/* Once all is read: warns of debug information that was needed, and there but unreadable. */
void images_warn_of_debug_faults(struct images *images, struct notes *notes);

/*
 * The place to symbolize for a caller: one inside the call before its return address, since the
 * next instruction may belong to another line or function. `callee` is the frame that it called.
 */
place_t place_of_call(struct images *images, place_t return_place, place_t callee);
/* Also if neither has one, in the same image. */
bool places_share_function(struct images *images, place_t a, place_t b);
/* Whether it is in the function where a program starts, which has no caller. */
bool place_starts_program(struct images *images, place_t place);
bool place_in_kernel(struct images *images, place_t place);

static inline const struct function *function_at_place(struct images *images, place_t place)
{
	struct image *image = images_at(images, place_image(place));

	return image ? image_function(image, place_offset(place)) : NULL;
}

/* What to call code that has no function: "[libc.so.6]", or "[unknown]" if `image` is NULL. */
const char *image_placeholder(struct image *image, char buffer[static 256]);

/* stored.c */

struct function;

/* `start` is an offset. False when memory runs out. */
bool stored_symbol_add(struct image *image, uint64_t start, uint64_t size, const char *name);
bool stored_symbols_exist(struct image *image);
/* The same pointer for all its offsets, or NULL. */
const struct function *stored_function(struct image *image, uint64_t offset);
