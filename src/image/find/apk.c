/*
 * Android maps libraries straight from an application's ZIP file. simpleperf records one as
 * "base.apk!/lib/arm64-v8a/libapp.so", and perf as "base.apk" with an offset into the whole file.
 */
#include "base/io/outfile.h"
#include "image/find/lookup.h"
#include "image/find/unpack.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <limits.h>
#include <unistd.h>

struct apk_library {
	uint64_t offset, size;
	char *path; /* as simpleperf would record it */
};

struct apk {
	const char *path; /* as recorded, and interned */
	ARRAY(struct apk_library) libraries;
};

struct apks {
	struct table table;
};

/* The name of the next entry, or NULL. */
static const char *next_entry(struct archive *archive, struct archive_entry **entry)
{
	int result = archive_read_next_header(archive, entry);

	if (result != ARCHIVE_OK && result != ARCHIVE_WARN)
		return NULL;
	return archive_entry_pathname(*entry) ? archive_entry_pathname(*entry) : "";
}

static void close_apk(struct images *images, struct archive *archive, int fd)
{
	if (fd >= 0 && (!archive || archive_errno(archive) == ENOMEM))
		images_out_of_memory(images);
	unpack_close(archive, fd);
}

static const char *unpack_entry(struct images *images, struct archive *archive, const char *label)
{
	int fd = scratch_file_open();
	char bytes[1 << 14];
	la_ssize_t size = 0;
	bool written = fd >= 0;

	while (written && (size = archive_read_data(archive, bytes, sizeof(bytes))) > 0)
		written = write_all(fd, bytes, (size_t)size);
	/* What is left of a damaged entry is rejected as an ELF file, with a reason. */
	if (written && (!size || ftruncate(fd, 0) == 0))
		return unpacked_add(images, label, fd);
	images_cannot_unpack(images, label);
	if (fd >= 0)
		close(fd);
	return NULL;
}

struct entry_search {
	struct lookup *lookup;
	const char *name;
};

static bool accept_entry(struct lookup *outer, const char *apk)
{
	const struct entry_search *search = outer->context;
	struct images *images = outer->image->set;
	char *label = images_format(images, "%s!/%s", apk, search->name);
	struct archive_entry *entry;
	struct archive *archive;
	const char *path, *name;
	int fd;

	if (!label)
		return false;
	pthread_mutex_lock(&images->unpack_lock);
	path = unpacked_find(images, label);
	if (!path) {
		if (!unpack_open(&archive, &fd, apk))
			while (!path && (name = next_entry(archive, &entry)))
				if (strcmp(name, search->name) == 0)
					path = unpack_entry(images, archive, label);
		close_apk(images, archive, fd);
	}
	pthread_mutex_unlock(&images->unpack_lock);
	free(label);
	return path && search->lookup->accept(search->lookup, path);
}

static bool lookup_apk(struct lookup *lookup, const char *recorded, bool has_id)
{
	const char *symfs = lookup->image->set->search.symfs;

	return (symfs && lookup_path(lookup, "%s/%s", symfs, recorded + (*recorded == '/'))) ||
	       lookup_tree_by_name(lookup, path_file_name(recorded), recorded) ||
	       ((!symfs || has_id) && *recorded == '/' && lookup->accept(lookup, recorded));
}

bool lookup_in_apk(struct lookup *lookup, const char *recorded, bool has_id)
{
	const char *mark = strstr(recorded, "!/");
	char apk[PATH_MAX];

	return mark &&
	       snprintf(apk, sizeof(apk), "%.*s", (int)(mark - recorded), recorded) < PATH_MAX &&
	       lookup_apk(&(struct lookup){ lookup->image, accept_entry,
					    &(struct entry_search){ lookup, mark + 2 } },
			  apk, has_id);
}

static bool add_library(struct images *images, struct apk *apk, struct archive *archive,
			struct archive_entry *entry)
{
	struct apk_library library = {
		(uint64_t)archive_filter_bytes(archive, 0), (uint64_t)archive_entry_size(entry),
		images_format(images, "%s!/%s", apk->path, archive_entry_pathname(entry))
	};

	if (library.path && array_push(&apk->libraries, library))
		return true;
	free(library.path);
	return images_out_of_memory(images);
}

static bool accept_listing(struct lookup *lookup, const char *path)
{
	struct images *images = lookup->image->set;
	struct archive_entry *entry;
	struct archive *archive;
	const char *name;
	int fd;
	bool opened = !unpack_open(&archive, &fd, path);

	/* Only an entry that is stored as it is can be mapped. */
	while (opened && (name = next_entry(archive, &entry)))
		if (strstr(path_file_name(name), ".so") &&
		    strstr(archive_format_name(archive), "uncompressed") &&
		    !add_library(images, lookup->context, archive, entry))
			break;
	close_apk(images, archive, fd);
	return opened;
}

static const struct apk *find_apk(struct images *images, const char *path)
{
	struct apk *apk;
	size_t known;

	if (!images->apks && (images->apks = malloc(sizeof(*images->apks))))
		images->apks->table = TABLE_OF(struct apk, libraries);
	known = images->apks ? images->apks->table.count : 0;
	path = names_intern(&images->strings, path);
	apk = images->apks && path ? table_intern(&images->apks->table, &path) : NULL;
	if (!apk)
		images_out_of_memory(images);
	else if (images->apks->table.count > known)
		lookup_apk(
			&(struct lookup){ &(struct image){ .set = images }, accept_listing, apk },
			path, false);
	return apk;
}

void images_look_into_apk(struct images *images, const char **path, uint64_t *offset)
{
	const char *extension = strrchr(*path, '.');
	const struct apk *apk;

	if (!extension || strcmp(extension, ".apk") != 0)
		return;
	pthread_mutex_lock(&images->lock);
	if ((apk = find_apk(images, *path)))
		array_each(library, &apk->libraries)
			if (*offset - library->offset < library->size) {
				*path = library->path;
				*offset -= library->offset;
				break;
			}
	pthread_mutex_unlock(&images->lock);
}

void apks_free(struct apks *apks)
{
	for (size_t i = 0; apks && i < apks->table.count; i++) {
		struct apk *apk = table_at(&apks->table, i);

		array_each(library, &apk->libraries)
			free(library->path);
		array_free(&apk->libraries);
	}
	if (apks)
		table_free(&apks->table);
	free(apks);
}
