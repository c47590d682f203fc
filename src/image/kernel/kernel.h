/* The kernel: its randomised address, kallsyms and kcore. */
#pragma once

#include "image/image_internal.h"

/* Finds the symbol of the kernel's name in vmlinux. Returns why the file is of no use, or NULL. */
const char *kernel_read_reference(struct image *image, const struct elf_file *file);
/* Adds kallsyms and kcore to the kernel or a module, after its file has been looked for. */
void kernel_load(struct image *image);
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
/* Whether a module's name, as the kernel spells it, is this image's. */
bool kernel_module_is(const struct image *image, const char *name);
