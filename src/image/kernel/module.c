#include "image/kernel/module.h"

#include "base/reader.h"

enum {
	MODULE_SIZE_LIMIT = 1 << 27, /* the reach of a branch */
	BRANCH_OFFSET_MASK = 0x03ffffff,
};

#define BLR_X16 UINT32_C(0xd63f0200)
#define BR_X16 UINT32_C(0xd61f0200)

struct relocation {
	uint64_t offset; /* in its section */
	unsigned type;
	GElf_Sym symbol;
	uint64_t addend;
};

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

		started |= strcmp(section.name, ".text") == 0;
		stopped |= started && placed &&
			   (is_sized_by_loader(&section) ||
			    !range_fits(offset, section.header.sh_size, MODULE_SIZE_LIMIT));
		placed = placed && started && !stopped;
		if (placed)
			layout->size = offset + section.header.sh_size;
		if (!array_push(&layout->offsets, placed ? offset : UINT64_MAX))
			return false;
	}
	return true;
}

static uint64_t section_offset(const struct module_layout *layout, size_t index)
{
	return index < layout->offsets.count ? layout->offsets.items[index] : UINT64_MAX;
}

bool module_symbol_offset(const struct module_layout *layout, const GElf_Sym *symbol,
			  uint64_t *offset)
{
	uint64_t start = section_offset(layout, symbol->st_shndx);

	*offset = start + symbol->st_value;
	return start != UINT64_MAX;
}

static bool read_relocation(const struct elf_file *file, const struct section *table, int index,
			    struct relocation *relocation)
{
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
	return true;
}

/*
 * Left alone, a branch would read as a jump to itself. One that leaves the module becomes indirect,
 * so that a decoder waits for the trace to give it an address.
 */
static void link_branch(uint8_t *code, const struct module_layout *layout, uint64_t at,
			const struct relocation *relocation)
{
	uint32_t instruction;
	uint64_t target;

	memcpy(&instruction, code + at, sizeof(instruction));
	if (module_symbol_offset(layout, &relocation->symbol, &target))
		instruction =
			(instruction & ~(uint32_t)BRANCH_OFFSET_MASK) |
			((uint32_t)((target + relocation->addend - at) >> 2) & BRANCH_OFFSET_MASK);
	else
		instruction = relocation->type == R_AARCH64_CALL26 ? BLR_X16 : BR_X16;
	memcpy(code + at, &instruction, sizeof(instruction));
}

static void link_branches(const struct elf_file *file, const struct module_layout *layout,
			  uint8_t *code)
{
	struct section table = { 0 };
	struct relocation relocation;

	while (elf_file_next_section(file, &table)) {
		uint64_t start = section_offset(layout, table.header.sh_info);

		for (int i = 0;
		     start != UINT64_MAX && read_relocation(file, &table, i, &relocation); i++)
			if ((relocation.type == R_AARCH64_CALL26 ||
			     relocation.type == R_AARCH64_JUMP26) &&
			    range_fits(relocation.offset, 4, layout->size - start))
				link_branch(code, layout, start + relocation.offset, &relocation);
	}
}

static const char *copy_code(const struct elf_file *file, const struct module_layout *layout,
			     uint8_t *code)
{
	struct section section = { 0 };

	while (elf_file_next_section(file, &section)) {
		uint64_t start = section_offset(layout, elf_ndxscn(section.handle));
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

const char *module_load(struct image *image, const struct elf_file *file)
{
	struct module_layout layout;
	const char *reason = "memory ran out";

	if (file->header.e_type != ET_REL)
		return "it is not a kernel module";
	if (module_lay_out(file, &layout))
		reason = layout.size ? load_code(image, file, &layout) : "it holds no code";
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

	for (int i = 0; data && read_relocation(file, table, i, &relocation); i++) {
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
