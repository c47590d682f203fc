/* An ELF file whose debug sections are in memory and unpacked, so that any thread can read them. */
#pragma once

#include "base/reader.h"
#include "symbol/symbol_internal.h"

/* A zeroed one is closed. */
struct debug_elf {
	struct elf_file file;
	ARRAY(void *) buffers; /* what was unpacked for libelf */
};

/*
 * Opens the ELF file that `outer` holds compressed in .gnu_debugdata, as Android's and Fedora's
 * binaries do. False if there is none, or it is unreadable, which is noted. Needs the image's lock.
 */
bool debug_elf_open_embedded(struct debug_elf *own, struct image *image,
			     const struct elf_file *outer);
/* Readies an open file for libdw. Returns why that failed, or NULL. */
const char *debug_elf_unpack(struct debug_elf *own, struct image *image);
/*
 * Opens and unpacks a file that has the section `sign`, and lets go of its descriptor. False if it
 * is no such file, or is damaged, which is noted. It is to be closed all the same.
 */
bool debug_elf_read(struct debug_elf *own, struct image *image, const char *path, const char *sign);
/* A section whose name begins with ".debug_", of an unpacked file. Empty if it has none. */
struct reader debug_elf_section(const struct debug_elf *own, const char *name);
void debug_elf_close(struct debug_elf *own);
bool has_dwarf(const struct elf_file *file);
