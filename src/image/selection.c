/* What --binary names. */
#include "image/image_internal.h"

#include <errno.h>

/* Takes `path`, which is NULL if memory ran out. Returns why it is no binary, or NULL. */
static const char *use_file(struct images *images, char *path)
{
	struct elf_file file;
	const char *reason = path ? elf_file_open(&file, path) : "memory ran out";

	if (reason) {
		if (errno == ENOMEM)
			images_out_of_memory(images);
		free(path);
		return reason;
	}
	images->binary.path = path;
	images->binary.id = file.build_id;
	images->binary.code_hash = file.build_id.size ? CODE_ANY : elf_file_code_hash(&file);
	elf_file_close(&file);
	return NULL;
}

bool selection_parse(struct images *images, struct error *error)
{
	const char *binary = images->search.binary, *symfs = images->search.symfs, *reason;

	if (!binary)
		return true;
	images->binary.name = path_file_name(binary);
	reason = use_file(images, images_format(images, "%s", binary));
	if (!reason)
		return true;
	if (!strchr(binary, '/')) {
		images->binary.id = build_id_parse(strlen(binary) >= 8 ? binary : "");
		return true;
	}
	/* It may be the path as it was recorded. */
	if (symfs && !use_file(images, images_format(images, "%s/%s", symfs, binary)))
		return true;
	return images_check(images, error) &&
	       fail(error, ERROR_INPUT, "cannot use --binary %s: %s", binary, reason);
}

const char *disk_name(const struct image *image, const char *path, char buffer[static 256])
{
	if (image->kind == KIND_KERNEL)
		return "vmlinux";
	if (image->kind != KIND_MODULE || path[0] != '[')
		return path_file_name(path);
	/* perf writes [NAME] for a module whose file it did not find. */
	snprintf(buffer, 256, "%.*s.ko", (int)MIN(strcspn(path + 1, "]"), 250), path + 1);
	return buffer;
}

bool selection_has_name(const struct image *image, const char *path)
{
	const char *name = image->set->binary.name;
	char buffer[256];

	return name && (strcmp(name, disk_name(image, path, buffer)) == 0 ||
			strcmp(name, path_file_name(path)) == 0 ||
			(image->kind == KIND_KERNEL && strcmp(name, KERNEL_NAME) == 0));
}

bool image_selected(struct image *image)
{
	const struct images *images = image->set;
	bool named;

	if (!images->binary.name)
		return true;
	if (images->binary.code_hash && image_code_hash(image) == images->binary.code_hash)
		return true;
	if (image_is_stand_in(image) || (image->code_hash && images->binary.path))
		return false;
	if (images->binary.id.size) {
		struct build_id id = image_build_id(image);

		if (build_id_compare(&id, &images->binary.id) == 0)
			return true;
	}
	if (images->binary.path && image->recorded_id.size)
		return false;
	pthread_mutex_lock(&image->lock);
	named = image->has_selected_name;
	pthread_mutex_unlock(&image->lock);
	return named;
}
