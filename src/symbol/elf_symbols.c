/* Functions from an ELF file's symbol tables and unwind information. */
#include "image/kernel/module.h"
#include "symbol/symbol_internal.h"

#include <inttypes.h>

static enum symbol_rank rank_of(const GElf_Sym *symbol)
{
	if (GELF_ST_TYPE(symbol->st_info) == STT_NOTYPE)
		return RANK_LABEL;
	if (GELF_ST_BIND(symbol->st_info) == STB_LOCAL)
		return RANK_LOCAL;
	return GELF_ST_BIND(symbol->st_info) == STB_WEAK ? RANK_WEAK : RANK_GLOBAL;
}

static bool names_code(const GElf_Sym *symbol, const char *name)
{
	unsigned type = GELF_ST_TYPE(symbol->st_info);

	if (!name || !*name || symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= SHN_LORESERVE)
		return false;
	/* Mapping symbols such as $x and $d, and local labels, are not functions. */
	if (type == STT_NOTYPE)
		return name[0] != '$' && strncmp(name, ".L", 2) != 0;
	return type == STT_FUNC || type == STT_GNU_IFUNC;
}

static void list_table(struct symbol_list *list, const struct elf_file *file,
		       const struct section *table, const struct module_layout *layout)
{
	Elf_Data *data = section_data(table->handle);
	GElf_Sym symbol;
	GElf_Shdr home;

	for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(file->elf, table->header.sh_link, symbol.st_name);
		struct listed_symbol listed = { .rank = rank_of(&symbol),
						.sized = symbol.st_size > 0 };
		uint64_t room;

		if (!names_code(&symbol, name) ||
		    !gelf_getshdr(elf_getscn(file->elf, symbol.st_shndx), &home) ||
		    !(home.sh_flags & SHF_EXECINSTR))
			continue;
		/* Bit 0 marks T32 code. */
		if (file->header.e_machine == EM_ARM)
			symbol.st_value &= ~UINT64_C(1);
		listed.start = symbol.st_value;
		if (layout && !module_symbol_offset(layout, &symbol, &listed.start))
			continue;
		room = (layout ? 0 : home.sh_addr) + home.sh_size - symbol.st_value;
		listed.end = listed.start + (listed.sized ? symbol.st_size : room);
		/* A version follows an @. */
		if (symbol_list_place(list, &listed))
			symbol_list_add(list, listed, name, 1 + strcspn(name + 1, "@"), "");
	}
}

void list_elf_symbols(struct symbol_list *list, const struct elf_file *file)
{
	bool is_module = list->image->kind == KIND_MODULE;
	struct module_layout layout = { 0 };
	struct section table = { 0 };

	if (is_module && !module_lay_out(file, &layout))
		list->strings.failed = true;
	while (elf_file_next_section(file, &table))
		if (table.header.sh_type == SHT_SYMTAB || table.header.sh_type == SHT_DYNSYM)
			list_table(list, file, &table, is_module ? &layout : NULL);
	array_free(&layout.offsets);
}

/* A stripped binary still tells where its functions are, which keeps them apart in a profile. */
static void list_unwind_entry(void *context, const struct unwind_entry *entry)
{
	struct symbol_list *list = context;
	struct listed_symbol listed = { entry->start, entry->start + entry->size,
					.rank = RANK_UNNAMED, .sized = true };
	const char *binary = image_short_name(list->image);
	char suffix[24];

	snprintf(suffix, sizeof(suffix), "+0x%" PRIx64, entry->start);
	if (symbol_list_place(list, &listed))
		symbol_list_add(list, listed, binary, strlen(binary), suffix);
}

void list_unwind_entries(struct symbol_list *list, const struct elf_file *file)
{
	elf_file_each_unwind_entry(file, list_unwind_entry, list);
}
