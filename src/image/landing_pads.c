/* Where an exception that passes through a call lands, by the binary's own tables. */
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
	const struct elf_file *file;
	struct table_section frames, sites;
	size_t room; /* a site takes four bytes, and none is listed twice */
};

struct encodings {
	uint8_t code, table;
};

static uint64_t read_leb128(struct reader *reader)
{
	uint64_t value = 0;
	uint8_t byte = 0x80;

	for (unsigned shift = 0; byte & 0x80 && shift < 64; shift += 7) {
		byte = read_u8(reader);
		value |= (uint64_t)(byte & 0x7f) << shift;
	}
	return value;
}

static uint64_t read_number(struct reader *reader, uint8_t encoding)
{
	switch (encoding & 0x0f) {
	case DW_EH_PE_uleb128:
		return read_leb128(reader);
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

static struct encodings encodings_of(const struct tables *tables, Dwarf_Off offset)
{
	struct encodings encodings = { DW_EH_PE_absptr, DW_EH_PE_omit };
	Dwarf_CFI_Entry entry;
	struct reader reader;
	Dwarf_Off next;

	if (dwarf_next_cfi(tables->file->header.e_ident, tables->frames.data, true, offset, &next,
			   &entry) != 0 ||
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
static void read_sites(struct tables *tables, uint64_t function, uint64_t address)
{
	struct reader reader = reader_of(tables->sites.data->d_buf, tables->sites.data->d_size);
	uint64_t pads = function;
	uint8_t encoding;

	read_bytes(&reader, address - tables->sites.address);
	if ((encoding = read_u8(&reader)) != DW_EH_PE_omit)
		pads = read_pointer(&reader, encoding, tables->sites);
	if (read_u8(&reader) != DW_EH_PE_omit)
		read_leb128(&reader);
	encoding = read_u8(&reader);
	for (reader = read_part(&reader, read_leb128(&reader)); reader.left && tables->room;
	     tables->room--) {
		uint64_t start = function + read_number(&reader, encoding);
		uint64_t size = read_number(&reader, encoding),
			 pad = read_number(&reader, encoding);

		read_leb128(&reader);
		if (pad && !reader.overrun)
			add_site(tables->image,
				 (struct call_site){ pads + pad, start, start + size });
	}
}

static void read_frames(struct tables *tables)
{
	struct encodings encodings = { 0 };
	Dwarf_Off common = UINT64_MAX;
	Dwarf_CFI_Entry entry;

	for (Dwarf_Off offset = 0, next;
	     dwarf_next_cfi(tables->file->header.e_ident, tables->frames.data, true, offset, &next,
			    &entry) == 0;
	     offset = next) {
		struct reader reader;
		uint64_t function, table;

		if (dwarf_cfi_cie_p(&entry))
			continue;
		if (entry.fde.CIE_pointer != common)
			encodings = encodings_of(tables, common = entry.fde.CIE_pointer);
		if (encodings.table == DW_EH_PE_omit)
			continue;
		reader = reader_of(entry.fde.start, (size_t)(entry.fde.end - entry.fde.start));
		function = read_pointer(&reader, encodings.code, tables->frames);
		read_number(&reader, encodings.code);
		read_leb128(&reader);
		table = read_pointer(&reader, encodings.table, tables->frames);
		if (table && !reader.overrun)
			read_sites(tables, function, table);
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

static void read_tables(struct image *image)
{
	struct elf_file file;
	struct tables tables = { .image = image, .file = &file };

	if (image->kind != KIND_FILE || !image_reopen(image, &image->file, &file))
		return;
	if (find_section(&file, ".gcc_except_table", &tables.sites) &&
	    find_section(&file, ".eh_frame", &tables.frames)) {
		tables.room = tables.sites.data->d_size / 4;
		read_frames(&tables);
	}
	image_end_reading(image, &image->file, &file);
	elf_file_close(&file);
	sort_records(image->call_sites.items, image->call_sites.count, 3, 3);
}

/* How many sites land below `pad`. */
static size_t sites_below(const struct image *image, uint64_t pad)
{
	size_t low = 0, high = image->call_sites.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (image->call_sites.items[middle].pad < pad)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

size_t image_call_sites(struct image *image, uint64_t pad, const struct call_site **sites)
{
	size_t first, count;

	image_load(image);
	if (!atomic_load_explicit(&image->has_call_sites, memory_order_acquire)) {
		pthread_mutex_lock(&image->lock);
		if (!image->has_call_sites)
			read_tables(image);
		image->has_call_sites = true;
		pthread_mutex_unlock(&image->lock);
	}
	first = sites_below(image, pad);
	count = sites_below(image, pad + 1) - first;
	*sites = count ? image->call_sites.items + first : NULL;
	return count;
}
