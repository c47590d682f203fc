/* What the files of this folder share, with each other and with symbol/. */
#pragma once

#include "base/names.h"
#include "base/pages.h"
#include "image/elf_file.h"
#include "image/patches.h"

#include <pthread.h>
#include <stdatomic.h>

#define OFFSET_LIMIT (UINT64_C(1) << PLACE_OFFSET_BITS)

/* The kind decides what an offset means. */
enum image_kind {
	KIND_FILE,	/* a file offset */
	KIND_KERNEL,	/* a file offset in vmlinux; without that file, see kernel.c */
	KIND_MODULE,	/* the distance from the start of .text */
	KIND_ANONYMOUS, /* the low bits of the address */
};

/* Offsets [start, end) whose bytes are in the image's `code_file`, or in `bytes`. */
struct code_range {
	uint64_t start, end;
	uint64_t file_offset;
	_Atomic(uint8_t *) *chunks;
	uint8_t *bytes;
	bool not_in_kcore; /* and so in its `file` */
};

/* Addresses in vmlinux, or 0. */
struct landmarks {
	uint64_t jump_table, jump_table_end, nop_callback;
	uint64_t spectre_callback, mitigations_off, switch_registers;
	struct image_segment switch_to, task_mitigation; /* with no offset */
};

/* Where a module's .text is, if the loader has put its stubs first. */
struct text_position {
	uint64_t by_kallsyms; /* its address in some boot; 0 if it does not take that to tell */
	uint64_t estimate;    /* of its distance from the module's start; else exact */
};

struct kernel_spelling {
	const char *path;
	uint64_t link_reference;
};

struct exported_function {
	uint64_t import, offset;
};

struct image_attachment {
	void (*free)(struct image_attachment *attachment);
};

struct image {
	struct images *set;
	uint32_t id;
	enum image_kind kind;
	struct build_id recorded_id;
	uint64_t code_hash;	   /* as requested */
	const char *very_file;	   /* the path at which its inode was found, or NULL */
	struct build_id kernel_id; /* of the kernel that a module was loaded into */
	unsigned recorded_machine;
	int32_t pid;
	const char *perf_map;
	struct image *forked_from;
	const char *kcore_directory;
	_Atomic(const char *) name;
	const char *
		first_path; /* in byte order: its name, unless that is held. Under the set's lock */
	bool text_is_located;
	atomic_bool unverified; /* some recording gave no build ID for it */
	/* Where a module's .text was first seen to be loaded, and the end of that mapping. */
	_Atomic uint64_t module_start, module_end;

	pthread_mutex_t lock; /* for `paths`, and for filling in all that follows */
	ARRAY(const char *) paths;
	ARRAY(struct kernel_spelling) spellings; /* but for that which it was loaded by */
	bool has_selected_name;			 /* --binary has the file name of one of them */

	/* Constant once `loaded` is set. */
	atomic_bool loaded;
	struct image_status status;
	struct file_stamp file, code_file; /* the second may be kcore */
	char *rejected_path;
	char *symbol_file; /* kallsyms or a perf map */
	struct build_id file_id;
	unsigned machine;
	bool has_relocations, is_go;
	bool is_guess; /* nothing but its path says that the file is the right one */
	uint64_t first_load, entry;
	uint64_t link_reference; /* in vmlinux, the address of the symbol in the kernel's name */
	uint64_t kallsyms_reference;		     /* and in `symbol_file` */
	ARRAY(struct image_segment) loads, segments; /* all of them, and the executable ones */
	ARRAY(struct code_range) code;
	struct landmarks landmarks;
	struct text_position text;

	/* Each part below is constant once its flag is set. */
	atomic_bool has_file_code_hash, has_call_sites, has_read_patches, has_read_trampoline;
	atomic_bool has_read_exports;
	uint64_t file_code_hash;
	ARRAY(struct call_site) call_sites;
	ARRAY(struct patch) patches;
	ARRAY(uint32_t) patches_before; /* each multiple of 2^`patch_shift`, as an offset */
	unsigned patch_shift;
	struct witness witness;
	struct image_segment stubs;
	struct image_segment trampoline; /* with its address at run time */
	ARRAY(struct exported_function) exports;

	/* What symbol/ has read, and how to free it. */
	void (*free_names)(struct image *image);
	_Atomic(struct image_attachment *) stored_symbols;
	bool debug_file_sought;
	struct file_stamp debug_file;
	_Atomic(struct symbols *) symbols;
	struct lines *lines;
};

enum {
	IMAGES_PER_PAGE = 1 << 12
};

struct images {
	struct image_search search;
	char *cache; /* the build-ID cache, or NULL */
	struct {
		char *path;	  /* NULL unless --binary is a file */
		const char *name; /* NULL without --binary */
		struct build_id id;
		uint64_t code_hash; /* if it has no ID */
	} binary;

	pthread_mutex_t lock; /* taken before an image's */
	struct names strings, keys;
	ARRAY(struct image *) by_key;
	struct table later_paths; /* each image's, but for its first */
	bool holds_names, has_held_names;
	struct apks *apks;
	struct perf_maps *perf_maps;
	struct build_id kernel_id; /* the latest */
	/* Pages never move, so images_at() needs no lock. */
	struct image **pages[(1 << (64 - PLACE_OFFSET_BITS)) / IMAGES_PER_PAGE];
	_Atomic uint32_t count;

	pthread_mutex_t tree_lock; /* this and the later ones are taken after an image's */
	struct tree *tree, *symfs_tree;
	pthread_mutex_t unpack_lock;
	struct tarball *tarball; /* or NULL */
	struct unpacked *unpacked;
	pthread_mutex_t code_lock;
	struct arena code;
	const struct file_stamp *open_file; /* that code was last read from, or NULL */
	int open_fd;
	pthread_mutex_t failure_lock;
	struct error failure;
};

/* set.c. The first three record a failure for images_check(), and are false. */
bool images_out_of_memory(struct images *images);
bool images_file_changed(struct images *images, const char *path);
bool images_cannot_unpack(struct images *images, const char *label);
/* NULL when memory runs out, which is recorded. */
char *images_format(struct images *images, const char *format, ...) PRINTF_LIKE(2);

/* selection.c */
bool selection_parse(struct images *images, struct error *error);
/* Whether --binary has the file name of this path of the image. */
bool selection_has_name(const struct image *image, const char *path);
/* The name that the file of a recorded path has on disk. */
const char *disk_name(const struct image *image, const char *path, char buffer[static 256]);

/* load.c */
void image_load_slowly(struct image *image);
bool image_stamp(struct image *image, struct file_stamp *stamp, const char *path,
		 const struct stat *status);
/* Opens a file that was accepted earlier. Both record a failure if it has changed. */
bool image_reopen(struct image *image, const struct file_stamp *stamp, struct elf_file *file);
void image_end_reading(struct image *image, const struct file_stamp *stamp, struct elf_file *file);
void image_close_file(struct image *image, const struct file_stamp *stamp, struct elf_file *file);
/* Has `read` look at the image's file, if it has one, unless that is `done`. */
void image_read_once(struct image *image, atomic_bool *done,
		     void (*read)(struct image *image, const struct elf_file *file));

static inline void image_load(struct image *image)
{
	if (!atomic_load_explicit(&image->loaded, memory_order_acquire))
		image_load_slowly(image);
}

/* identity.c */
uint64_t elf_file_code_hash(const struct elf_file *file);

/* debug_only.c. It gives the image a file and segments, but no code. */
bool image_load_debug_only(struct image *image);

/* code.c */
bool image_add_code(struct image *image, uint64_t offset, uint64_t size, uint64_t file_offset);
/* Takes over the descriptor, and closes the one before. With NULL, none is kept. */
void images_keep_open(struct images *images, const struct file_stamp *stamp, int fd);
void image_free_code(struct image *image);
/* The executable segment that holds an ELF virtual address, or NULL. */
const struct image_segment *image_segment_at(const struct image *image, uint64_t address);
