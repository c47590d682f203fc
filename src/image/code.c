/* From run-time addresses to offsets, and from offsets to instruction bytes. */
#include "base/reader.h"
#include "image/kernel/kernel.h"

#include <errno.h>
#include <unistd.h>

enum {
	CHUNK_SIZE = 8 << 10,
	CHUNK_OVERLAP = 4, /* so that no T32 instruction is split */
};

static size_t chunk_index(const struct code_range *range, uint64_t offset)
{
	return (size_t)(offset / CHUNK_SIZE - range->start / CHUNK_SIZE);
}

bool image_add_code(struct image *image, uint64_t offset, uint64_t size, uint64_t file_offset)
{
	struct code_range range = { .start = offset,
				    .end = offset + size,
				    .file_offset = file_offset };

	range.chunks = calloc(chunk_index(&range, range.end) + 1, sizeof(*range.chunks));
	if (range.chunks && array_push(&image->code, range))
		return true;
	free(range.chunks);
	return images_out_of_memory(image->set);
}

void image_free_code(struct image *image)
{
	array_each(range, &image->code) {

		free(range->chunks);
		free(range->bytes);
	}
	array_free(&image->code);
}

/*
 * The chunks of all images lie end to end, so that a large program's are in huge pages. Also takes
 * the descriptor that was kept, if it is of this file; else that is -1.
 */
static uint8_t *allocate_chunk(struct images *images, size_t size, const struct file_stamp *stamp,
			       int *fd)
{
	uint8_t *bytes;

	pthread_mutex_lock(&images->code_lock);
	bytes = arena_take(&images->code, size);
	*fd = bytes && images->open_file == stamp ? images->open_fd : -1;
	if (*fd >= 0)
		images->open_file = NULL;
	pthread_mutex_unlock(&images->code_lock);
	return bytes;
}

void images_keep_open(struct images *images, const struct file_stamp *stamp, int fd)
{
	pthread_mutex_lock(&images->code_lock);
	if (images->open_file)
		close(images->open_fd);
	images->open_file = stamp;
	images->open_fd = fd;
	pthread_mutex_unlock(&images->code_lock);
}

static uint8_t *read_chunk(struct image *image, const struct file_stamp *stamp,
			   uint64_t file_offset, size_t size)
{
	int fd = -1;
	uint8_t *bytes = stamp->path ? allocate_chunk(image->set, size, stamp, &fd) : NULL;
	struct stat status;
	bool complete;

	if (!bytes) {
		images_out_of_memory(image->set);
		return NULL;
	}
	if (fd < 0)
		fd = regular_file_open(stamp->path, &status);
	complete = fd >= 0 && pread(fd, bytes, size, (off_t)file_offset) == (ssize_t)size &&
		   file_is_unchanged(fd, stamp);
	if (fd >= 0)
		images_keep_open(image->set, stamp, fd);
	if (complete)
		return bytes;
	images_file_changed(image->set, stamp->path);
	return NULL;
}

static struct code chunk_code(struct image *image, const struct code_range *range, uint64_t offset)
{
	_Atomic(uint8_t *) *slot = &range->chunks[chunk_index(range, offset)];
	uint8_t *bytes = atomic_load_explicit(slot, memory_order_acquire), *first = NULL;
	uint64_t aligned = offset - offset % CHUNK_SIZE;
	uint64_t start = MAX(aligned, range->start);
	uint64_t end = MIN(aligned + CHUNK_SIZE + CHUNK_OVERLAP, range->end);

	if (!bytes) {
		bytes = read_chunk(image, range->not_in_kcore ? &image->file : &image->code_file,
				   range->file_offset + (start - range->start),
				   (size_t)(end - start));
		if (!bytes)
			return (struct code){ 0 };
		/* Another thread may have read it too. */
		if (!atomic_compare_exchange_strong(slot, &first, bytes))
			bytes = first;
	}
	return (struct code){ bytes + (offset - start), (size_t)(end - offset), range->start,
			      range->end };
}

struct code image_code(struct image *image, uint64_t offset)
{
	image_load(image);
	array_each(range, &image->code) {
		if (offset < range->start || offset >= range->end)
			continue;
		if (!range->bytes)
			return chunk_code(image, range, offset);
		return (struct code){ range->bytes + (offset - range->start),
				      (size_t)(range->end - offset), range->start, range->end };
	}
	return (struct code){ 0 };
}

uint32_t image_instruction(struct image *image, uint64_t offset)
{
	struct code code = image_code(image, offset);

	return read_u32(&(struct reader){ code.bytes, code.size, false });
}

bool image_address(struct image *image, uint64_t offset, uint64_t *address)
{
	image_load(image);
	array_each(segment, &image->loads) {
		if (offset - segment->offset < segment->size) {
			*address = segment->address + (offset - segment->offset);
			return true;
		}
	}
	return false;
}

const struct image_segment *image_segment_at(const struct image *image, uint64_t address)
{
	array_each(segment, &image->segments)
		if (address - segment->address < segment->size)
			return segment;
	return NULL;
}

bool image_offset(struct image *image, uint64_t address, uint64_t *offset)
{
	const struct image_segment *segment;

	image_load(image);
	segment = image_segment_at(image, address);
	if (segment)
		*offset = segment->offset + (address - segment->address);
	return segment != NULL;
}

static uint64_t mapped_text(const struct image *module, const struct image_mapping *mapping)
{
	return mapping->offset ? mapping->offset
			       : module_text_address(module, mapping->start - mapping->skipped,
						     mapping->end);
}

uint64_t image_kernel_address(struct image *image, const struct image_mapping *mapping,
			      uint64_t offset)
{
	uint64_t start = mapping->start - mapping->skipped, address;
	uint64_t reference = mapping->offset ? mapping->offset : start;

	if (!image_address(image, offset, &address))
		return 0;
	if (image->kind == KIND_MODULE)
		return mapped_text(image, mapping) + address;
	reference = reference ? reference : image->kallsyms_reference;
	return reference ? address + reference - image->link_reference : 0;
}

/* Finds the region of run-time addresses around `address` whose offsets run in step with them. */
static bool find_region(struct image *image, const struct image_mapping *mapping, uint64_t address,
			struct image_segment *region)
{
	uint64_t start = mapping->start - mapping->skipped, unset = 0;

	switch (image->kind) {
	case KIND_KERNEL:
		if (mapping->offset || start
			    ? kernel_region(image, mapping->offset ? mapping->offset : start,
					    address, region)
			    : kernel_unlocated_region(image, address, region))
			return true;
		if (!image_has_trampoline_at(image, address))
			return false;
		*region = image->trampoline;
		return true;
	case KIND_MODULE:
		*region = (struct image_segment){ 0, mapped_text(image, mapping), OFFSET_LIMIT };
		if (!image->module_start) {
			atomic_compare_exchange_strong(&image->module_end, &unset, mapping->end);
			unset = 0;
			atomic_compare_exchange_strong(&image->module_start, &unset,
						       region->address);
		}
		return true;
	case KIND_ANONYMOUS:
		*region =
			(struct image_segment){ 0, address - address % OFFSET_LIMIT, OFFSET_LIMIT };
		return true;
	default:
		*region = (struct image_segment){ mapping->offset, start,
						  OFFSET_LIMIT - mapping->offset };
		return mapping->offset < OFFSET_LIMIT;
	}
}

bool image_view(struct image *image, const struct image_mapping *mapping, uint64_t address,
		struct image_view *view)
{
	struct image_segment region;
	uint64_t into, offset, before, after;

	if (address < mapping->start || address >= mapping->end)
		return false;
	image_load(image);
	if (!find_region(image, mapping, address, &region))
		return false;
	into = address - region.address;
	if (into >= region.size)
		return false;
	offset = region.offset + into;
	before = MIN(into, address - mapping->start);
	after = MIN(region.size - into, mapping->end - address);
	*view = (struct image_view){
		.start = address - before,
		.end = address + after,
		.bias = place_of(image->id, offset) - address,
	};
	return true;
}
