/* The kernel: its randomised address, kallsyms and kcore. */
#pragma once

#include "image/image_internal.h"

struct wanted_symbol {
	const char *name;
	uint64_t *address; /* which must start as 0 */
	uint64_t *size;	   /* or NULL */
};

/* False if the file has no symbols. */
bool symbols_find(const struct elf_file *file, const struct wanted_symbol *wanted, size_t count);

/* Finds the symbol of the kernel's name in vmlinux. Returns why the file is of no use, or NULL. */
const char *kernel_read_reference(struct image *image, const struct elf_file *file);
/* For the kernel or a module: the first before its file is looked for, and the second after. */
void kernel_find_kallsyms(struct image *image);
void kernel_use_kcore(struct image *image);
/*
 * The run-time addresses around `address` whose offsets run in step with them, when the symbol of
 * the kernel's name is at `reference`.
 */
bool kernel_region(const struct image *image, uint64_t reference, uint64_t address,
		   struct image_segment *region);
/* The same for a mapping of all addresses, as simpleperf writes when it may not know more. */
bool kernel_unlocated_region(const struct image *image, uint64_t address,
			     struct image_segment *region);
/* The offset of an address in the image's kallsyms. */
bool kernel_kallsyms_offset(const struct image *image, uint64_t address, uint64_t *offset);
bool host_runs_kernel(const struct build_id *id);
/* Where a module's .text is, when the module is mapped at [start, end). */
uint64_t module_text_address(const struct image *image, uint64_t start, uint64_t end);
/* Whether a module's name, as the kernel spells it, is this image's. */
bool kernel_module_is(const struct image *image, const char *name);
