/* What the readers of vmlinux's and of a module's tables share. */
#pragma once

#include "image/image_internal.h"

enum {
	ALTERNATIVE_SIZE = 12,
	ALTERNATIVE_FIELDS = 8, /* where its capability and two lengths are */
	CAPABILITY_MASK = 0x7fff,
	JUMP_LABEL_SIZE = 16,
	ABSOLUTE_JUMP_LABEL_SIZE = 24, /* before Linux 4.20 */
	KEY_FLAGS = 3,
};

#define NOP_CALLBACK "alt_cb_patch_nops"

struct alternative {
	uint64_t site, replacement; /* offsets */
	uint16_t capability;
	uint8_t size, replacement_size; /* the second is 0 where a callback writes the code */
	uint64_t callback;		/* tells it from other callbacks; 0 for NOP_CALLBACK */
};

/* sites.c. They pass over an entry that does not lie in the image's code. */
void patches_add_alternative(struct image *image, const struct alternative *alternative);
/* `key` tells the key from the image's others, and has the entry's flags in its low bits. */
void patches_add_jump_label(struct image *image, uint64_t site, uint64_t target, uint64_t key);
void patches_add_import(struct image *image, uint64_t site, bool links, const char *name);
uint64_t symbol_hash(const char *name);
/* One of the image's own, which is none of the CPU's capabilities. */
fact_t patches_own_fact(const struct image *image, uint64_t identity, bool can_change);
bool patches_read(struct image *image, uint64_t offset, uint32_t *instruction);

/* vmlinux_tables.c and module_tables.c */
void vmlinux_read_patches(struct image *image, const struct elf_file *file);
void module_read_patches(struct image *image, const struct elf_file *file);
/* hidden_facts.c */
void vmlinux_find_hidden_facts(struct image *image);
