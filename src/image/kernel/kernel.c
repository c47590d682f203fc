#include "image/kernel/kernel.h"

#include "base/reader.h"
#include "image/find/lookup.h"
#include "image/kernel/address_list.h"
#include "image/kernel/patch_tables.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

/*
 * Without vmlinux, offsets count from the reference symbol, which is given an offset that no file
 * has. A counts file made that way then gets no names from a vmlinux, instead of wrong ones.
 */
#define REFERENCE_OFFSET (OFFSET_LIMIT / 2)
#define KERNEL_REACH (OFFSET_LIMIT / 4)
#define SMALLEST_PAGE UINT64_C(4096)

static const char *reference_symbol(const struct image *image)
{
	const char *name = image->kind == KIND_KERNEL ? image->name + strlen(KERNEL_NAME) : "";

	return *name ? name : "_stext";
}

/* The global ones come last, but are far fewer, so they are searched first. */
bool symbols_find(const struct elf_file *file, const struct wanted_symbol *wanted, size_t count)
{
	struct symbol_reader symbols = symbols_of(file);
	int globals = (int)MIN(symbols.section.header.sh_info, INT_MAX);
	size_t found = 0;

	for (int pass = 0; pass < 2; pass++) {
		symbols.next = pass ? 0 : globals;
		while (found < count && (!pass || symbols.next < globals) &&
		       symbols_next(&symbols)) {
			for (const struct wanted_symbol *own = wanted; own < wanted + count;
			     own++) {
				if (*own->address || *symbols.name != *own->name ||
				    strcmp(symbols.name, own->name) != 0)
					continue;
				*own->address = symbols.symbol.st_value;
				if (own->size)
					*own->size = symbols.symbol.st_size;
				found += *own->address != 0;
			}
		}
	}
	return symbols.section.handle != NULL;
}

const char *kernel_read_reference(struct image *image, const struct elf_file *file)
{
	const char *wanted = reference_symbol(image);
	struct landmarks *own = &image->landmarks;
	const struct wanted_symbol symbols[] = {
		{ wanted, &image->link_reference, NULL },
		{ "__start___jump_table", &own->jump_table, NULL },
		{ "__stop___jump_table", &own->jump_table_end, NULL },
		{ NOP_CALLBACK, &own->nop_callback, NULL },
		{ "spectre_v4_patch_fw_mitigation_enable", &own->spectre_callback, NULL },
		{ "cpu_mitigations_off", &own->mitigations_off, NULL },
		{ "cpu_switch_to", &own->switch_registers, NULL },
		{ "__switch_to", &own->switch_to.address, &own->switch_to.size },
		{ "spectre_v4_enable_task_mitigation", &own->task_mitigation.address,
		  &own->task_mitigation.size },
	};
	struct section section;

	image->link_reference = 0;
	image->landmarks = (struct landmarks){ 0 };
	if (symbols_find(file, symbols, COUNT_OF(symbols))) {
		if (image->link_reference)
			return NULL;
	} else if (strcmp(wanted, "_text") == 0) {
		image->link_reference = image->first_load;
		return NULL;
	} else if (strcmp(wanted, "_stext") == 0 && elf_file_section(file, ".text", &section)) {
		image->link_reference = section.header.sh_addr;
		return NULL;
	}
	return "it lacks the symbol that locates the kernel";
}

uint64_t image_kernel_reference(struct image *image, const char *path, uint64_t address)
{
	pthread_mutex_lock(&image->lock);
	array_each(spelling, &image->spellings)
		if (address && strcmp(spelling->path, path) == 0)
			address += image->link_reference - spelling->link_reference;
	pthread_mutex_unlock(&image->lock);
	return address;
}

bool kernel_region(const struct image *image, uint64_t reference, uint64_t address,
		   struct image_segment *region)
{
	uint64_t slide = reference - image->link_reference;
	const struct image_segment *segment;

	if (!image->file.path) {
		*region = (struct image_segment){ REFERENCE_OFFSET - KERNEL_REACH,
						  reference - KERNEL_REACH, 2 * KERNEL_REACH };
		return address - region->address < region->size;
	}
	segment = image_segment_at(image, address - slide);
	if (!segment)
		return false;
	*region = *segment;
	region->address += slide;
	return true;
}

/* Only kallsyms can tell where it was. Without one, its offsets are those that no file has. */
bool kernel_unlocated_region(const struct image *image, uint64_t address,
			     struct image_segment *region)
{
	static const uint64_t lowest_of_32_bits = 0xc0000000;

	if (image->kallsyms_reference)
		return kernel_region(image, image->kallsyms_reference, address, region);
	*region = (struct image_segment){ REFERENCE_OFFSET + KERNEL_REACH,
					  address - address % KERNEL_REACH, KERNEL_REACH };
	return address >> 63 || (address >= lowest_of_32_bits && address <= UINT32_MAX);
}

bool kernel_kallsyms_offset(const struct image *image, uint64_t address, uint64_t *offset)
{
	struct image_segment region;

	if (image->kind == KIND_MODULE) {
		*offset = address - image->module_start;
		return address >= image->module_start && address < image->module_end;
	}
	if (!kernel_region(image, image->kallsyms_reference, address, &region))
		return false;
	*offset = region.offset + (address - region.address);
	return true;
}

bool kernel_module_is(const struct image *image, const char *name)
{
	const char *own = path_file_name(image->name);

	for (own += *own == '['; *name; own++, name++)
		if ((*own == '-' ? '_' : *own) != *name)
			return false;
	return !*own || *own == ']' || *own == '.';
}

/*
 * The kallsyms may be from another boot. A module starts on a page, so that still tells where .text
 * lies in its page, and the estimate tells which page that is.
 */
uint64_t module_text_address(const struct image *image, uint64_t start, uint64_t end)
{
	struct text_position text = image->text;
	uint64_t lowest = text.estimate - MIN(text.estimate, SMALLEST_PAGE / 2);

	if (!text.by_kallsyms)
		return start + text.estimate;
	if (text.by_kallsyms >= start && text.by_kallsyms < end &&
	    text.by_kallsyms - start < text.estimate + SMALLEST_PAGE)
		return text.by_kallsyms;
	return start + lowest + (text.by_kallsyms - lowest) % SMALLEST_PAGE;
}

/* A kallsyms that was read without privilege has zeros for addresses, and is passed over. */
static bool accept_kallsyms(struct lookup *lookup, const char *path)
{
	struct image *image = lookup->image;
	struct kallsyms_entry entry;
	struct listing listing;
	bool found = false;

	listing_open(&listing, image->set, path);
	while (!found && listing_next_kallsyms(&listing, &entry))
		found = !entry.module && strcmp(entry.name, reference_symbol(image)) == 0;
	listing_close(&listing);
	if (!found || !entry.address)
		return false;
	image->kallsyms_reference = entry.address;
	image->symbol_file = images_format(image->set, "%s", path);
	return true;
}

bool host_runs_kernel(const struct build_id *id)
{
	uint8_t notes[4096];
	struct stat status;
	int fd = id->size ? regular_file_open("/sys/kernel/notes", &status) : -1;
	ssize_t size = fd < 0 ? 0 : read(fd, notes, sizeof(notes));
	struct reader reader = reader_of(notes, size > 0 ? (size_t)size : 0);

	if (fd >= 0)
		close(fd);
	while (reader.left) {
		uint64_t name_size = read_u32(&reader), value_size = read_u32(&reader);
		uint32_t type = read_u32(&reader);
		const uint8_t *name = read_bytes(&reader, (name_size + 3) & ~UINT64_C(3));
		const uint8_t *value = read_bytes(&reader, (value_size + 3) & ~UINT64_C(3));

		if (!reader.overrun && type == NT_GNU_BUILD_ID && name_size == 4 &&
		    memcmp(name, "GNU", 4) == 0) {
			struct build_id own = build_id_of(value, (size_t)value_size);

			return build_id_compare(&own, id) == 0;
		}
	}
	return false;
}

void kernel_find_kallsyms(struct image *image)
{
	struct lookup lookup = { .image = image, .accept = accept_kallsyms };
	const struct image_search *search = &image->set->search;

	if ((search->kallsyms && accept_kallsyms(&lookup, search->kallsyms)) ||
	    (image->kcore_directory &&
	     lookup_path(&lookup, "%s/kallsyms", image->kcore_directory)) ||
	    (search->symfs && lookup_path(&lookup, "%s/proc/kallsyms", search->symfs)) ||
	    lookup_cache(&lookup, &image->kernel_id, "kallsyms"))
		return;
	if (host_runs_kernel(&image->kernel_id))
		accept_kallsyms(&lookup, "/proc/kallsyms");
}

/* The run-time address of the kernel's reference symbol in the boot that kcore is from, or 0. */
static uint64_t kcore_reference(struct image *image)
{
	struct image probe = { .set = image->set, .kind = KIND_KERNEL, .name = image->name };
	struct lookup lookup = { .image = &probe, .accept = accept_kallsyms };

	lookup_path(&lookup, "%s/kallsyms", image->kcore_directory);
	free(probe.symbol_file);
	return probe.kallsyms_reference;
}

/* Where a module's .text was in that boot, from a copy of /proc/modules. */
static struct image_segment kcore_module(struct image *image)
{
	char *path = images_format(image->set, "%s/modules", image->kcore_directory);
	struct image_segment text = { 0 };
	struct module_entry entry;
	struct listing listing;

	if (!path)
		return text;
	listing_open(&listing, image->set, path);
	while (listing_next_module(&listing, &entry)) {
		uint64_t end = entry.address + entry.size,
			 start = module_text_address(image, entry.address, end);

		if (kernel_module_is(image, entry.name) && start < end)
			text = (struct image_segment){ 0, start, MIN(end - start, KERNEL_REACH) };
	}
	listing_close(&listing);
	free(path);
	return text;
}

/* Adds what kcore holds of a region of run-time addresses. */
static void take_from_kcore(struct image *image, const struct elf_file *kcore,
			    struct image_segment region)
{
	GElf_Phdr header;

	for (int i = 0; i < kcore->header.e_phnum && gelf_getphdr(kcore->elf, i, &header); i++) {
		/* The region may wrap around the end of the address space. */
		bool starts_inside = header.p_vaddr - region.address < region.size;
		uint64_t start = starts_inside ? header.p_vaddr : region.address;
		uint64_t into_region = start - region.address, into_file = start - header.p_vaddr;
		struct image_segment part = { region.offset + into_region, start, 0 };

		if (header.p_type != PT_LOAD || into_file >= header.p_filesz ||
		    !range_fits(header.p_offset, header.p_filesz, (uint64_t)kcore->status.st_size))
			continue;
		part.size = MIN(region.size - into_region, header.p_filesz - into_file);
		if (!part.size ||
		    !image_add_code(image, part.offset, part.size, header.p_offset + into_file) ||
		    image->file.path)
			continue;
		if (image->kind == KIND_MODULE)
			part.address = part.offset;
		if (!array_push(&image->loads, part) || !array_push(&image->segments, part))
			images_out_of_memory(image->set);
	}
}

static bool overlaps_code(const struct image *image, const struct code_range *range)
{
	array_each(own, &image->code)
		if (own->start < range->end && range->start < own->end)
			return true;
	return false;
}

static void take_kernel_from_kcore(struct image *image, const struct elf_file *kcore,
				   const struct image *from_file)
{
	uint64_t reference = kcore_reference(image);
	struct image_segment region;

	if (!reference)
		return;
	if (!image->file.path) {
		kernel_region(image, reference, reference, &region);
		take_from_kcore(image, kcore, region);
		return;
	}
	array_each(range, &from_file->code) {
		array_each(segment, &image->segments) {
			uint64_t into = range->start - segment->offset;

			region = (struct image_segment){ range->start,
							 segment->address + into + reference -
								 image->link_reference,
							 range->end - range->start };
			if (into < segment->size)
				take_from_kcore(image, kcore, region);
		}
	}
	/* perf copies the main text alone. The trampoline is elsewhere, and has no branch to patch.
	 */
	array_each(range, &from_file->code)
		if (image->code.count && !overlaps_code(image, range) &&
		    image_add_code(image, range->start, range->end - range->start,
				   range->file_offset))
			array_last(&image->code)->not_in_kcore = true;
}

/* The running kernel's own bytes take the place of the file's, whose addresses and symbols stay. */
static void use_kcore(struct image *image, const char *path)
{
	struct image from_file = { .code = image->code };
	struct elf_file kcore;

	if (elf_file_open(&kcore, path)) {
		if (errno == ENOMEM)
			images_out_of_memory(image->set);
		return;
	}
	memset(&image->code, 0, sizeof(image->code));
	if (image->kind == KIND_MODULE)
		take_from_kcore(image, &kcore, kcore_module(image));
	else
		take_kernel_from_kcore(image, &kcore, &from_file);
	if (image->code.count) {
		image_free_code(&from_file);
		image_stamp(image, &image->code_file, path, &kcore.status);
		image->machine = kcore.header.e_machine;
		image->status.state = IMAGE_FOUND;
		image->status.reason = NULL;
		image->status.patched = false;
		image->status.verified = image->recorded_id.size > 0;
	} else {
		image_free_code(image);
		image->code = from_file.code;
	}
	elf_file_close(&kcore);
}

void kernel_use_kcore(struct image *image)
{
	char path[PATH_MAX];

	if (image->kcore_directory &&
	    snprintf(path, sizeof(path), "%s/kcore", image->kcore_directory) < PATH_MAX)
		use_kcore(image, path);
}
