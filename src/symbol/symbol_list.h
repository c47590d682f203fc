/* The symbols of an image as its files give them, with aliases and without sizes. */
#pragma once

#include "base/text.h"
#include "symbol/function.h"
#include "symbol/symbol_internal.h"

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
