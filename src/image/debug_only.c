/*
 * A debug file that stands in for a missing binary, for names and lines. It keeps the binary's
 * addresses, but most tools that make one lose the file offsets, by which mappings are recorded.
 */
#include "base/reader.h"
#include "image/find/lookup.h"
#include "image/kernel/kernel.h"

/* Linkers put a segment at the first offset that agrees with its address, modulo its alignment. */
static void restore_segments(struct image *image, const struct elf_file *file)
{
	bool follows_known = true, first = true;
	uint64_t end = 0;
	GElf_Phdr header;

	for (int i = 0; i < file->header.e_phnum && gelf_getphdr(file->elf, i, &header); i++) {
		struct image_segment segment = { header.p_offset, header.p_vaddr, header.p_memsz };
		bool intact = header.p_flags & PF_X && header.p_filesz == header.p_memsz;

		if (header.p_type != PT_LOAD)
			continue;
		if (first)
			image->first_load = header.p_vaddr;
		if (!intact && !(first && !header.p_offset && header.p_filesz)) {
			end = first ? sizeof(file->header) * (header.p_offset > 0) : end;
			segment.offset = end + (header.p_vaddr - end) % MAX(header.p_align, 1);
		}
		first = false;
		if (header.p_flags & PF_X && (intact || follows_known) &&
		    range_fits(segment.offset, segment.size, OFFSET_LIMIT / 4) &&
		    range_fits(segment.address, segment.size, UINT64_MAX) &&
		    (!array_push(&image->loads, segment) || !array_push(&image->segments, segment)))
			images_out_of_memory(image->set);
		/* How much of a writable segment was in the file is not known. */
		follows_known &= !(header.p_flags & PF_W);
		end = segment.offset + segment.size;
	}
}

static bool holds_names_only(const struct elf_file *file)
{
	struct section section = { 0 };

	while (elf_file_next_section(file, &section))
		if (strcmp(section.name, ".text") == 0)
			return section.header.sh_type == SHT_NOBITS &&
			       file->header.e_type != ET_REL;
	return false;
}

static bool accept_debug_only(struct lookup *lookup, const char *path)
{
	struct image *image = lookup->image;
	struct elf_file file;
	bool usable = !elf_file_open(&file, path) && holds_names_only(&file) &&
		      build_id_compare(&file.build_id, &image->recorded_id) == 0;

	if (usable) {
		restore_segments(image, &file);
		usable = image->segments.count &&
			 (image->kind != KIND_KERNEL || !kernel_read_reference(image, &file));
	}
	if (usable) {
		image->file_id = file.build_id;
		image->machine = file.header.e_machine;
		image_stamp(image, &image->file, path, &file.status);
	} else {
		image->first_load = image->loads.count = image->segments.count = 0;
	}
	if (allocation_failed(0))
		images_out_of_memory(image->set);
	elf_file_close(&file);
	return usable;
}

bool image_load_debug_only(struct image *image)
{
	struct lookup lookup = { .image = image, .accept = accept_debug_only };
	const struct build_id *id = &image->recorded_id;

	return id->size && image->kind != KIND_MODULE &&
	       (lookup_debug_by_id(&lookup, id) ||
		(image->rejected_path && lookup_binary(&lookup, id)) ||
		lookup_debuginfod(&lookup, id, true));
}
