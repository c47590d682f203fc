/* Finds the file that holds a stripped binary's symbols and lines. */
#include "image/find/lookup.h"
#include "symbol/dwarf/debug_elf.h"

#include <elfutils/libdwelf.h>
#include <unistd.h>
#include <zlib.h>

enum richness {
	HAS_NOTHING,
	HAS_SYMBOLS,
	HAS_DWARF,
};

struct debug_search {
	enum richness best;
	GElf_Word link_crc;
};

static enum richness richness_of(const struct elf_file *file)
{
	struct section section;

	if (has_dwarf(file))
		return HAS_DWARF;
	return elf_file_section(file, ".symtab", &section) ? HAS_SYMBOLS : HAS_NOTHING;
}

static bool has_crc(int fd, GElf_Word expected)
{
	unsigned char bytes[1 << 15];
	unsigned long crc = 0;
	ssize_t size;

	for (off_t offset = 0; (size = pread(fd, bytes, sizeof(bytes), offset)) > 0; offset += size)
		crc = crc32(crc, bytes, (unsigned)size);
	return size == 0 && crc == expected;
}

static bool accept_debug_file(struct lookup *lookup, const char *path)
{
	struct debug_search *search = lookup->context;
	struct image *image = lookup->image;
	struct elf_file file;

	if (!elf_file_open(&file, path) && richness_of(&file) > search->best &&
	    (image->file_id.size ? build_id_compare(&file.build_id, &image->file_id) == 0
				 : has_crc(file.fd, search->link_crc))) {
		search->best = richness_of(&file);
		image_stamp(image, &image->debug_file, path, &file.status);
	}
	if (allocation_failed(0))
		images_out_of_memory(image->set);
	elf_file_close(&file);
	return search->best == HAS_DWARF;
}

static void find_debug_file(struct image *image, const struct elf_file *binary)
{
	struct debug_search search = { .best = richness_of(binary) };
	struct lookup lookup = { image, accept_debug_file, &search };
	const struct build_id *id = &image->file_id;
	const char *link;

	if (search.best == HAS_DWARF || lookup_debug_by_id(&lookup, id))
		return;
	link = dwelf_elf_gnu_debuglink(binary->elf, &search.link_crc);
	if (link && !strchr(link, '/') && lookup_debug_by_link(&lookup, link))
		return;
	/* A later place may have a copy that was not stripped. */
	if (id->size && !lookup_binary(&lookup, id))
		lookup_debuginfod(&lookup, id, true);
}

const struct file_stamp *image_debug_file(struct image *image)
{
	struct elf_file binary;

	if (!image->debug_file_sought && image_reopen(image, &image->file, &binary)) {
		find_debug_file(image, &binary);
		image_close_file(image, &image->file, &binary);
	}
	image->debug_file_sought = true;
	return image->debug_file.path ? &image->debug_file : &image->file;
}
