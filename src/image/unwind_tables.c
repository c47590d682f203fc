/* The unwind tables: where functions lie, and where an exception that passes a call lands. */
#include "base/reader.h"
#include "base/sort.h"
#include "image/image_internal.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

/* A section, whose addresses relative pointers need. */
struct table_section {
	Elf_Data *data;
	uint64_t address;
};

struct tables {
	struct image *image;
	struct table_section sites;
	size_t room; /* a site takes four bytes, and none is listed twice */
};

struct encodings {
	uint8_t code, table;
};

static uint64_t read_number(struct reader *reader, uint8_t encoding)
{
	switch (encoding & 0x0f) {
	case DW_EH_PE_uleb128:
		return read_uleb128(reader);
	case DW_EH_PE_udata4:
		return read_u32(reader);
	case DW_EH_PE_sdata4:
		return (uint64_t)(int64_t)read_i32(reader);
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return read_u64(reader);
	default:
		read_bytes(reader, UINT64_MAX);
		return 0;
	}
}

static uint64_t read_pointer(struct reader *reader, uint8_t encoding, struct table_section section)
{
	uint64_t here = section.address + (uintptr_t)reader->at - (uintptr_t)section.data->d_buf;
	uint64_t value = read_number(reader, encoding);

	return value && (encoding & 0x70) == DW_EH_PE_pcrel ? here + value : value;
}

static struct encodings encodings_of(const struct elf_file *file, Elf_Data *frames,
				     Dwarf_Off offset)
{
	struct encodings encodings = { DW_EH_PE_absptr, DW_EH_PE_omit };
	Dwarf_CFI_Entry entry;
	struct reader reader;
	Dwarf_Off next;

	if (dwarf_next_cfi(file->header.e_ident, frames, true, offset, &next, &entry) != 0 ||
	    !dwarf_cfi_cie_p(&entry) || entry.cie.augmentation[0] != 'z')
		return encodings;
	reader = reader_of(entry.cie.augmentation_data, entry.cie.augmentation_data_size);
	for (const char *letter = entry.cie.augmentation; *letter; letter++) {
		if (*letter == 'P')
			read_number(&reader, read_u8(&reader));
		else if (*letter == 'L')
			encodings.table = read_u8(&reader);
		else if (*letter == 'R')
			encodings.code = read_u8(&reader);
	}
	return encodings;
}

static void add_site(struct image *image, struct call_site site)
{
	const struct image_segment *calls = image_segment_at(image, site.start),
				   *pad = image_segment_at(image, site.pad);

	if (calls && pad &&
	    !array_push(&image->call_sites,
			(struct call_site){ site.pad - pad->address + pad->offset,
					    site.start - calls->address + calls->offset,
					    site.end - calls->address + calls->offset }))
		images_out_of_memory(image->set);
}

/* The table of one function, or of one part of it. */
static void read_sites(void *context, const struct unwind_entry *entry)
{
	struct tables *tables = context;
	uint64_t function = entry->start, pads = function;
	struct reader reader = reader_of(tables->sites.data->d_buf, tables->sites.data->d_size);
	uint8_t encoding;

	if (!entry->exception_table)
		return;
	read_bytes(&reader, entry->exception_table - tables->sites.address);
	if ((encoding = read_u8(&reader)) != DW_EH_PE_omit)
		pads = read_pointer(&reader, encoding, tables->sites);
	if (read_u8(&reader) != DW_EH_PE_omit)
		read_uleb128(&reader);
	encoding = read_u8(&reader);
	for (reader = read_part(&reader, read_uleb128(&reader)); reader.left && tables->room;
	     tables->room--) {
		uint64_t start = function + read_number(&reader, encoding);
		uint64_t size = read_number(&reader, encoding),
			 pad = read_number(&reader, encoding);

		read_uleb128(&reader);
		if (pad && !reader.overrun)
			add_site(tables->image,
				 (struct call_site){ pads + pad, start, start + size });
	}
}

static bool find_section(const struct elf_file *file, const char *name, struct table_section *found)
{
	struct section section;

	if (!elf_file_section(file, name, &section))
		return false;
	*found = (struct table_section){ section_data(section.handle), section.header.sh_addr };
	return found->data != NULL;
}

void elf_file_each_unwind_entry(const struct elf_file *file,
				void (*visit)(void *context, const struct unwind_entry *entry),
				void *context)
{
	struct encodings encodings = { 0 };
	struct table_section frames;
	Dwarf_Off common = UINT64_MAX;
	Dwarf_CFI_Entry entry;

	if (!find_section(file, ".eh_frame", &frames))
		return;
	for (Dwarf_Off offset = 0, next;
	     dwarf_next_cfi(file->header.e_ident, frames.data, true, offset, &next, &entry) == 0;
	     offset = next) {
		struct unwind_entry found = { 0 };
		struct reader reader;

		if (dwarf_cfi_cie_p(&entry))
			continue;
		if (entry.fde.CIE_pointer != common)
			encodings = encodings_of(file, frames.data, common = entry.fde.CIE_pointer);
		reader = reader_of(entry.fde.start, (size_t)(entry.fde.end - entry.fde.start));
		found.start = read_pointer(&reader, encodings.code, frames);
		found.size = read_number(&reader, encodings.code);
		if (encodings.table != DW_EH_PE_omit) {
			read_uleb128(&reader);
			found.exception_table = read_pointer(&reader, encodings.table, frames);
		}
		if (!reader.overrun)
			visit(context, &found);
	}
}

static void read_tables(struct image *image, const struct elf_file *file)
{
	struct tables tables = { .image = image };

	if (image->kind != KIND_FILE || !find_section(file, ".gcc_except_table", &tables.sites))
		return;
	tables.room = tables.sites.data->d_size / 4;
	elf_file_each_unwind_entry(file, read_sites, &tables);
	sort_records(image->call_sites.items, image->call_sites.count, 3, 3);
}

/* How many sites land below `pad`. */
static size_t sites_below(const struct image *image, uint64_t pad)
{
	return array_search(site, &image->call_sites, site->pad < pad);
}

size_t image_call_sites(struct image *image, uint64_t pad, const struct call_site **sites)
{
	size_t first, count;

	image_read_once(image, &image->has_call_sites, read_tables);
	first = sites_below(image, pad);
	count = sites_below(image, pad + 1) - first;
	*sites = count ? image->call_sites.items + first : NULL;
	return count;
}
