/* Files that a recording names. They are read, never mapped, and at most one is kept open. */
#pragma once

#include "base/build_id.h"
#include "base/path.h"

#include <gelf.h>
#include <sys/stat.h>

/* Enough to open a file again and know that it is still the same. */
struct file_stamp {
	char *path;
	struct stat status;
};

struct elf_file {
	int fd;
	struct stat status;
	Elf *elf;
	GElf_Ehdr header;
	struct build_id build_id;
};

struct section {
	Elf_Scn *handle;
	GElf_Shdr header;
	const char *name;
};

/* -1 with errno set, which is EINVAL for anything but a regular file. It never blocks. */
int regular_file_open(const char *path, struct stat *status);
/* The same for a text file. */
FILE *text_file_open(const char *path);
bool file_is_unchanged(int fd, const struct file_stamp *stamp);
/*
 * Whether an allocation of at most `size` bytes, or a small one, has failed since errno was
 * cleared. libelf, libdw and the demangler report that like damaged input.
 */
bool allocation_failed(uint64_t size);

/* NULL on success, else the reason. errno is then ENOENT if there is no such file, or ENOMEM. */
const char *elf_file_open(struct elf_file *file, const char *path);
/* Closes the descriptor, and keeps what libelf has read so far. */
void elf_file_detach(struct elf_file *file);
/* Accepts a zeroed one. */
void elf_file_close(struct elf_file *file);
/* Steps from a zeroed section through all of them. */
bool elf_file_next_section(const struct elf_file *file, struct section *section);
/* Finds a section that has contents in the file. */
bool elf_file_section(const struct elf_file *file, const char *name, struct section *section);
/* The contents of a section, or NULL if there are none or they cannot be read. */
Elf_Data *section_data(Elf_Scn *handle);

/* Steps through a file's .symtab. */
struct symbol_reader {
	const struct elf_file *file;
	struct section section;
	int next;
	GElf_Sym symbol;
	const char *name;
};

/* Its section has no handle if there is none. */
struct symbol_reader symbols_of(const struct elf_file *file);
bool symbols_next(struct symbol_reader *reader);

static inline bool section_is_code(const struct section *section)
{
	return (section->header.sh_flags & SHF_ALLOC) && (section->header.sh_flags & SHF_EXECINSTR);
}

/* A function, or a part of one, in .eh_frame. Addresses are ELF virtual addresses. */
struct unwind_entry {
	uint64_t start, size;
	uint64_t exception_table; /* or 0 */
};

/* In unwind_tables.c. */
void elf_file_each_unwind_entry(const struct elf_file *file,
				void (*visit)(void *context, const struct unwind_entry *entry),
				void *context);
