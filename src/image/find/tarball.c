/* A build-ID cache in a tar archive, as `perf archive` makes it. */
#include "base/io/outfile.h"
#include "base/text.h"
#include "image/find/lookup.h"
#include "image/find/unpack.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <sys/sendfile.h>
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

/* Returns why it failed, or NULL. */
static const char *add_member(struct tarball *tarball, struct archive *archive, const char *key)
{
	struct member member = { .offset = lseek(tarball->fd, 0, SEEK_END) };
	char bytes[1 << 14];
	la_ssize_t size;
	uint32_t index;

	if (!array_reserve(&tarball->members, 1) || !names_index(&tarball->keys, key, &index))
		return "memory ran out";
	if (index < tarball->members.count)
		return NULL;
	for (; (size = archive_read_data(archive, bytes, sizeof(bytes))) > 0; member.size += size)
		if (!write_all(tarball->fd, bytes, (size_t)size))
			return "it cannot be unpacked in $TMPDIR, which may be full";
	tarball->members.items[tarball->members.count++] = member;
	return size ? "it is cut short or damaged" : NULL;
}

static const char *add_members(struct tarball *tarball, struct archive *archive)
{
	struct archive_entry *entry;
	const char *reason = NULL;
	int result = ARCHIVE_OK;

	while (!reason && ((result = archive_read_next_header(archive, &entry)) == ARCHIVE_OK ||
			   result == ARCHIVE_WARN)) {
		struct text key = { 0 };

		if (archive_entry_filetype(entry) == AE_IFREG && archive_entry_size(entry) > 0 &&
		    archive_entry_pathname(entry))
			add_key(&key, archive_entry_pathname(entry));
		if (key.failed)
			reason = "memory ran out";
		else if (*text_string(&key))
			reason = add_member(tarball, archive, text_string(&key));
		text_free(&key);
	}
	if (!reason && result != ARCHIVE_EOF)
		return "it is cut short or damaged";
	return reason || tarball->members.count ? reason : "it holds no file under a build ID";
}

bool tarball_read(struct images *images, const char *path, struct error *error)
{
	struct tarball *tarball = images->tarball = calloc(1, sizeof(*tarball));
	struct archive *archive;
	const char *reason;
	int fd;

	if (!tarball)
		return fail_memory(error);
	tarball->fd = scratch_file_open();
	if (tarball->fd < 0)
		return fail(error, ERROR_INPUT, "cannot unpack --buildid-dir %s in $TMPDIR: %m",
			    path);
	reason = unpack_open(&archive, &fd, path, false);
	if (!reason)
		reason = add_members(tarball, archive);
	unpack_close(archive, fd);
	return !reason || fail(error, ERROR_INPUT, "cannot use --buildid-dir %s: %s", path, reason);
}

static const char *unpack_member(struct images *images, struct member member, const char *label)
{
	int fd = scratch_file_open();
	ssize_t sent = 1;

	for (; fd >= 0 && member.size && sent > 0; member.size -= MAX(sent, 0))
		sent = sendfile(fd, images->tarball->fd, &member.offset, (size_t)member.size);
	if (fd >= 0 && !member.size)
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
