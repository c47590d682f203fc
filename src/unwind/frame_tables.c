/* Reads all that libdwfl will want of a file, so that it need be neither mapped nor kept open. */
#include "unwind/unwind_internal.h"

#include <errno.h>

static void find_extent(struct frame_tables *tables)
{
	size_t count = 0;
	GElf_Phdr segment;

	elf_getphdrnum(tables->file.elf, &count);
	for (size_t i = 0; i < count && gelf_getphdr(tables->file.elf, (int)i, &segment); i++) {
		if (segment.p_type != PT_LOAD)
			continue;
		if (!tables->end)
			tables->start = segment.p_vaddr & -segment.p_align;
		tables->end = MAX(tables->end, segment.p_vaddr + segment.p_memsz);
	}
}

void frame_tables_open(struct frame_tables *tables, struct image *image)
{
	struct section section;

	*tables = (struct frame_tables){ 0 };
	if (image_status(image).state != IMAGE_FOUND || image->kind != KIND_FILE ||
	    !image_reopen(image, &image->file, &tables->file))
		return;
	errno = 0;
	find_extent(tables);
	tables->eh_frame = dwarf_getcfi_elf(tables->file.elf);
	if (elf_file_section(&tables->file, ".debug_frame", &section))
		tables->debug = dwarf_begin_elf(tables->file.elf, DWARF_C_READ, NULL);
	image_end_reading(image, &image->file, &tables->file);
}

enum frame_rule frame_tables_rule(const struct frame_tables *tables, uint64_t address)
{
	Dwarf_Frame *frame;
	Dwarf_Op room[3], *operations = NULL;
	bool is_signal = false;
	size_t count = 0;
	int return_address;

	if (dwarf_cfi_addrframe(tables->eh_frame, address, &frame) != 0 &&
	    dwarf_cfi_addrframe(dwarf_getcfi(tables->debug), address, &frame) != 0)
		return RULE_NONE;
	return_address = dwarf_frame_info(frame, NULL, NULL, &is_signal);
	dwarf_frame_register(frame, return_address, room, &operations, &count);
	free(frame);
	/* That is how libdw says "undefined". */
	if (operations == room && !count)
		return RULE_OUTERMOST;
	return is_signal ? RULE_SIGNAL : RULE_CALL;
}

void frame_tables_close(struct frame_tables *tables)
{
	dwarf_end(tables->debug);
	dwarf_cfi_end(tables->eh_frame);
	elf_file_close(&tables->file);
}
