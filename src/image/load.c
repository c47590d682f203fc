/* Chooses the file of an image and reads its layout. */
#include "base/reader.h"
#include "image/find/lookup.h"
#include "image/find/perf_map.h"
#include "image/find/unpack.h"
#include "image/kernel/kernel.h"
#include "image/kernel/module.h"

#include <errno.h>

#define NO_CODE "it holds debug information but no code"

bool image_stamp(struct image *image, struct file_stamp *stamp, const char *path,
		 const struct stat *status)
{
	free(stamp->path);
	stamp->path = images_format(image->set, "%s", path);
	stamp->status = *status;
	return stamp->path != NULL;
}

bool image_reopen(struct image *image, const struct file_stamp *stamp, struct elf_file *file)
{
	*file = (struct elf_file){ 0 };
	if (!stamp->path)
		return false;
	if (elf_file_open(file, stamp->path) && errno == ENOMEM)
		return images_out_of_memory(image->set);
	if (file->elf && file_is_unchanged(file->fd, stamp)) {
		errno = 0;
		return true;
	}
	elf_file_close(file);
	return images_file_changed(image->set, stamp->path);
}

void image_end_reading(struct image *image, const struct file_stamp *stamp, struct elf_file *file)
{
	if (allocation_failed((uint64_t)file->status.st_size))
		images_out_of_memory(image->set);
	if (errno == EIO || !file_is_unchanged(file->fd, stamp))
		images_file_changed(image->set, stamp->path);
	elf_file_detach(file);
}

void image_close_file(struct image *image, const struct file_stamp *stamp, struct elf_file *file)
{
	image_end_reading(image, stamp, file);
	elf_file_close(file);
}

void image_read_once(struct image *image, atomic_bool *done,
		     void (*read)(struct image *image, const struct elf_file *file))
{
	struct elf_file file;

	if (atomic_load_explicit(done, memory_order_acquire))
		return;
	image_load(image);
	pthread_mutex_lock(&image->lock);
	if (!*done && image->status.state == IMAGE_FOUND &&
	    image_reopen(image, &image->file, &file)) {
		read(image, &file);
		image_close_file(image, &image->file, &file);
	}
	*done = true;
	pthread_mutex_unlock(&image->lock);
}

/* False if the segment is not all in the file. */
static bool add_segment(struct image *image, const struct elf_file *file,
			struct image_segment segment, bool executable)
{
	if (!range_fits(segment.offset, segment.size,
			MIN((uint64_t)file->status.st_size, OFFSET_LIMIT / 4)) ||
	    !range_fits(segment.address, segment.size, UINT64_MAX))
		return !executable;
	if (segment.size && (!array_push(&image->loads, segment) ||
			     (executable && !array_push(&image->segments, segment))))
		images_out_of_memory(image->set);
	return true;
}

static int by_address(const void *a, const void *b)
{
	return ORDER(((const struct image_segment *)a)->address,
		     ((const struct image_segment *)b)->address);
}

static const char *read_segments(struct image *image, const struct elf_file *file)
{
	static const char damaged[] = "it is cut short or damaged";
	struct section section = { 0 };
	bool has_loads = false;
	GElf_Phdr header;

	for (int i = 0; i < file->header.e_phnum; i++) {
		if (!gelf_getphdr(file->elf, i, &header))
			return damaged;
		if (header.p_type != PT_LOAD)
			continue;
		if (!has_loads)
			image->first_load = header.p_vaddr;
		has_loads = true;
		if (!add_segment(image, file,
				 (struct image_segment){ header.p_offset, header.p_vaddr,
							 header.p_filesz },
				 header.p_flags & PF_X))
			return damaged;
	}
	while (elf_file_next_section(file, &section)) {
		const GElf_Shdr *own = &section.header;

		if (own->sh_type == SHT_NOBITS && strcmp(section.name, ".text") == 0)
			return NO_CODE;
		image->has_relocations |= strcmp(section.name, ".rela.text") == 0 ||
					  strcmp(section.name, ".rel.text") == 0;
		image->is_go |= strcmp(section.name, ".go.buildinfo") == 0;
		/* Older versions of `perf inject --jit` write no program headers. */
		if (!has_loads && section_is_code(&section) &&
		    !add_segment(
			    image, file,
			    (struct image_segment){ own->sh_offset, own->sh_addr, own->sh_size },
			    true))
			return damaged;
	}
	array_sort(&image->segments, by_address);
	return image->segments.count ? NULL : "it holds no code";
}

/*
 * vmlinux's first segment has its data too, which its mapping leaves out. The decoder is fast only
 * in a range of code that is mapped whole.
 */
static void add_code_sections(struct image *image, const struct elf_file *file)
{
	for (struct section section = { 0 }; elf_file_next_section(file, &section);) {
		const GElf_Shdr *own = &section.header;
		const struct image_segment *segment = image_segment_at(image, own->sh_addr);
		uint64_t into = segment ? own->sh_addr - segment->address : 0;

		if (section_is_code(&section) && segment && own->sh_size &&
		    range_fits(into, own->sh_size, segment->size))
			image_add_code(image, segment->offset + into, own->sh_size,
				       segment->offset + into);
	}
}

/* A 64-bit kernel also runs 32-bit programs, and a 32-bit perf can record on one. */
static unsigned machine_family(unsigned machine)
{
	return machine == EM_ARM ? EM_AARCH64 : machine == EM_386 ? EM_X86_64 : machine;
}

static const char *read_layout(struct image *image, const struct elf_file *file)
{
	const char *reason;

	if (!image->recorded_id.size && image->recorded_machine &&
	    machine_family(image->recorded_machine) != machine_family(file->header.e_machine))
		return "it is for another architecture";
	if (image->kind == KIND_MODULE)
		return module_load(image, file);
	if (file->header.e_type == ET_REL)
		return "it is an object file that has not been linked";
	reason = read_segments(image, file);
	if (!reason && image->kind == KIND_KERNEL)
		reason = kernel_read_reference(image, file);
	if (reason)
		return reason;
	if (image->kind == KIND_KERNEL)
		add_code_sections(image, file);
	if (image->code.count)
		return NULL;
	array_each(segment, &image->segments)
		image_add_code(image, segment->offset, segment->size, segment->offset);
	return NULL;
}

/* The first rejection is kept: it is of the place that the user is most likely to have meant. */
static bool reject(struct image *image, const char *path, enum image_state state,
		   const char *reason)
{
	image->loads.count = image->segments.count = 0;
	image->first_load = 0;
	image->has_relocations = image->is_go = false;
	if (!image->rejected_path) {
		image->rejected_path = images_format(image->set, "%s", path);
		image->status.state = state;
		image->status.reason = reason;
	}
	return false;
}

static bool accept_binary(struct lookup *lookup, const char *path)
{
	struct image *image = lookup->image;
	enum image_state state = IMAGE_UNUSABLE;
	struct elf_file file;
	const char *reason = elf_file_open(&file, path);

	if (reason && errno == ENOENT)
		return false;
	if (!reason && image->recorded_id.size &&
	    build_id_compare(&file.build_id, &image->recorded_id) != 0) {
		state = IMAGE_WRONG_BUILD;
		reason = file.build_id.size ? "it has another build ID" : "it has no build ID";
	} else if (!reason && image->code_hash && elf_file_code_hash(&file) != image->code_hash) {
		reason = "its code is not that which was counted";
	} else if (!reason) {
		reason = read_layout(image, &file);
	}
	if (allocation_failed(0))
		images_out_of_memory(image->set);
	if (errno == EIO)
		images_file_changed(image->set, path);
	if (!reason) {
		image->status.state = IMAGE_FOUND;
		image->status.reason = NULL;
		image->file_id = file.build_id;
		image->machine = file.header.e_machine;
		image->entry =
			file.header.e_entry & ~(uint64_t)isa_of_machine(image->machine)->mode_bits;
		image_stamp(image, &image->file, path, &file.status);
		image_stamp(image, &image->code_file, path, &file.status);
	}
	elf_file_close(&file);
	return !reason || reject(image, path, state, reason);
}

static const char *cure_for(const struct image *image)
{
	if (image->kind == KIND_ANONYMOUS)
		return "`perf inject --jit`";
	if (image->code_hash == CODE_REPLACED)
		return "--binary, --symfs or --search, as a copy at another path";
	if (image->kind == KIND_KERNEL)
		return "--vmlinux FILE or `perf record --kcore` (for names alone, --kallsyms FILE)";
	if (image->name[0] == '[' && image->kind == KIND_FILE && !image->recorded_id.size)
		return "a copy of that name under --search, or convert on the recording machine; "
		       "perf keeps one as ~/.debug/[vdso]/ID/vdso when it records without "
		       "--buildid-mmap (in newer versions, with --no-buildid-mmap)";
	if (image->name[0] == '[' && image->kind == KIND_FILE)
		return "--buildid-dir DIR, with the ~/.debug of the recording machine";
	return "--symfs DIR, --search DIR or --buildid-dir DIR";
}

static void load(struct image *image)
{
	struct lookup lookup = { .image = image, .accept = accept_binary };
	const struct images *images = image->set;
	const struct build_id *id = &image->recorded_id;
	struct image_status *status = &image->status;

	status->state = IMAGE_MISSING;
	status->cure = cure_for(image);
	status->kernel = image_is_kernel(image);
	status->other_build = images->binary.path && id->size && image->has_selected_name &&
			      build_id_compare(id, &images->binary.id) != 0;
	if (status->kernel)
		kernel_find_kallsyms(image);
	if (image->kind == KIND_ANONYMOUS) {
		status->state = IMAGE_ANONYMOUS;
		image_find_perf_map(image);
	} else if (image_is_stand_in(image)) {
		status->state = IMAGE_STAND_IN;
	} else if (lookup_binary(&lookup, id) || lookup_debuginfod(&lookup, id, false)) {
		status->verified = id->size > 0;
		status->patched = status->kernel;
	} else if (image_load_debug_only(image)) {
		status->state = IMAGE_UNUSABLE;
		status->reason = NO_CODE;
		status->named = status->debug_only = true;
	}
	if (status->kernel)
		kernel_use_kcore(image);
	status->path =
		unpacked_label(image->set, status->state == IMAGE_FOUND ? image->code_file.path
					   : status->debug_only		? image->file.path
									: image->rejected_path);
	status->named |= image->symbol_file != NULL;
	if (status->reason == module_needs_kallsyms)
		status->cure = "--kallsyms FILE, a copy of /proc/kallsyms that root has made";
}

void image_load_slowly(struct image *image)
{
	pthread_mutex_lock(&image->lock);
	if (!image->loaded) {
		load(image);
		image->loaded = true;
	}
	pthread_mutex_unlock(&image->lock);
}

struct image_status image_status(struct image *image)
{
	struct image_status status;

	image_load(image);
	status = image->status;
	status.verified = status.verified && !image->unverified;
	return status;
}

size_t image_segments(struct image *image, const struct image_segment **segments)
{
	image_load(image);
	*segments = image->segments.items;
	return image->segments.count;
}

uint64_t image_first_load(struct image *image)
{
	image_load(image);
	return image->first_load;
}

bool image_has_relocations(struct image *image)
{
	image_load(image);
	return image->has_relocations;
}

bool image_starts_at(struct image *image, uint64_t offset)
{
	uint64_t address;

	return image_address(image, offset, &address) && address == image->entry && address &&
	       image->kind == KIND_FILE;
}

bool image_is_go(struct image *image)
{
	image_load(image);
	return image->is_go;
}

unsigned image_machine(struct image *image)
{
	image_load(image);
	return image->machine;
}

const struct isa *image_isa(struct image *image)
{
	return isa_of_machine(image_machine(image) ? image->machine : image->recorded_machine);
}
