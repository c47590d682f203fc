/* A build-ID cache in a tar archive, as `perf archive` makes it. */
#include "base/io/outfile.h"
#include "base/text.h"
#include "image/find/lookup.h"
#include "image/find/unpack.h"
#include "perf/input/archive.h"

#include <errno.h>
#include <unistd.h>

struct member {
	off_t offset, size;
};

/* An archive can only be read in order, so its members wait in one scratch file, end to end. */
struct tarball {
	int fd;
	struct names keys;
	ARRAY(struct member) members; /* by key */
};

static bool starts_with_id(const char *name)
{
	size_t digits = strspn(name, "0123456789abcdef");

	return digits >= 8 && digits % 2 == 0;
}

/* A member's name from its build ID on: "ID/elf", "ID.debug" or "ID". Empty if it has none. */
static void add_key(struct text *key, const char *path)
{
	static const char links[] = ".build-id/";
	const char *link = strstr(path, links), *name = path_file_name(path), *folder = name;

	if (link && strlen(link += strlen(links)) > 3) {
		text_printf(key, "%.2s%s", link, link + 3);
		return;
	}
	for (folder -= folder > path; folder > path && folder[-1] != '/';)
		folder--;
	if (starts_with_id(name) || starts_with_id(folder))
		text_printf(key, "%s", starts_with_id(name) ? name : folder);
}

static bool add_member(struct tarball *tarball, struct source *source, const char *key,
		       struct error *error)
{
	struct member member = { .offset = lseek(tarball->fd, 0, SEEK_END) };
	uint32_t index;

	if (!source_await(source, 1, error) || !source->size)
		return error->kind == ERROR_NONE;
	if (!array_reserve(&tarball->members, 1) || !names_index(&tarball->keys, key, &index))
		return fail_memory(error);
	if (index < tarball->members.count)
		return true;
	source_copy(source, tarball->fd, error);
	member.size = (off_t)source->size;
	tarball->members.items[tarball->members.count++] = member;
	return error->kind == ERROR_NONE;
}

static void add_members(struct tarball *tarball, struct archive_file *archive, const char **path,
			struct error *error)
{
	struct source member = { 0 };

	while (error->kind == ERROR_NONE && archive_next(archive, &member, path, error) && *path) {
		struct text key = { 0 };

		add_key(&key, *path);
		if (*text_string(&key))
			add_member(tarball, &member, text_string(&key), error);
		if (key.failed)
			(void)fail_memory(error);
		text_free(&key);
		source_close(&member);
	}
	source_close(&member);
}

bool tarball_read(struct images *images, const char *path, struct error *error)
{
	struct tarball *tarball = images->tarball = calloc(1, sizeof(*tarball));
	struct archive_file *archive = NULL;
	const char *last_member = NULL;
	struct error cause = { 0 };
	struct source source;

	if (!tarball)
		return fail_memory(error);
	tarball->fd = scratch_file_open();
	if (tarball->fd < 0)
		return fail(error, ERROR_INPUT, "cannot unpack --buildid-dir %s in $TMPDIR: %m",
			    path);
	if (source_open(&source, path, (struct wait_check){ 0 }, &cause) &&
	    (archive = archive_open(&source, &cause)))
		add_members(tarball, archive, &last_member, &cause);
	archive_close(archive);
	source_close(&source);
	if (!tarball->members.count)
		error_set(&cause, ERROR_INPUT, "%s: %s", path,
			  last_member ? "it holds no file under a build ID"
				      : "it is neither a directory nor a tar archive");
	if (cause.kind == ERROR_MEMORY)
		return fail_memory(error);
	return cause.kind == ERROR_NONE ||
	       fail(error, cause.kind, "cannot use --buildid-dir %s", cause.message);
}

static const char *unpack_member(struct images *images, struct member member, const char *label)
{
	int fd = scratch_file_open();

	if (fd >= 0 && unpacked_copy(fd, images->tarball->fd, member.offset, member.size))
		return unpacked_add(images, label, fd);
	images_cannot_unpack(images, label);
	if (fd >= 0)
		close(fd);
	return NULL;
}

bool lookup_tarball(struct lookup *lookup, const char *id, const char *suffix)
{
	struct images *images = lookup->image->set;
	struct tarball *tarball = images->tarball;
	char *label = images_format(images, "%s!/%s%s", images->search.buildid_dir, id, suffix);
	const char *path = NULL;
	uint32_t index;

	if (!label)
		return false;
	pthread_mutex_lock(&images->unpack_lock);
	/* Keys that are asked for in vain get the indexes after those of the members. */
	if (!names_index(&tarball->keys, label + strlen(images->search.buildid_dir) + 2, &index))
		images_out_of_memory(images);
	else if (index < tarball->members.count && !(path = unpacked_find(images, label)))
		path = unpack_member(images, tarball->members.items[index], label);
	pthread_mutex_unlock(&images->unpack_lock);
	free(label);
	return path && lookup->accept(lookup, path);
}

void tarball_free(struct tarball *tarball)
{
	if (!tarball)
		return;
	if (tarball->fd >= 0)
		close(tarball->fd);
	names_free(&tarball->keys);
	array_free(&tarball->members);
	free(tarball);
}
