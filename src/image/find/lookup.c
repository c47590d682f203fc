#include "image/find/lookup.h"

#include <glob.h>
#include <limits.h>
#include <stdarg.h>

bool lookup_path(struct lookup *lookup, const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;
	int length;

	va_start(arguments, format);
	length = vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	return length > 0 && length < PATH_MAX && lookup->accept(lookup, path);
}

size_t build_id_spellings(const struct build_id *id, struct build_id spellings[static 4])
{
	static const uint32_t usual_sizes[] = { 8, 16, BUILD_ID_MAX };
	size_t count = 0;

	if (!id->size)
		return 0;
	spellings[count++] = *id;
	for (size_t i = 0; i < COUNT_OF(usual_sizes); i++) {
		struct build_id other = build_id_of(id->bytes, usual_sizes[i]);

		if (other.size != id->size && build_id_compare(&other, id) == 0)
			spellings[count++] = other;
	}
	return count;
}

/* ROOT/DIRECTORY/.build-id/xx/xxxx, with the suffix. */
static bool lookup_link(struct lookup *lookup, const char *root, const char *directory,
			const struct build_id *id, const char *suffix)
{
	struct build_id spellings[4];
	char text[BUILD_ID_TEXT], path[PATH_MAX];
	struct stat status;

	for (size_t i = 0, count = build_id_spellings(id, spellings); root && i < count; i++) {
		build_id_format(&spellings[i], text);
		if (snprintf(path, sizeof(path), "%s%s/.build-id/%.2s/%s%s", root, directory, text,
			     text + 2, suffix) < PATH_MAX &&
		    stat(path, &status) == 0 && !S_ISDIR(status.st_mode) &&
		    lookup->accept(lookup, path))
			return true;
	}
	return false;
}

static bool lookup_own_cache(struct lookup *lookup, const struct build_id *id, const char *suffix)
{
	const struct images *images = lookup->image->set;
	struct build_id spellings[4];
	char text[BUILD_ID_TEXT];

	if (!images->tarball)
		return lookup_link(lookup, images->cache, "", id, suffix);
	for (size_t i = 0, count = build_id_spellings(id, spellings); i < count; i++)
		if (lookup_tarball(lookup, build_id_format(&spellings[i], text), suffix))
			return true;
	return false;
}

bool lookup_cache(struct lookup *lookup, const struct build_id *id, const char *entry)
{
	const struct images *images = lookup->image->set;
	const char *name = lookup->image->name;
	char suffix[16], text[BUILD_ID_TEXT];

	snprintf(suffix, sizeof(suffix), "/%s", entry);
	if (lookup_own_cache(lookup, id, suffix) ||
	    lookup_link(lookup, images->search.symfs, "/.debug", id, suffix))
		return true;
	/* Before perf 4.8 the link led to the file itself. */
	if (lookup_own_cache(lookup, id, ""))
		return true;
	/* A copy of the cache may have lost its links. */
	if (lookup->image->kind == KIND_KERNEL)
		name = KERNEL_NAME;
	return images->cache && id->size &&
	       lookup_path(lookup, "%s/%s/%s/%s", images->cache, name + (name[0] == '/'),
			   build_id_format(id, text), entry);
}

static bool lookup_installed_kernels(struct lookup *lookup)
{
	static const char *const patterns[] = { "/boot/vmlinux*", "/usr/lib/debug/boot/vmlinux*",
						"/usr/lib/debug/lib/modules/*/vmlinux",
						"/lib/modules/*/build/vmlinux" };
	bool found = false;

	for (size_t i = 0; i < COUNT_OF(patterns) && !found; i++) {
		glob_t matches = { 0 };

		if (glob(patterns[i], 0, NULL, &matches) == GLOB_NOSPACE)
			images_out_of_memory(lookup->image->set);
		for (size_t j = 0; j < matches.gl_pathc && !found; j++)
			found = lookup->accept(lookup, matches.gl_pathv[j]);
		globfree(&matches);
	}
	return found;
}

static bool lookup_symfs(struct lookup *lookup, const char *symfs)
{
	const struct image *image = lookup->image;

	if (image->kind == KIND_KERNEL)
		return lookup_path(lookup, "%s/vmlinux", symfs) ||
		       lookup_path(lookup, "%s/boot/vmlinux", symfs);
	array_each(path, &image->paths)
		if (lookup_path(lookup, "%s/%s", symfs, *path + (**path == '/')))
			return true;
	return false;
}

static bool lookup_options(struct lookup *lookup, const struct build_id *id)
{
	const struct image *image = lookup->image;
	const struct images *images = image->set;
	bool same_build =
		id->size ? build_id_compare(id, &images->binary.id) == 0
			 : image->code_hash && image->code_hash == images->binary.code_hash;

	if (images->binary.path && (same_build || image->has_selected_name) &&
	    lookup->accept(lookup, images->binary.path))
		return true;
	if (image->kind == KIND_KERNEL && images->search.vmlinux &&
	    lookup->accept(lookup, images->search.vmlinux))
		return true;
	return images->search.symfs && lookup_symfs(lookup, images->search.symfs);
}

bool lookup_binary(struct lookup *lookup, const struct build_id *id)
{
	struct image *image = lookup->image;
	char buffer[256];

	if (lookup_options(lookup, id) ||
	    lookup_cache(lookup, id, strncmp(image->name, "[vdso", 5) == 0 ? "vdso" : "elf") ||
	    lookup_tree_by_id(lookup, id) ||
	    (image->very_file && lookup->accept(lookup, image->very_file)))
		return true;
	/* With an ID, a namesake can only serve as the file to blame, and one is enough. */
	array_each(path, &image->paths)
		if (((!id->size || image->status.state == IMAGE_MISSING) &&
		     lookup_tree_by_name(lookup, disk_name(image, *path, buffer), *path)) ||
		    lookup_in_apk(lookup, *path, id->size > 0))
			return true;
	/* --symfs says that the recording is from elsewhere: only an ID can vouch for our files. */
	if (image->set->search.symfs && !id->size && !image->code_hash)
		return false;
	if (!image->loaded)
		image->is_guess = true;
	array_each(path, &image->paths)
		if (**path == '/' && lookup->accept(lookup, *path))
			return true;
	if (!id->size)
		return false;
	/* The recorded path of a module is a guess by the recorder, or no path at all. */
	if (image->kind == KIND_MODULE)
		return lookup_symfs_by_name(lookup, disk_name(image, image->name, buffer),
					    image->name);
	return image->kind == KIND_KERNEL && lookup_installed_kernels(lookup);
}

bool lookup_debug_by_id(struct lookup *lookup, const struct build_id *id)
{
	const struct images *images = lookup->image->set;

	return lookup_link(lookup, images->search.symfs, "/usr/lib/debug", id, ".debug") ||
	       lookup_cache(lookup, id, "debug") || lookup_own_cache(lookup, id, ".debug") ||
	       lookup_link(lookup, "", "/usr/lib/debug", id, ".debug") ||
	       lookup_tree_by_id(lookup, id);
}

static int directory_length(const char *path)
{
	return (int)(path_file_name(path) - path);
}

bool lookup_debug_by_link(struct lookup *lookup, const char *link)
{
	const struct image *image = lookup->image;
	const char *found = image->file.path, *recorded = image->name;
	const char *root = image->set->search.symfs ? image->set->search.symfs : "";

	return lookup_path(lookup, "%.*s%s", directory_length(found), found, link) ||
	       lookup_path(lookup, "%.*s.debug/%s", directory_length(found), found, link) ||
	       lookup_path(lookup, "%s%.*s%s", root, directory_length(recorded), recorded, link) ||
	       lookup_path(lookup, "%s/usr/lib/debug%.*s%s", root, directory_length(recorded),
			   recorded, link) ||
	       lookup_tree_by_name(lookup, link, link);
}
