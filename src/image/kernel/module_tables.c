/* The alternatives, jump labels and imports of a module, all of which its relocations give. */
#include "base/reader.h"
#include "image/kernel/module.h"
#include "image/kernel/patch_tables.h"

enum {
	STUB_SIZE = 16, /* at most */
	STUBS_ALIGNMENT = 128,
};

/* What a field of a table refers to. */
struct referent {
	uint64_t offset;   /* in the code, or UINT64_MAX */
	uint64_t identity; /* of its symbol, plus the addend; 0 for NOP_CALLBACK */
	bool is_absolute;
};

struct module_tables {
	struct image *image;
	const struct elf_file *file;
	struct module_layout layout;
};

static struct referent referent_of(const struct module_tables *tables,
				   const struct relocation *relocation)
{
	const GElf_Sym *symbol = &relocation->symbol;
	struct referent referent = { .is_absolute = relocation->type == R_AARCH64_ABS64 };

	referent.offset = module_symbol_offset(&tables->layout, symbol, &referent.offset)
				  ? referent.offset + relocation->addend
				  : UINT64_MAX;
	if (symbol->st_shndx != SHN_UNDEF)
		referent.identity = ((uint64_t)symbol->st_shndx << 32) + symbol->st_value;
	else if (strcmp(relocation->name, NOP_CALLBACK) != 0)
		referent.identity = symbol_hash(relocation->name) << 8;
	referent.identity += relocation->addend;
	return referent;
}

/* One for every 4 bytes of the section. The caller frees them. */
static struct referent *read_referents(const struct module_tables *tables,
				       const struct section *section, size_t size)
{
	struct referent *referents = calloc(size / 4 + 1, sizeof(*referents));
	struct section table = { 0 };
	struct relocation relocation;

	if (!referents) {
		images_out_of_memory(tables->image->set);
		return NULL;
	}
	for (size_t i = 0; i <= size / 4; i++)
		referents[i].offset = UINT64_MAX;
	while (elf_file_next_section(tables->file, &table))
		for (int i = 0; table.header.sh_info == elf_ndxscn(section->handle) &&
				module_relocation(tables->file, &table, i, &relocation);
		     i++)
			if (relocation.offset < size)
				referents[relocation.offset / 4] = referent_of(tables, &relocation);
	return referents;
}

static void add_alternatives(struct image *image, struct reader table, const struct referent *at)
{
	for (; table.left >= ALTERNATIVE_SIZE; at += ALTERNATIVE_SIZE / 4) {
		struct alternative entry = { at[0].offset, at[1].offset,
					     .callback = at[1].identity };

		read_bytes(&table, ALTERNATIVE_FIELDS);
		entry.capability = read_u16(&table);
		entry.size = read_u8(&table);
		entry.replacement_size = read_u8(&table);
		if (entry.site != UINT64_MAX &&
		    (entry.replacement != UINT64_MAX || !entry.replacement_size))
			patches_add_alternative(image, &entry);
	}
}

static void add_jump_labels(struct image *image, struct reader table, const struct referent *at)
{
	size_t size = at->is_absolute ? ABSOLUTE_JUMP_LABEL_SIZE : JUMP_LABEL_SIZE,
	       field = at->is_absolute ? 2 : 1;

	for (; read_bytes(&table, size); at += size / 4)
		patches_add_jump_label(image, at[0].offset, at[field].offset,
				       at[2 * field].identity);
}

static void add_table(const struct module_tables *tables, const char *name,
		      void (*add)(struct image *, struct reader, const struct referent *))
{
	struct section section;
	const Elf_Data *data = elf_file_section(tables->file, name, &section)
				       ? section_data(section.handle)
				       : NULL;
	struct referent *referents = data ? read_referents(tables, &section, data->d_size) : NULL;

	if (referents)
		add(tables->image, reader_of(data->d_buf, data->d_size), referents);
	free(referents);
}

/* Returns how many branches have a relocation, since the loader makes room for a stub for each. */
static uint64_t add_imports(const struct module_tables *tables)
{
	struct section table = { 0 };
	struct relocation relocation;
	uint64_t branches = 0;

	while (elf_file_next_section(tables->file, &table)) {
		uint64_t start = module_section_offset(&tables->layout, table.header.sh_info);

		for (int i = 0;
		     start != UINT64_MAX && module_relocation(tables->file, &table, i, &relocation);
		     i++) {
			if (!is_long_branch(&relocation))
				continue;
			branches++;
			if (relocation.symbol.st_shndx == SHN_UNDEF && !relocation.addend)
				patches_add_import(tables->image, start + relocation.offset,
						   relocation.type == R_AARCH64_CALL26,
						   relocation.name);
		}
	}
	return branches;
}

void module_read_patches(struct image *image, const struct elf_file *file)
{
	struct module_tables tables = { image, file, { .size = 0 } };

	if (module_lay_out(file, &tables.layout)) {
		uint64_t branches = add_imports(&tables);

		if (tables.layout.stubs_follow)
			image->stubs = (struct image_segment){ .offset = tables.layout.size,
							       .size = STUBS_ALIGNMENT +
								       STUB_SIZE * branches };
		add_table(&tables, ".altinstructions", add_alternatives);
		add_table(&tables, "__jump_table", add_jump_labels);
	} else {
		images_out_of_memory(image->set);
	}
	array_free(&tables.layout.offsets);
}
