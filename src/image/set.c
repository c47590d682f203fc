/* The set of images: which requests mean the same binary. */
#include "base/text.h"
#include "image/find/lookup.h"
#include "image/find/perf_map.h"
#include "image/find/unpack.h"
#include "image/image_internal.h"

#include <inttypes.h>

struct later_path {
	const struct image *image;
	const char *path;
};

bool images_out_of_memory(struct images *images)
{
	pthread_mutex_lock(&images->failure_lock);
	(void)fail_memory(&images->failure);
	pthread_mutex_unlock(&images->failure_lock);
	return false;
}

bool images_file_changed(struct images *images, const char *path)
{
	pthread_mutex_lock(&images->failure_lock);
	error_set(&images->failure, ERROR_INPUT,
		  "%s changed or became unreadable while it was in use", path);
	pthread_mutex_unlock(&images->failure_lock);
	return false;
}

bool images_cannot_unpack(struct images *images, const char *label)
{
	pthread_mutex_lock(&images->failure_lock);
	error_set(&images->failure, ERROR_INPUT, "cannot unpack %s in $TMPDIR: %m", label);
	pthread_mutex_unlock(&images->failure_lock);
	return false;
}

bool images_check(struct images *images, struct error *error)
{
	bool sound;

	pthread_mutex_lock(&images->failure_lock);
	sound = images->failure.kind == ERROR_NONE;
	if (!sound)
		error_set(error, images->failure.kind, "%s", images->failure.message);
	pthread_mutex_unlock(&images->failure_lock);
	return sound;
}

char *images_format(struct images *images, const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0) {
		text = NULL;
		images_out_of_memory(images);
	}
	va_end(arguments);
	return text;
}

static bool check_option(const char *option, const char *path, bool directory, struct error *error)
{
	struct stat status;

	if (!path)
		return true;
	if (stat(path, &status) != 0)
		return fail(error, ERROR_INPUT, "%s %s: %m", option, path);
	if (directory ? !S_ISDIR(status.st_mode) : !S_ISREG(status.st_mode))
		return fail(error, ERROR_INPUT, "%s %s: it is not a %s", option, path,
			    directory ? "directory" : "regular file");
	return true;
}

/* A mistyped path would otherwise show only as a missing binary. A cache need not exist yet. */
static bool check_options(const struct image_search *search, struct error *error)
{
	for (size_t i = 0; i < search->directory_count; i++)
		if (!check_option("--search", search->directories[i], true, error))
			return false;
	return check_option("--symfs", search->symfs, true, error) &&
	       check_option("--vmlinux", search->vmlinux, false, error) &&
	       check_option("--kallsyms", search->kallsyms, false, error);
}

static const char *unless_empty(const char *text)
{
	return text && *text ? text : NULL;
}

static bool open_cache(struct images *images, struct error *error)
{
	const char *chosen = images->search.buildid_dir, *home = unless_empty(getenv("HOME"));
	struct stat status;

	if (chosen && stat(chosen, &status) == 0 && S_ISREG(status.st_mode))
		return tarball_read(images, chosen, error);
	if (chosen)
		images->cache = images_format(images, "%s", chosen);
	else if (home)
		images->cache = images_format(images, "%s/.debug", home);
	return true;
}

static void start_libelf(void)
{
	elf_version(EV_CURRENT);
}

struct images *images_new(const struct image_search *search, struct error *error)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct images *images = calloc(1, sizeof(*images));

	if (!images) {
		(void)fail_memory(error);
		return NULL;
	}
	pthread_once(&once, start_libelf);
	pthread_mutex_init(&images->lock, NULL);
	pthread_mutex_init(&images->tree_lock, NULL);
	pthread_mutex_init(&images->code_lock, NULL);
	pthread_mutex_init(&images->failure_lock, NULL);
	pthread_mutex_init(&images->unpack_lock, NULL);
	images->later_paths = SET_OF(struct later_path);
	images->search = *search;
	images->search.binary = unless_empty(search->binary);
	images->search.symfs = unless_empty(search->symfs);
	images->search.vmlinux = unless_empty(search->vmlinux);
	images->search.kallsyms = unless_empty(search->kallsyms);
	images->search.buildid_dir = unless_empty(search->buildid_dir);
	if (check_options(&images->search, error) && open_cache(images, error) &&
	    selection_parse(images, error) && images_check(images, error))
		return images;
	images_free(images);
	return NULL;
}

static void image_free(struct image *image)
{
	if (image->stored_symbols)
		image->stored_symbols->free(image->stored_symbols);
	if (image->free_names)
		image->free_names(image);
	image_free_code(image);
	array_free(&image->paths);
	array_free(&image->spellings);
	array_free(&image->call_sites);
	array_free(&image->patches);
	array_free(&image->patches_before);
	array_free(&image->exports);
	array_free(&image->loads);
	array_free(&image->segments);
	free(image->file.path);
	free(image->code_file.path);
	free(image->debug_file.path);
	free(image->rejected_path);
	free(image->symbol_file);
	pthread_mutex_destroy(&image->lock);
	free(image);
}

void images_free(struct images *images)
{
	if (!images)
		return;
	images_keep_open(images, NULL, -1);
	for (uint32_t id = 1; id <= images->count; id++)
		image_free(images_at(images, id));
	for (size_t i = 0; i < COUNT_OF(images->pages); i++)
		free(images->pages[i]);
	tree_free(images->tree);
	tree_free(images->symfs_tree);
	apks_free(images->apks);
	perf_maps_free(images->perf_maps);
	tarball_free(images->tarball);
	unpacked_free(images);
	pthread_mutex_destroy(&images->unpack_lock);
	table_free(&images->later_paths);
	names_free(&images->strings);
	names_free(&images->keys);
	array_free(&images->by_key);
	free(images->cache);
	free(images->binary.path);
	pthread_mutex_destroy(&images->lock);
	pthread_mutex_destroy(&images->tree_lock);
	arena_free(&images->code);
	pthread_mutex_destroy(&images->code_lock);
	pthread_mutex_destroy(&images->failure_lock);
	free(images);
}

static enum image_kind kind_of(const struct image_request *request)
{
	static const char *const anonymous[] = { "//anon",  "/anon_hugepage", "/dev/zero",
						 "/memfd:", "/SYSV",	      "/dev/ashmem",
						 "[anon",   "[heap]",	      "[stack" };

	if (strncmp(request->path, KERNEL_NAME, strlen(KERNEL_NAME)) == 0)
		return KIND_KERNEL;
	if (request->kernel)
		return KIND_MODULE;
	if (request->forked_from)
		return KIND_ANONYMOUS;
	for (size_t i = 0; i < COUNT_OF(anonymous) && !request->build_id.size; i++)
		if (strncmp(request->path, anonymous[i], strlen(anonymous[i])) == 0)
			return KIND_ANONYMOUS;
	return request->huge_pages && !request->build_id.size ? KIND_ANONYMOUS : KIND_FILE;
}

bool image_request_is_anonymous(const struct image_request *request)
{
	return kind_of(request) == KIND_ANONYMOUS;
}

size_t image_path_length(const char *path)
{
	static const char deleted[] = " (deleted)";
	size_t length = strlen(path), suffix = strlen(deleted);

	return length > suffix && strcmp(path + length - suffix, deleted) == 0 ? length - suffix
									       : length;
}

static const char *intern_path(struct images *images, const char *path)
{
	size_t length = image_path_length(path);
	const char *interned;
	char *copy;

	if (!path[length])
		return names_intern(&images->strings, path);
	copy = strndup(path, length);
	interned = copy ? names_intern(&images->strings, copy) : NULL;
	free(copy);
	return interned;
}

/* Frees the key. The slot lasts until the next call. */
static struct image **slot_of_key(struct images *images, struct text *key)
{
	uint32_t index = 0;
	bool stored = !key->failed && array_reserve(&images->by_key, 1) &&
		      names_index(&images->keys, text_string(key), &index);

	text_free(key);
	if (!stored)
		return NULL;
	if (index == images->by_key.count)
		images->by_key.items[images->by_key.count++] = NULL;
	return &images->by_key.items[index];
}

/* Where the image that a request means is kept. */
static struct image **slot_of(struct images *images, const struct image_request *request)
{
	enum image_kind kind = kind_of(request);
	struct build_id padded = request->build_id;
	bool has_id = padded.size > 0;
	char id[BUILD_ID_TEXT];
	struct text key = { 0 };

	padded.size = has_id ? BUILD_ID_MAX : 0;
	text_printf(&key, "%d %s %" PRId32 " %d", kind, build_id_format(&padded, id),
		    kind == KIND_ANONYMOUS ? request->pid : 0,
		    kind == KIND_MODULE && request->text_is_located);
	/* The kernel's name holds the symbol that its mappings refer to. */
	if (!has_id || kind == KIND_KERNEL)
		text_printf(&key, " %u %s", has_id || request->code_hash ? 0 : request->machine,
			    request->path);
	if (request->code_hash)
		text_printf(&key, "\n%" PRIx64, request->code_hash);
	/* In kcore a module is relocated, so its code is right for that boot alone. */
	if (request->kcore_directory && (kind == KIND_MODULE || (kind == KIND_KERNEL && !has_id)))
		text_printf(&key, "\n%s", request->kcore_directory);
	if (request->perf_map || request->forked_from)
		text_printf(&key, "\n%" PRIu32 " %s",
			    request->forked_from ? request->forked_from->id : 0,
			    request->perf_map ? request->perf_map : "");
	return slot_of_key(images, &key);
}

static bool add_new_path(struct image *image, const char *path)
{
	bool added;

	pthread_mutex_lock(&image->lock);
	added = array_push(&image->paths, path);
	if (added && (!image->first_path || strcmp(path, image->first_path) < 0)) {
		image->first_path = path;
		if (image->name && image->set->holds_names)
			image->set->has_held_names = true;
		else
			image->name = path;
	}
	image->has_selected_name |= selection_has_name(image, path);
	pthread_mutex_unlock(&image->lock);
	return added;
}

/* For an image that is enrolled. */
static bool add_path(struct image *image, const char *path)
{
	struct table *paths = &image->set->later_paths;
	size_t known = paths->count;

	return path == image->paths.items[0] ||
	       (table_intern(paths, &(struct later_path){ image, path }) &&
		(paths->count == known || add_new_path(image, path)));
}

static struct image *image_new(struct images *images, const struct image_request *request)
{
	struct image *image = calloc(1, sizeof(*image));

	if (!image)
		return NULL;
	pthread_mutex_init(&image->lock, NULL);
	image->set = images;
	image->kind = kind_of(request);
	image->recorded_id = request->build_id;
	image->code_hash = request->code_hash;
	if (request->file)
		image->very_file = names_intern(&images->strings, request->file);
	image->recorded_machine = request->machine;
	image->kernel_id = image->kind == KIND_KERNEL ? request->build_id : images->kernel_id;
	image->pid = request->pid;
	image->perf_map = request->perf_map;
	image->forked_from = request->forked_from;
	image->text_is_located = request->text_is_located;
	if (request->kcore_directory)
		image->kcore_directory = names_intern(&images->strings, request->kcore_directory);
	if (add_new_path(image, request->path) && (image->very_file || !request->file) &&
	    (image->kcore_directory || !request->kcore_directory))
		return image;
	image_free(image);
	return NULL;
}

/* Gives the image its ID, or frees it. */
static struct image *enrol(struct images *images, struct image *image)
{
	uint32_t id = images->count + 1;
	size_t page = id / IMAGES_PER_PAGE;

	if (page < COUNT_OF(images->pages) && !images->pages[page])
		images->pages[page] = calloc(IMAGES_PER_PAGE, sizeof(struct image *));
	if (page >= COUNT_OF(images->pages) || !images->pages[page]) {
		image_free(image);
		return NULL;
	}
	image->id = id;
	images->pages[page][id % IMAGES_PER_PAGE] = image;
	images->count = id;
	return image;
}

/* A file recorded with no build ID may be one that is known by its ID, or under another path. */
static struct image *enrol_by_file(struct images *images, struct image *image,
				   struct image_request request)
{
	struct image **slot;

	image_load(image);
	if (!image->file_id.size)
		return enrol(images, image);
	request.build_id = image->file_id;
	slot = slot_of(images, &request);
	if (slot && !*slot)
		return *slot = enrol(images, image);
	if (!slot || !add_path(*slot, request.path)) {
		image_free(image);
		return NULL;
	}
	if (image_status(*slot).state != IMAGE_FOUND)
		return enrol(images, image);
	image_free(image);
	return *slot;
}

/* That of the first image of a kernel's or a module's build. */
static struct image **slot_of_build(struct images *images, const struct image *image)
{
	struct build_id padded = image->recorded_id;
	struct text key = { 0 };

	padded.size = BUILD_ID_MAX;
	text_printf(&key, "build %d %s", image->kind,
		    build_id_format(&padded, (char[BUILD_ID_TEXT]){ 0 }));
	return slot_of_key(images, &key);
}

/*
 * Without its file, the offsets of the kernel or a module depend on how the recorder has located
 * it. With the file they do not, so that perf's recordings and simpleperf's lists have one image.
 */
static struct image *enrol_by_build(struct images *images, struct image *image)
{
	struct image **slot = slot_of_build(images, image), *first = slot ? *slot : NULL;
	struct kernel_spelling spelling = { .path = image->name };
	bool added;

	if (slot && !first)
		return *slot = enrol(images, image);
	if (first && !(image_status(first).patched && image_status(image).patched))
		return enrol(images, image);
	spelling.link_reference = image->link_reference;
	image_free(image);
	if (!first || !add_path(first, spelling.path))
		return NULL;
	pthread_mutex_lock(&first->lock);
	added = array_push(&first->spellings, spelling);
	pthread_mutex_unlock(&first->lock);
	return added ? first : NULL;
}

static struct image *find_or_add(struct images *images, const struct image_request *request)
{
	struct image **slot = slot_of(images, request), *image;
	size_t index;

	if (!slot)
		return NULL;
	if (*slot)
		return add_path(*slot, request->path) ? *slot : NULL;
	index = (size_t)(slot - images->by_key.items);
	image = image_new(images, request);
	if (!image)
		return NULL;
	if (image_is_kernel(image) && request->build_id.size && !request->kcore_directory)
		return images->by_key.items[index] = enrol_by_build(images, image);
	image = image->kind == KIND_FILE && !request->build_id.size && !request->code_hash
			? enrol_by_file(images, image, *request)
			: enrol(images, image);
	return images->by_key.items[index] = image;
}

static struct image *get(struct images *images, const struct image_request *request)
{
	struct image_request tidy = *request;
	struct image *image;

	pthread_mutex_lock(&images->lock);
	tidy.path = intern_path(images, request->path);
	image = tidy.path ? find_or_add(images, &tidy) : NULL;
	if (image && image->kind == KIND_KERNEL)
		images->kernel_id = request->build_id;
	pthread_mutex_unlock(&images->lock);
	if (!image)
		images_out_of_memory(images);
	else if (!request->build_id.size)
		image->unverified = true;
	return image;
}

struct image *images_get(struct images *images, const struct image_request *request)
{
	struct image_request any_build = *request;
	struct image *image;

	if (request->code_hash < CODE_FIRST_HASH)
		return get(images, request);
	any_build.code_hash = CODE_ANY;
	any_build.file = NULL;
	image = get(images, &any_build);
	return !image || image_code_hash(image) == request->code_hash ? image
								      : get(images, request);
}

void images_hold_names(struct images *images)
{
	pthread_mutex_lock(&images->lock);
	images->holds_names = true;
	pthread_mutex_unlock(&images->lock);
}

bool images_have_held_names(struct images *images)
{
	bool held;

	pthread_mutex_lock(&images->lock);
	held = images->has_held_names;
	pthread_mutex_unlock(&images->lock);
	return held;
}

void images_release_names(struct images *images)
{
	pthread_mutex_lock(&images->lock);
	for (uint32_t id = 1; images->has_held_names && id <= images->count; id++)
		images_at(images, id)->name = images_at(images, id)->first_path;
	images->has_held_names = false;
	pthread_mutex_unlock(&images->lock);
}

uint32_t images_count(struct images *images)
{
	return images->count;
}

struct image *images_at(struct images *images, uint32_t id)
{
	return id && id <= images->count ? images->pages[id / IMAGES_PER_PAGE][id % IMAGES_PER_PAGE]
					 : NULL;
}

uint32_t image_id(const struct image *image)
{
	return image->id;
}

bool image_is_anonymous(const struct image *image)
{
	return image->kind == KIND_ANONYMOUS;
}

bool image_is_stand_in(const struct image *image)
{
	return image->code_hash && image->code_hash < CODE_FIRST_HASH;
}

bool image_is_kernel(const struct image *image)
{
	return image->kind == KIND_KERNEL || image->kind == KIND_MODULE;
}

bool image_is_module(const struct image *image)
{
	return image->kind == KIND_MODULE;
}

const char *image_name(struct image *image)
{
	return image->name;
}

const char *image_short_name(struct image *image)
{
	if (image->kind == KIND_ANONYMOUS)
		return "[anonymous]";
	return image->kind == KIND_KERNEL ? KERNEL_NAME : path_file_name(image->name);
}

const char *image_file_name(struct image *image, char buffer[static 256])
{
	return image_is_kernel(image) ? disk_name(image, image->name, buffer)
				      : image_short_name(image);
}

struct build_id image_build_id(struct image *image)
{
	if (image->recorded_id.size)
		return image->recorded_id;
	image_load(image);
	return image->file_id;
}

int image_compare(struct image *a, struct image *b)
{
	int order = strcmp(a->name, b->name);
	struct build_id a_id, b_id;

	if (order || a == b)
		return order;
	a_id = image_build_id(a);
	b_id = image_build_id(b);
	order = build_id_compare(&a_id, &b_id);
	if (!order)
		order = ORDER(image_code_hash(a), image_code_hash(b));
	if (!order && a->kind == KIND_ANONYMOUS)
		order = ORDER(a->pid, b->pid);
	/* What is left came from different inputs, and images are made in input order. */
	return order ? order : ORDER(a->id, b->id);
}
