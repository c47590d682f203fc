/*
 * Which file was mapped, where no build ID tells: by the inode that the mapping has, or by the hash
 * of its code that a counts file has.
 */
#include "image/find/lookup.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <xxhash.h>

/* Sections and not segments, so that a stripped file has the hash of the whole one. */
uint64_t elf_file_code_hash(const struct elf_file *file)
{
	uint64_t hash = 0;

	for (struct section section = { 0 }; elf_file_next_section(file, &section);) {
		const Elf_Data *code =
			section_is_code(&section) ? section_data(section.handle) : NULL;

		if (code)
			hash = XXH3_64bits_withSeed(code->d_buf, code->d_size,
						    hash + section.header.sh_offset);
	}
	return hash ? MAX(hash, CODE_FIRST_HASH) : CODE_ANY;
}

static void read_code_hash(struct image *image, const struct elf_file *file)
{
	image->file_code_hash = elf_file_code_hash(file);
}

uint64_t image_code_hash(struct image *image)
{
	if (image->code_hash || image->kind != KIND_FILE || image_build_id(image).size)
		return image->code_hash;
	image_read_once(image, &image->has_file_code_hash, read_code_hash);
	return image->file_code_hash;
}

static bool is_newer(const struct stat *status, const struct recording_origin *origin)
{
	const struct timespec *own = &status->st_mtim, *end = &origin->written;

	return end->tv_sec && (own->tv_sec != end->tv_sec ? own->tv_sec > end->tv_sec
							  : own->tv_nsec > end->tv_nsec);
}

/*
 * The device is not compared: btrfs and overlayfs tell perf another than stat(), and a reboot can
 * change it. overlayfs may also set the inode's high bits. The number of a deleted file goes to the
 * next, with another generation; a file that is written over keeps both.
 */
static bool is_mapped_file(const char *path, const struct file_identity *identity,
			   const struct recording_origin *origin)
{
	struct stat status;
	int fd = regular_file_open(path, &status);
	long generation = 0;
	bool same;

	if (fd < 0)
		return false;
	same = (uint32_t)status.st_ino == (uint32_t)identity->inode && !is_newer(&status, origin) &&
	       (!identity->generation || ioctl(fd, FS_IOC_GETVERSION, &generation) != 0 ||
		(uint32_t)generation == (uint32_t)identity->generation);
	close(fd);
	return same;
}

/* Makes the request one for the build in that file. */
static bool take_build(struct images *images, const char *path, struct image_request *request)
{
	struct elf_file file;
	bool opened = !elf_file_open(&file, path);

	if (opened) {
		request->build_id = file.build_id;
		request->code_hash = file.build_id.size ? CODE_ANY : elf_file_code_hash(&file);
		request->file = path;
	}
	if (allocation_failed(0))
		images_out_of_memory(images);
	elf_file_close(&file);
	return opened;
}

/* NULL if it is still in its place, or nowhere under --search. */
static const char *moved_file(struct images *images, const char *path,
			      const struct file_identity *identity,
			      const struct recording_origin *origin)
{
	const char *found = tree_file_with_inode(images, identity);
	struct stat status;

	if (!found || (stat(path, &status) == 0 && status.st_dev == identity->device &&
		       status.st_ino == identity->inode))
		return NULL;
	return is_mapped_file(found, identity, origin) ? found : NULL;
}

static bool uses_file_at(const struct image *image, const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && status.st_dev == image->file.status.st_dev &&
	       status.st_ino == image->file.status.st_ino;
}

/* The path's build ID says what to use. It may be that of another file with this path. */
static enum file_match match_with_id(struct image *image, const struct image_request *request,
				     const struct file_identity *identity,
				     const struct recording_origin *origin)
{
	struct image_request there = *request;

	if (is_mapped_file(request->path, identity, origin) &&
	    take_build(image->set, request->path, &there) &&
	    build_id_compare(&there.build_id, &request->build_id) == 0)
		return MATCH_CONFIRMED;
	return MATCH_ASSUMED;
}

static enum file_match match_without_id(struct image **image, struct image_request request,
					const struct file_identity *identity,
					const struct recording_origin *origin)
{
	const struct image *found = *image;
	bool is_found = found->status.state == IMAGE_FOUND;

	if (is_found && is_mapped_file(found->file.path, identity, origin))
		return MATCH_CONFIRMED;
	if (is_mapped_file(request.path, identity, origin) &&
	    take_build(found->set, request.path, &request)) {
		*image = images_get(found->set, &request);
		return MATCH_CONFIRMED;
	}
	if (!is_found || !uses_file_at(found, request.path))
		return MATCH_ASSUMED;
	if (origin->is_this_host || (found->file.status.st_dev == identity->device &&
				     is_newer(&found->file.status, origin)))
		return MATCH_REPLACED;
	return found->is_guess ? MATCH_DOUBTFUL : MATCH_ASSUMED;
}

struct image *images_get_mapped(struct images *images, struct image_request request,
				const struct file_identity *identity,
				const struct recording_origin *origin, enum file_match *match)
{
	const char *moved = moved_file(images, request.path, identity, origin);
	struct image *image;

	*match = MATCH_CONFIRMED;
	if (moved && take_build(images, moved, &request))
		return images_get(images, &request);
	image = images_get(images, &request);
	if (!image || image->kind != KIND_FILE)
		return image;
	if (request.build_id.size) {
		*match = match_with_id(image, &request, identity, origin);
		return image;
	}
	image_load(image);
	*match = match_without_id(&image, request, identity, origin);
	return image;
}

bool image_uses_mapped_file(struct image *image, const struct file_identity *identity,
			    const struct recording_origin *origin)
{
	image_load(image);
	return image->status.state == IMAGE_FOUND &&
	       is_mapped_file(image->file.path, identity, origin);
}
