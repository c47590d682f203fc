/* Kernel modules, which are object files that the kernel links as it loads them. */
#pragma once

#include "image/image_internal.h"

/* Where the sections of a module lie, counted from the start of its .text. */
struct module_layout {
	ARRAY(uint64_t) offsets; /* by section index; UINT64_MAX where that is not known */
	uint64_t size;
	uint64_t lead; /* from the module's start to .text, without any stubs */
	bool stubs_lead,
		stubs_follow; /* the loader makes them, and the file does not say how many */
};

struct relocation {
	uint64_t offset; /* in its section */
	unsigned type;
	GElf_Sym symbol;
	const char *name; /* of the symbol, if that is undefined */
	uint64_t addend;
};

enum {
	/* Added to the addresses in a module's DWARF, where 0 marks code that was left out. */
	MODULE_DWARF_BIAS = 1 << 16
};

/* One of the reasons that module_load() gives. */
extern const char module_needs_kallsyms[];

/* False when memory runs out. The caller frees `offsets`. */
bool module_lay_out(const struct elf_file *file, struct module_layout *layout);
/* UINT64_MAX for a section whose place is not known. */
uint64_t module_section_offset(const struct module_layout *layout, size_t index);
/* False for a symbol that is undefined, or in a section whose place is not known. */
bool module_symbol_offset(const struct module_layout *layout, const GElf_Sym *symbol,
			  uint64_t *offset);
/* False past the last one, and for a section that has none. */
bool module_relocation(const struct elf_file *file, const struct section *table, int index,
		       struct relocation *relocation);
/* Whether it is of a B or BL, for which the loader may make a stub. */
bool is_long_branch(const struct relocation *relocation);
/* Reads the code and links its branches. Returns why the file is of no use, or NULL. */
const char *module_load(struct image *image, const struct elf_file *file);
/* Links the debug sections in libelf's memory. False when memory runs out. */
bool module_link_dwarf(const struct elf_file *file);
