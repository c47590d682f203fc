#include "symbol/traits.h"

#include "symbol/dwarf/debug_elf.h"

#include <elfutils/libdwelf.h>

static bool has_interpreter(const struct elf_file *file)
{
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(file->elf, i, &header); i++)
		if (header.p_type == PT_INTERP)
			return true;
	return false;
}

static unsigned traits_of(const struct elf_file *file)
{
	static const struct {
		const char *section;
		unsigned trait;
	} signs[] = {
		{ ".note.bolt_info", TRAIT_BOLTED },
		{ ".bolt.org.text", TRAIT_BOLTED },
		{ ".note.bolt_bat", TRAIT_BOLT_TRANSLATION },
		{ ".pseudo_probe", TRAIT_PSEUDO_PROBES },
		{ ".pseudo_probe_desc", TRAIT_PSEUDO_PROBES },
		{ ".go.buildinfo", TRAIT_GO },
		{ ".symtab", TRAIT_SYMBOLS },
	};
	unsigned traits = 0;

	for (struct section section = { 0 }; elf_file_next_section(file, &section);)
		for (size_t i = 0; i < COUNT_OF(signs); i++)
			traits |= strcmp(section.name, signs[i].section) == 0 ? signs[i].trait : 0;
	if (file->header.e_type == ET_DYN && !has_interpreter(file))
		traits |= TRAIT_LIBRARY;
	return traits;
}

unsigned image_traits(struct image *image)
{
	struct elf_file file;
	unsigned traits;

	image_load(image);
	if (!image_reopen(image, &image->file, &file))
		return 0;
	traits = traits_of(&file);
	image_close_file(image, &image->file, &file);
	return traits;
}

size_t image_whole_build_id(struct image *image, char *text, size_t room)
{
	struct elf_file file;
	size_t length = 0;
	const void *id;
	ssize_t size;

	image_load(image);
	if (!image_reopen(image, &image->file, &file))
		return 0;
	size = dwelf_elf_gnu_build_id(file.elf, &id);
	for (ssize_t i = 0; i < size && 2 * (size_t)size < room; i++)
		length += (size_t)snprintf(text + length, 3, "%02x", ((const uint8_t *)id)[i]);
	image_close_file(image, &image->file, &file);
	return length;
}

static const struct file_stamp *richest_file(struct image *image)
{
	const struct file_stamp *stamp;

	image_load(image);
	pthread_mutex_lock(&image->lock);
	stamp = image_debug_file(image);
	pthread_mutex_unlock(&image->lock);
	return stamp;
}

const char *image_debug_path(struct image *image)
{
	const struct file_stamp *stamp = richest_file(image);

	return stamp == &image->file ? NULL : stamp->path;
}

static bool defines(const struct elf_file *file, const char *wanted)
{
	for (struct symbol_reader symbols = symbols_of(file); symbols_next(&symbols);)
		if (symbols.symbol.st_shndx != SHN_UNDEF && strcmp(symbols.name, wanted) == 0)
			return true;
	return false;
}

bool image_has_symbol(struct image *image, const char *name)
{
	const struct file_stamp *stamp = richest_file(image);
	struct elf_file file;
	bool found;

	if (!image_reopen(image, stamp, &file))
		return false;
	found = defines(&file, name);
	image_close_file(image, stamp, &file);
	return found;
}
