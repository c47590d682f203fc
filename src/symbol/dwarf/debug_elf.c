#include "symbol/dwarf/debug_elf.h"

#include "base/text.h"
#include "image/kernel/module.h"

#include <archive.h>
#include <errno.h>
#include <zstd.h>

enum {
	COMPRESSION_ZSTD = 2, /* libelf has it only from 0.189 on */
	/* No real section shrinks more, and a damaged size must not exhaust memory. */
	RATIO_LIMIT = 1 << 12,
	PIECE_SIZE = 1 << 16,
};

static bool expand_xz(const Elf_Data *data, struct text *bytes)
{
	struct archive *archive = archive_read_new();
	struct archive_entry *entry;
	la_ssize_t size = -1;

	if (archive && archive_read_support_filter_xz(archive) == ARCHIVE_OK &&
	    archive_read_support_format_raw(archive) == ARCHIVE_OK &&
	    archive_read_open_memory(archive, data->d_buf, data->d_size) == ARCHIVE_OK &&
	    archive_read_next_header(archive, &entry) == ARCHIVE_OK)
		while (bytes->count / RATIO_LIMIT <= data->d_size &&
		       text_reserve(bytes, PIECE_SIZE) &&
		       (size = archive_read_data(archive, bytes->items + bytes->count,
						 PIECE_SIZE)) > 0)
			bytes->count += (size_t)size;
	archive_read_free(archive);
	return size == 0;
}

bool debug_elf_open_embedded(struct debug_elf *own, struct image *image,
			     const struct elf_file *outer)
{
	struct text bytes = { 0 };
	struct section section;
	Elf_Data *data;

	*own = (struct debug_elf){ .file.fd = -1 };
	if (!elf_file_section(outer, ".gnu_debugdata", &section))
		return false;
	data = section_data(section.handle);
	if (data && expand_xz(data, &bytes) && array_push(&own->buffers, bytes.items))
		own->file.elf = elf_memory(bytes.items, bytes.count);
	else
		text_free(&bytes);
	if (own->file.elf && gelf_getehdr(own->file.elf, &own->file.header) &&
	    own->file.header.e_machine == outer->header.e_machine)
		return true;
	debug_elf_close(own);
	image_note_debug_fault(image, 0, "its .gnu_debugdata is not an ELF file packed with xz");
	return false;
}

/* libdw reads and unpacks every section that it knows, and the others are a third of the bytes. */
static bool is_needed(const char *suffix)
{
	static const char *const needed[] = { "info",	  "abbrev",   "addr",	 "line",
					      "line_str", "rnglists", "ranges",	 "str_offsets",
					      "str",	  "sup",      "cu_index" };
	size_t length = strcspn(suffix, "."); /* split DWARF adds .dwo */

	for (size_t i = 0; i < COUNT_OF(needed); i++)
		if (strncmp(suffix, needed[i], length) == 0 && !needed[i][length])
			return true;
	return false;
}

static bool unpack_zstd(struct debug_elf *own, struct section *section, const GElf_Chdr *header)
{
	Elf_Data *data = section_data(section->handle);
	struct reader packed = reader_of(data->d_buf, data->d_size);
	void *bytes;

	read_bytes(&packed, gelf_fsize(own->file.elf, ELF_T_CHDR, 1, EV_CURRENT));
	if (header->ch_size / RATIO_LIMIT > packed.left || !array_reserve(&own->buffers, 1) ||
	    !(bytes = malloc((size_t)header->ch_size + 1)))
		return false;
	own->buffers.items[own->buffers.count++] = bytes;
	if (ZSTD_decompress(bytes, (size_t)header->ch_size, packed.at, packed.left) !=
	    header->ch_size)
		return false;
	data->d_buf = bytes;
	data->d_type = ELF_T_BYTE;
	data->d_size = section->header.sh_size = (size_t)header->ch_size;
	section->header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
	return gelf_update_shdr(section->handle, &section->header);
}

static const char *unpack_section(struct debug_elf *own, struct section *section)
{
	static const char damaged[] = "a compressed debug section is damaged";
	GElf_Chdr header;

	if (!section_data(section->handle))
		return "a debug section lies beyond the end of the file";
	if (section->name[1] == 'z')
		return elf_compress_gnu(section->handle, 0, 0) < 0 ? damaged : NULL;
	if (!(section->header.sh_flags & SHF_COMPRESSED))
		return NULL;
	if (!gelf_getchdr(section->handle, &header))
		return damaged;
	if (header.ch_type == COMPRESSION_ZSTD)
		return unpack_zstd(own, section, &header) ? NULL : damaged;
	if (header.ch_type != ELFCOMPRESS_ZLIB)
		return "its debug sections are compressed with neither zlib nor zstd";
	return elf_compress(section->handle, 0, 0) < 0 ? damaged : NULL;
}

const char *debug_elf_unpack(struct debug_elf *own, struct image *image)
{
	struct section section = { 0 };
	const char *fault = NULL;

	while (!fault && elf_file_next_section(&own->file, &section)) {
		if ((strncmp(section.name, ".debug_", 7) != 0 &&
		     strncmp(section.name, ".zdebug_", 8) != 0) ||
		    section.header.sh_type == SHT_NOBITS || !section.header.sh_size)
			continue;
		if (is_needed(strchr(section.name, '_') + 1)) {
			fault = unpack_section(own, &section);
		} else {
			section.header.sh_type = SHT_NOBITS;
			section.header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
			gelf_update_shdr(section.handle, &section.header);
		}
	}
	if (fault && errno == ENOMEM)
		images_out_of_memory(image->set);
	if (!fault && image->kind == KIND_MODULE && !module_link_dwarf(&own->file))
		images_out_of_memory(image->set);
	return fault;
}

/* Compression in GNU's old way gives a section another name. */
static bool find_section(const struct elf_file *file, const char *name, struct section *section)
{
	char packed[40];

	snprintf(packed, sizeof(packed), ".z%s", name + 1);
	return elf_file_section(file, name, section) || elf_file_section(file, packed, section);
}

bool has_dwarf(const struct elf_file *file)
{
	return find_section(file, ".debug_info", &(struct section){ 0 });
}

bool debug_elf_read(struct debug_elf *own, struct image *image, const char *path, const char *sign)
{
	bool found = !elf_file_open(&own->file, path) &&
		     find_section(&own->file, sign, &(struct section){ 0 });
	const char *fault = found ? debug_elf_unpack(own, image) : NULL;

	if (fault)
		image_note_debug_fault(image, 0, "%s: %s", path, fault);
	if (found)
		image_end_reading(image, &(struct file_stamp){ (char *)path, own->file.status },
				  &own->file);
	else if (allocation_failed(0))
		images_out_of_memory(image->set);
	return found && !fault;
}

struct reader debug_elf_section(const struct debug_elf *own, const char *name)
{
	struct section section;
	const Elf_Data *data =
		find_section(&own->file, name, &section) ? section_data(section.handle) : NULL;

	return data ? reader_of(data->d_buf, data->d_size) : reader_of(NULL, 0);
}

void debug_elf_close(struct debug_elf *own)
{
	elf_file_close(&own->file);
	array_each(buffer, &own->buffers)
		free(*buffer);
	array_free(&own->buffers);
}
