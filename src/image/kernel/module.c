#include "image/kernel/module.h"

#include "base/reader.h"
#include "image/kernel/address_list.h"
#include "image/kernel/kernel.h"
#include "isa/a64.h"

enum {
	MODULE_SIZE_LIMIT = 1 << 27, /* the reach of a branch */
	STUB_SIZE = 12,
};

#define BLR_X16 UINT32_C(0xd63f0200)
#define BR_X16 UINT32_C(0xd61f0200)

const char module_needs_kallsyms[] =
	"its .text does not come first, and only kallsyms can tell where it was";

/* The loader decides how large these are, so what follows them cannot be located. */
static bool is_sized_by_loader(const struct section *section)
{
	return strcmp(section->name, ".plt") == 0 ||
	       strcmp(section->name, ".text.ftrace_trampoline") == 0;
}

/* The kernel packs the code sections in the file's order, and the .init ones elsewhere. */
bool module_lay_out(const struct elf_file *file, struct module_layout *layout)
{
	struct section section = { 0 };
	bool started = false, stopped = false;

	*layout = (struct module_layout){ 0 };
	if (!array_push(&layout->offsets, UINT64_MAX))
		return false;
	while (elf_file_next_section(file, &section)) {
		uint64_t alignment = MIN(MAX(section.header.sh_addralign, 1), MODULE_SIZE_LIMIT);
		uint64_t offset = (layout->size + alignment - 1) / alignment * alignment;
		bool placed = section_is_code(&section) && strncmp(section.name, ".init", 5) != 0;

		if (!started && strcmp(section.name, ".text") == 0) {
			started = true;
			layout->lead = offset;
			offset = 0;
		}
		if (is_sized_by_loader(&section))
			*(started ? &layout->stubs_follow : &layout->stubs_lead) = true;
		stopped |=
			layout->stubs_follow ||
			(placed && !range_fits(offset, section.header.sh_size, MODULE_SIZE_LIMIT));
		placed = placed && !stopped;
		if (placed)
			layout->size = offset + section.header.sh_size;
		if (!array_push(&layout->offsets, placed && started ? offset : UINT64_MAX))
			return false;
	}
	layout->size = started ? layout->size : 0;
	return true;
}

uint64_t module_section_offset(const struct module_layout *layout, size_t index)
{
	return index < layout->offsets.count ? layout->offsets.items[index] : UINT64_MAX;
}

bool module_symbol_offset(const struct module_layout *layout, const GElf_Sym *symbol,
			  uint64_t *offset)
{
	uint64_t start = module_section_offset(layout, symbol->st_shndx);

	*offset = start + symbol->st_value;
	return start != UINT64_MAX;
}

bool module_relocation(const struct elf_file *file, const struct section *table, int index,
		       struct relocation *relocation)
{
	GElf_Shdr symbols;
	GElf_Rela entry;

	if (table->header.sh_type != SHT_RELA ||
	    !gelf_getrela(section_data(table->handle), index, &entry))
		return false;
	*relocation = (struct relocation){ .offset = entry.r_offset,
					   .type = (unsigned)GELF_R_TYPE(entry.r_info),
					   .addend = (uint64_t)entry.r_addend };
	/* A symbol that cannot be read stays undefined. */
	gelf_getsym(section_data(elf_getscn(file->elf, table->header.sh_link)),
		    (int)GELF_R_SYM(entry.r_info), &relocation->symbol);
	if (relocation->symbol.st_shndx == SHN_UNDEF &&
	    gelf_getshdr(elf_getscn(file->elf, table->header.sh_link), &symbols))
		relocation->name =
			elf_strptr(file->elf, symbols.sh_link, relocation->symbol.st_name);
	relocation->name = relocation->name ? relocation->name : "";
	return true;
}

bool is_long_branch(const struct relocation *relocation)
{
	return relocation->type == R_AARCH64_CALL26 || relocation->type == R_AARCH64_JUMP26;
}

/*
 * Left alone, a branch would read as a jump to itself. One that leaves the module becomes indirect:
 * where it goes differs from boot to boot, and is for its patch site to say.
 */
static void link_branch(uint8_t *code, const struct module_layout *layout, uint64_t at,
			const struct relocation *relocation)
{
	uint32_t instruction;
	uint64_t target;

	memcpy(&instruction, code + at, sizeof(instruction));
	if (module_symbol_offset(layout, &relocation->symbol, &target))
		instruction =
			a64_retarget(instruction, (int64_t)(target + relocation->addend - at));
	else if (is_long_branch(relocation))
		instruction = relocation->type == R_AARCH64_CALL26 ? BLR_X16 : BR_X16;
	memcpy(code + at, &instruction, sizeof(instruction));
}

static void link_branches(const struct elf_file *file, const struct module_layout *layout,
			  uint8_t *code)
{
	struct section table = { 0 };
	struct relocation relocation;

	while (elf_file_next_section(file, &table)) {
		uint64_t start = module_section_offset(layout, table.header.sh_info);

		for (int i = 0;
		     start != UINT64_MAX && module_relocation(file, &table, i, &relocation); i++)
			if ((is_long_branch(&relocation) || relocation.type == R_AARCH64_CONDBR19 ||
			     relocation.type == R_AARCH64_TSTBR14) &&
			    range_fits(relocation.offset, 4, layout->size - start))
				link_branch(code, layout, start + relocation.offset, &relocation);
	}
}

static const char *copy_code(const struct elf_file *file, const struct module_layout *layout,
			     uint8_t *code)
{
	struct section section = { 0 };

	while (elf_file_next_section(file, &section)) {
		uint64_t start = module_section_offset(layout, elf_ndxscn(section.handle));
		const Elf_Data *data;

		if (start == UINT64_MAX || !section.header.sh_size)
			continue;
		data = section_data(section.handle);
		if (!data || data->d_size != section.header.sh_size)
			return "it holds no code";
		memcpy(code + start, data->d_buf, data->d_size);
	}
	return NULL;
}

static const char *load_code(struct image *image, const struct elf_file *file,
			     const struct module_layout *layout)
{
	struct code_range range = { .end = layout->size, .bytes = calloc(1, layout->size) };
	struct image_segment segment = { .size = layout->size };
	const char *reason = range.bytes ? copy_code(file, layout, range.bytes) : "memory ran out";

	if (!reason && (!array_push(&image->loads, segment) ||
			!array_push(&image->segments, segment) || !array_reserve(&image->code, 1)))
		reason = "memory ran out";
	/* Other machines' branches are not linked, so only their names are of use. */
	if (reason || file->header.e_machine != EM_AARCH64) {
		free(range.bytes);
		return reason;
	}
	link_branches(file, layout, range.bytes);
	image->code.items[image->code.count++] = range;
	return NULL;
}

/* The function with the longest name is the least likely to have a twin. 0 if it is not listed. */
static uint64_t text_by_kallsyms(struct image *image, const struct elf_file *file,
				 const struct module_layout *layout)
{
	uint64_t address = 0, offset = 0, other;
	const char *name = "";
	struct kallsyms_entry entry;
	struct listing listing;

	for (struct symbol_reader symbols = symbols_of(file); symbols_next(&symbols);) {
		if (GELF_ST_TYPE(symbols.symbol.st_info) == STT_FUNC &&
		    strlen(symbols.name) > strlen(name) &&
		    module_symbol_offset(layout, &symbols.symbol, &other)) {
			name = symbols.name;
			offset = other;
		}
	}
	if (!image->symbol_file)
		return 0;
	listing_open(&listing, image->set, image->symbol_file);
	while (!address && listing_next_kallsyms(&listing, &entry))
		if (entry.module && strcmp(entry.name, name) == 0 &&
		    kernel_module_is(image, entry.module))
			address = entry.address - offset;
	listing_close(&listing);
	return address;
}

/* The loader's own count depends on the kernel's version and on the CPU, by a few. */
static uint64_t estimate_stubs(struct image *image, const struct elf_file *file)
{
	struct table targets = SET_OF(uint64_t);
	struct section table = { 0 };
	struct relocation relocation;
	size_t count;

	while (elf_file_next_section(file, &table))
		for (int i = 0; strncmp(table.name, ".rela.text", 10) == 0 &&
				module_relocation(file, &table, i, &relocation);
		     i++)
			if (is_long_branch(&relocation) &&
			    relocation.symbol.st_shndx != table.header.sh_info &&
			    !table_intern(&targets,
					  &(uint64_t){ (uint64_t)table.header.sh_info << 32 |
						       relocation.symbol.st_name }))
				images_out_of_memory(image->set);
	count = targets.count;
	table_free(&targets);
	return count;
}

static const char *locate_text(struct image *image, const struct elf_file *file,
			       const struct module_layout *layout)
{
	image->text = (struct text_position){ .estimate = layout->lead };
	if (!layout->stubs_lead)
		return NULL;
	image->text.by_kallsyms = text_by_kallsyms(image, file, layout);
	image->text.estimate = image->text.by_kallsyms
				       ? layout->lead + STUB_SIZE * estimate_stubs(image, file)
				       : 0;
	return image->text.by_kallsyms || image->text_is_located ? NULL : module_needs_kallsyms;
}

const char *module_load(struct image *image, const struct elf_file *file)
{
	struct module_layout layout;
	const char *reason = "memory ran out";

	if (file->header.e_type != ET_REL)
		return "it is not a kernel module";
	if (module_lay_out(file, &layout))
		reason = layout.size ? locate_text(image, file, &layout) : "it holds no code";
	if (!reason)
		reason = load_code(image, file, &layout);
	array_free(&layout.offsets);
	return reason;
}

static size_t absolute_size(unsigned machine, unsigned type)
{
	if (machine == EM_AARCH64)
		return type == R_AARCH64_ABS64 ? 8 : type == R_AARCH64_ABS32 ? 4 : 0;
	if (machine == EM_X86_64)
		return type == R_X86_64_64 ? 8 : type == R_X86_64_32 ? 4 : 0;
	return 0;
}

static bool section_at(const struct elf_file *file, size_t index, GElf_Shdr *header)
{
	return gelf_getshdr(elf_getscn(file->elf, index), header) != NULL;
}

static void link_debug_section(const struct elf_file *file, const struct module_layout *layout,
			       const struct section *table, Elf_Data *data)
{
	struct relocation relocation;

	for (int i = 0; data && module_relocation(file, table, i, &relocation); i++) {
		size_t size = absolute_size(file->header.e_machine, relocation.type);
		GElf_Shdr home;
		uint64_t value = 0;

		if (module_symbol_offset(layout, &relocation.symbol, &value))
			value += relocation.addend + MODULE_DWARF_BIAS;
		else if (section_at(file, relocation.symbol.st_shndx, &home) &&
			 !(home.sh_flags & SHF_ALLOC))
			value = relocation.symbol.st_value + relocation.addend;
		else
			value = MODULE_DWARF_BIAS + (uint64_t)MODULE_SIZE_LIMIT + relocation.addend;
		if (range_fits(relocation.offset, size, data->d_size))
			memcpy((char *)data->d_buf + relocation.offset, &value, size);
	}
}

bool module_link_dwarf(const struct elf_file *file)
{
	struct section table = { 0 };
	struct module_layout layout;
	bool sound = module_lay_out(file, &layout);
	GElf_Shdr header;

	while (sound && elf_file_next_section(file, &table)) {
		Elf_Scn *target = elf_getscn(file->elf, table.header.sh_info);

		if (strncmp(table.name, ".rela.debug_", 12) != 0 || !gelf_getshdr(target, &header))
			continue;
		if (!(header.sh_flags & SHF_COMPRESSED) || elf_compress(target, 0, 0) >= 0)
			link_debug_section(file, &layout, &table, section_data(target));
	}
	array_free(&layout.offsets);
	return sound;
}
