/* What the files of this folder share. */
#pragma once

#include "base/array.h"
#include "base/text.h"
#include "image/image_internal.h"
#include "symbol/function.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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

/* In deep_stack.c. */
/*
 * Calls `task` with `size` bytes of stack to spare: on this thread if it has them, or else on one
 * that is started for it. False if it could not be called.
 */
bool call_with_stack(size_t size, void (*task)(void *context), void *context);

/* What lies behind a pointer to a function. */
struct named_function {
	struct function function;
	struct source_frame frame; /* filled in when it is first needed */
	atomic_bool undecided;	   /* which of its aliases names it */
};

/* spans.c */

struct span {
	uint64_t start, end;
	uint32_t value;	    /* of two equal ranges, the one with the greater value is inside */
	uint32_t enclosing; /* an index plus 1, or 0 */
};

/* A zeroed one is empty. Add to it with array_push(), then call spans_index(). */
struct spans {
	struct span *items;
	size_t count, capacity;
};

void spans_index(struct spans *spans);
bool spans_overlap(const struct spans *spans, uint64_t start, uint64_t end);
const struct span *spans_find(const struct spans *spans, uint64_t address);

/* The symbols of an image as its files give them, with aliases and without sizes. */
/* Of several symbols at one offset, the highest rank gives the name. */
enum symbol_rank {
	RANK_UNNAMED, /* only its extent is known */
	RANK_LABEL,
	RANK_LOCAL,
	RANK_WEAK,
	RANK_GLOBAL,
};

struct listed_symbol {
	uint64_t start, end; /* offsets; without a size, `end` is the furthest that it can reach */
	size_t name;	     /* a position in `strings` */
	enum symbol_rank rank;
	bool sized;
	unsigned clones;
};

struct symbol_list {
	struct image *image;
	ARRAY(struct listed_symbol) symbols;
	ARRAY(struct listed_symbol)
	aliases;	     /* of folded functions, by start, the best name first */
	struct text strings; /* its `failed` covers the whole list */
};

/* The symbol is called by the first `length` bytes of `name`, and `suffix`. */
void symbol_list_add(struct symbol_list *list, struct listed_symbol symbol, const char *name,
		     size_t length, const char *suffix);
/* Turns a symbol's ELF virtual addresses into offsets. False if it is not in the code. */
bool symbol_list_place(const struct symbol_list *list, struct listed_symbol *symbol);

/* clones.c. It needs the aliases too. */
void symbol_list_find_clones(struct symbol_list *list);
/* aliases.c. Whether two symbols at one address look like names of one function. */
bool names_are_of_one_function(const char *a, const char *b);
/* The alias that the debug information is of, or else the first. The image's lock is not held. */
const char *alias_with_lines(struct image *image, const struct function_alias *aliases,
			     size_t count);
/* elf_symbols.c */
void list_elf_symbols(struct symbol_list *list, const struct elf_file *file);
void list_unwind_entries(struct symbol_list *list, const struct elf_file *file);
/* plt.c. It names the stubs of indirect functions from the symbols listed before. */
void list_plt_entries(struct symbol_list *list, const struct elf_file *file);
