/*
 * The binaries of a conversion: where each one is, and its code and addresses.
 * Every function may be called from any thread.
 */
#pragma once

#include "base/build_id.h"
#include "base/notes.h"
#include "isa/isa.h"

#include <time.h>

/* The path of its mapping may go on with a symbol. */
#define KERNEL_NAME "[kernel.kallsyms]"

/*
 * A code address that is the same in every process and recording: an image's ID above an offset
 * in its file. 0 is an address outside every image.
 */
typedef uint64_t place_t;

enum {
	PLACE_OFFSET_BITS = 40
};

static inline place_t place_of(uint32_t image_id, uint64_t offset)
{
	return (uint64_t)image_id << PLACE_OFFSET_BITS | offset;
}

static inline uint32_t place_image(place_t place)
{
	return (uint32_t)(place >> PLACE_OFFSET_BITS);
}

static inline uint64_t place_offset(place_t place)
{
	return place & ((UINT64_C(1) << PLACE_OFFSET_BITS) - 1);
}

/* Where to look. Any member may be empty; the strings must outlive the set. */
struct image_search {
	const char *binary; /* --binary: a path, a file name or a build ID */
	const char *symfs;
	const char *buildid_dir;
	const char *vmlinux;
	const char *kallsyms;
	const char *const *directories; /* --search */
	size_t directory_count;
};

/*
 * A hash of its code tells apart the builds of a file with no build ID. Counts files store these
 * values. The two between ask for a stand-in: an image for code whose file is not known.
 */
enum {
	CODE_ANY,
	CODE_REPLACED,	  /* the file at its path is not the one that was mapped */
	CODE_OF_NAMESAKE, /* it is one of several with one path */
	CODE_FIRST_HASH = 16
};

struct image;

/* What a recording says about a mapped file. */
struct image_request {
	const char *path; /* as recorded: also "[vdso]", "//anon" or "[kernel.kallsyms]_stext" */
	struct build_id build_id;
	uint64_t code_hash;
	const char *file; /* where the very file is, or NULL */
	bool kernel;
	bool huge_pages; /* a file in hugetlbfs, which is only memory unless it has a build ID */
	int32_t pid;	 /* anonymous code takes its names from perf-PID.map */
	const char *perf_map;	     /* or from this file, if it is not NULL */
	struct image *forked_from;   /* and where that has none, from this memory's */
	const char *kcore_directory; /* of `perf record --kcore`, or NULL */
	bool text_is_located;	     /* the input says where a module's .text is */
	unsigned machine;	     /* the recording's, such as EM_AARCH64, or 0 if unknown */
};

/* Which file a recording says it was. The inode is 0 if it does not say, as is the generation. */
struct file_identity {
	uint64_t device, inode, generation;
};

struct recording_origin {
	struct timespec written; /* no mapping in it is later; or 0 if that is not known */
	bool is_this_host;
};

/* Whether an image has the file that was mapped. */
enum file_match {
	MATCH_CONFIRMED,
	MATCH_ASSUMED,	/* by its path's build ID, or because an option supplied it */
	MATCH_DOUBTFUL, /* it only has the same path, on another host */
	MATCH_REPLACED,
};

struct image_mapping {
	uint64_t start, end;
	/* Of the kernel: image_kernel_reference(). Of a module: where its .text is. Or 0. */
	uint64_t offset;
	uint64_t skipped; /* it is part of a mapping that began this much earlier, at `offset` */
};

/* Run-time addresses [start, end), whose places are `address + bias`. */
struct image_view {
	uint64_t start, end;
	uint64_t bias;
};

/* Instruction bytes from some offset on. `size` is 0 where there is no code. */
struct code {
	const uint8_t *bytes; /* lasts as long as the set */
	size_t size;	      /* may stop short of the segment's end, at a multiple of 4 */
	uint64_t segment_start, segment_end; /* offsets of the executable segment around it */
};

enum image_state {
	IMAGE_FOUND,
	IMAGE_MISSING,
	IMAGE_WRONG_BUILD, /* only files with another build ID were found */
	IMAGE_UNUSABLE,	   /* not a regular file, not ELF, damaged, or without its code */
	IMAGE_ANONYMOUS,   /* memory with no file behind it */
	IMAGE_STAND_IN,
};

struct image_status {
	enum image_state state;
	const char *path;   /* the file in use, or the best one that was rejected, or NULL */
	const char *reason; /* why it was rejected, or NULL */
	const char *cure;   /* the option that would supply the binary, as a phrase */
	bool verified;	    /* the recording has a build ID, and the file has the same */
	bool kernel;
	bool patched;	  /* code from vmlinux or a module, which the running kernel alters */
	bool named;	  /* kallsyms, a perf map or a debug file names its functions */
	bool debug_only;  /* the file at `path` is that debug file */
	bool other_build; /* --binary has its file name but not its build ID: it is not selected */
};

struct image_segment {
	uint64_t offset, address, size;
};

/* An exception from the offsets [start, end) lands at `pad`. */
struct call_site {
	uint64_t pad, start, end;
};

struct images;

/* NULL on failure, such as a --binary path that cannot be read. */
struct images *images_new(const struct image_search *search, struct error *error);
void images_free(struct images *images);
/*
 * One image per build ID, whatever its paths; without an ID, one per path. An image whose ID
 * is known is not looked for until it is needed. NULL when memory runs out.
 */
struct image *images_get(struct images *images, const struct image_request *request);
/* Whether it is for memory with no file behind it. */
bool image_request_is_anonymous(const struct image_request *request);
/* Of a recorded path without the " (deleted)" that the kernel may have added. */
size_t image_path_length(const char *path);
/* If the file is an APK that is at hand, changes both to those of the library at the offset. */
void images_look_into_apk(struct images *images, const char **path, uint64_t *offset);
/* Like images_get(), for a mapping that says which file it was. */
struct image *images_get_mapped(struct images *images, struct image_request request,
				const struct file_identity *identity,
				const struct recording_origin *origin, enum file_match *match);
/* IDs run from 1 to images_count(). */
uint32_t images_count(struct images *images);
struct image *images_at(struct images *images, uint32_t id);
/* From now on a known image keeps its name, although a path that sorts first has come. */
void images_hold_names(struct images *images);
bool images_have_held_names(struct images *images);
/* Gives them those names, and goes on holding. No name may be in use meanwhile. */
void images_release_names(struct images *images);
/* False if memory ran out or a file changed while it was read: the results cannot be trusted. */
bool images_check(struct images *images, struct error *error);

uint32_t image_id(const struct image *image);
bool image_is_anonymous(const struct image *image);
bool image_is_stand_in(const struct image *image);
/* The kernel or a module. */
bool image_is_kernel(const struct image *image);
bool image_is_module(const struct image *image);
/* The first of its recorded paths in byte order, so that the order of inputs does not matter. */
const char *image_name(struct image *image);
/* For display: the file name without its directory, and the kernel without its symbol. */
const char *image_short_name(struct image *image);
/* The same, but as its file is called where the recording has no such name: vmlinux, ext4.ko. */
const char *image_file_name(struct image *image, char buffer[static 256]);
/* The recorded ID, or else that of the file. */
struct build_id image_build_id(struct image *image);
/* CODE_ANY if it has a build ID, or nothing is known of its code. */
uint64_t image_code_hash(struct image *image);
bool image_uses_mapped_file(struct image *image, const struct file_identity *identity,
			    const struct recording_origin *origin);
/* An order that does not depend on IDs: by name, then by build ID. */
int image_compare(struct image *a, struct image *b);
/* Whether --binary names it. True for every image when there is no --binary. */
bool image_selected(struct image *image);
struct image_status image_status(struct image *image);

/* The view that holds `address`. There is one even if the file is missing. */
bool image_view(struct image *image, const struct image_mapping *mapping, uint64_t address,
		struct image_view *view);
struct code image_code(struct image *image, uint64_t offset);
/* The four bytes at an offset, or 0, which is no instruction, if there is no code. */
uint32_t image_instruction(struct image *image, uint64_t offset);
/* The ELF virtual address of an offset. False when no segment holds it. */
bool image_address(struct image *image, uint64_t offset, uint64_t *address);
/* The reverse, for an address in an executable segment. */
bool image_offset(struct image *image, uint64_t address, uint64_t *offset);
/*
 * Recorders locate the kernel by different symbols, which end its path. Given the run-time address
 * of the one in a path of the image, this is that of the one that the image goes by.
 */
uint64_t image_kernel_reference(struct image *image, const char *path, uint64_t address);
/* The run-time address of an offset in the kernel or a module that is mapped so, or 0. */
uint64_t image_kernel_address(struct image *image, const struct image_mapping *mapping,
			      uint64_t offset);
/* The executable segments, in the order of their addresses. None if no file was found. */
size_t image_segments(struct image *image, const struct image_segment **segments);
/* The virtual address of the first PT_LOAD. */
uint64_t image_first_load(struct image *image);
/* Whether it was linked with --emit-relocs. */
bool image_has_relocations(struct image *image);
/* Whether a program that it is, or that it loads, starts at the offset. */
bool image_starts_at(struct image *image, uint64_t offset);
/* The sites that land at an offset. None if it is no landing pad. They last as long as the set. */
size_t image_call_sites(struct image *image, uint64_t pad, const struct call_site **sites);
/* Whether Go's runtime is linked into it. */
bool image_is_go(struct image *image);
/* The ELF machine, such as EM_AARCH64, or 0. */
unsigned image_machine(struct image *image);
/* That of its file, or else of its recording. */
const struct isa *image_isa(struct image *image);
