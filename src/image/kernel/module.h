/* Kernel modules, which are object files that the kernel links as it loads them. */
#pragma once

#include "image/image_internal.h"

/* Where the sections of a module lie, counted from the start of its .text. */
struct module_layout {
	ARRAY(uint64_t) offsets; /* by section index; UINT64_MAX where that is not known */
	uint64_t size;
};

enum {
	/* Added to the addresses in a module's DWARF, where 0 marks code that was left out. */
	MODULE_DWARF_BIAS = 1 << 16
};

/* False when memory runs out. The caller frees `offsets`. */
bool module_lay_out(const struct elf_file *file, struct module_layout *layout);
/* False for a symbol that is undefined, or in a section whose place is not known. */
bool module_symbol_offset(const struct module_layout *layout, const GElf_Sym *symbol,
			  uint64_t *offset);
/* Reads the code and links its branches. Returns why the file is of no use, or NULL. */
const char *module_load(struct image *image, const struct elf_file *file);
/* Links the debug sections in libelf's memory. False when memory runs out. */
bool module_link_dwarf(const struct elf_file *file);
