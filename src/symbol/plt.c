/*
 * Names for PLT stubs. Their size and order vary with the linker and its options, so each is
 * decoded to find the GOT slot that it jumps through.
 */
#include "base/reader.h"
#include "symbol/symbol_internal.h"

#define BTI_C UINT32_C(0xd503245f)

struct slot {
	uint64_t address;
	const char *name;  /* NULL for an indirect function */
	uint64_t resolver; /* the address of that function's symbol */
};

struct stub {
	size_t start; /* in its section */
	uint64_t slot;
};

static uint32_t word_at(const Elf_Data *data, size_t at)
{
	uint32_t word = 0;

	if (range_fits(at, sizeof(word), data->d_size))
		memcpy(&word, (const char *)data->d_buf + at, sizeof(word));
	return word;
}

/* [bti c;] adrp x16, page; ldr x17, [x16, offset] */
static bool decode_a64(const Elf_Data *data, size_t at, uint64_t address, struct stub *stub)
{
	uint32_t adrp = word_at(data, at), ldr = word_at(data, at + 4);
	uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3), sign = 1 << 20;

	stub->start = word_at(data, at - 4) == BTI_C ? at - 4 : at;
	stub->slot = (address & ~UINT64_C(0xfff)) + (((pages ^ sign) - sign) << 12) +
		     (uint64_t)(ldr >> 10 & 0xfff) * 8;
	return (adrp & 0x9f00001f) == 0x90000010 && (ldr & 0xffc003ff) == 0xf9400211;
}

static uint32_t a32_immediate(uint32_t instruction)
{
	uint32_t value = instruction & 0xff, rotation = (instruction >> 8 & 15) * 2;

	return value >> rotation | value << ((32 - rotation) & 31);
}

/* add ip, pc, #high; add ip, ip, #middle; ldr pc, [ip, #low]! */
static bool decode_a32(const Elf_Data *data, size_t at, uint64_t address, struct stub *stub)
{
	uint32_t high = word_at(data, at), middle = word_at(data, at + 4);
	uint32_t low = word_at(data, at + 8);

	stub->start = at;
	stub->slot =
		(uint32_t)address + 8 + a32_immediate(high) + a32_immediate(middle) + (low & 0xfff);
	return high >> 12 == 0xe28fc && middle >> 12 == 0xe28cc && low >> 12 == 0xe5bcf;
}

/* [endbr64;] [bnd] jmp *offset(%rip) */
static bool decode_x86(const Elf_Data *data, size_t at, uint64_t address, struct stub *stub)
{
	size_t jump = word_at(data, at) == 0xfa1e0ff3 ? at + 4 : at;

	jump += (word_at(data, jump) & 0xff) == 0xf2;
	stub->start = at;
	stub->slot =
		address + (jump - at) + 6 + (uint64_t)(int64_t)(int32_t)word_at(data, jump + 2);
	return at % 8 == 0 && (word_at(data, jump) & 0xffff) == 0x25ff;
}

static bool decode(unsigned machine, const Elf_Data *data, size_t at, uint64_t address,
		   struct stub *stub)
{
	if (machine == EM_AARCH64)
		return decode_a64(data, at, address, stub);
	if (machine == EM_ARM)
		return decode_a32(data, at, address, stub);
	return machine == EM_X86_64 && decode_x86(data, at, address, stub);
}

static bool read_relocation(const struct section *table, int index, GElf_Rela *entry)
{
	GElf_Rel plain;

	if (table->header.sh_type == SHT_RELA)
		return gelf_getrela(section_data(table->handle), index, entry);
	if (table->header.sh_type != SHT_REL ||
	    !gelf_getrel(section_data(table->handle), index, &plain))
		return false;
	*entry = (GElf_Rela){ plain.r_offset, plain.r_info, 0 };
	return true;
}

/* False when memory runs out. */
static bool read_slots(const struct elf_file *file, const struct section *table,
		       struct table *slots)
{
	Elf_Scn *symbols = elf_getscn(file->elf, table->header.sh_link);
	GElf_Shdr header;
	GElf_Rela entry;

	for (int i = 0; read_relocation(table, i, &entry); i++) {
		uint64_t type = GELF_R_TYPE(entry.r_info);
		int index = (int)GELF_R_SYM(entry.r_info);
		struct slot *slot;
		GElf_Sym symbol;

		if (!index && type != R_AARCH64_IRELATIVE && type != R_X86_64_IRELATIVE)
			continue;
		slot = table_intern(slots, &entry.r_offset);
		if (!slot)
			return false;
		slot->resolver = (uint64_t)entry.r_addend;
		if (index && gelf_getshdr(symbols, &header) &&
		    gelf_getsym(section_data(symbols), index, &symbol))
			slot->name = elf_strptr(file->elf, header.sh_link, symbol.st_name);
	}
	return true;
}

/* The shortest name of the indirect function with that resolver, or "". */
static void name_resolver(const struct symbol_list *list, uint64_t resolver, char name[static 128])
{
	struct listed_symbol place = { .start = resolver, .end = resolver + 1 };

	name[0] = 0;
	if (list->strings.failed || !symbol_list_place(list, &place))
		return;
	array_each(symbol, &list->symbols) {
		const char *own = list->strings.items + symbol->name;

		if (symbol->start == place.start && (!name[0] || strlen(own) < strlen(name)))
			snprintf(name, 128, "%s", own);
	}
}

static void list_stubs(struct symbol_list *list, const struct elf_file *file,
		       const struct section *plt, const struct table *slots)
{
	const Elf_Data *data = section_data(plt->handle);
	uint64_t base = plt->header.sh_addr, end = base + plt->header.sh_size;
	struct listed_symbol listed = { .start = base, .end = end, .rank = RANK_LABEL };

	/* The code that calls the dynamic linker comes before the stubs. */
	if (symbol_list_place(list, &listed))
		symbol_list_add(list, listed, plt->name, strlen(plt->name), "");
	for (size_t at = 0; data && at < data->d_size; at += 4) {
		const struct slot *slot;
		const char *name;
		char buffer[128];
		struct stub stub;

		if (!decode(file->header.e_machine, data, at, base + at, &stub) ||
		    !(slot = table_find(slots, &stub.slot)))
			continue;
		if (!slot->name)
			name_resolver(list, slot->resolver, buffer);
		name = slot->name ? slot->name : buffer;
		if (!*name)
			name = "[indirect]";
		listed = (struct listed_symbol){ .start = base + stub.start,
						 .end = end,
						 .rank = RANK_LOCAL };
		if (symbol_list_place(list, &listed))
			symbol_list_add(list, listed, name, strlen(name), "@plt");
	}
}

void list_plt_entries(struct symbol_list *list, const struct elf_file *file)
{
	static const char *const names[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	struct table slots = TABLE_OF(struct slot, name);
	struct section section = { 0 };

	while (elf_file_next_section(file, &section))
		if ((section.header.sh_flags & SHF_ALLOC) && !read_slots(file, &section, &slots))
			list->strings.failed = true;
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (elf_file_section(file, names[i], &section))
			list_stubs(list, file, &section, &slots);
	table_free(&slots);
}
