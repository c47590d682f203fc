/*
 * Two hidden files help. A directory cannot appear all at once, so ".complete" in it says that it
 * has. And beside an output that lacked binaries, ".NAME.lacks" lists them with what was found in
 * their place: if anything else is found now, the output is made again. An empty one is beside an
 * output whose input was incomplete.
 */
#include "batch/resume.h"

#include "base/io/outfile.h"
#include "base/path.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

static void name_marker(const struct resumable *item, char path[static PATH_MAX])
{
	snprintf(path, PATH_MAX, "%s%s", item->output, item->is_directory ? "/.complete" : "");
}

static void name_list(const struct resumable *item, char path[static PATH_MAX])
{
	const char *name = path_file_name(item->output);

	snprintf(path, PATH_MAX, "%.*s.%s.lacks", (int)(name - item->output), item->output, name);
}

/* Three strings, each with its NUL: the name, the build ID, and what was found. */
static void describe(struct text *text, struct image *image)
{
	struct image_status status = image_status(image);
	struct build_id id = image_build_id(image);
	struct stat file = { 0 };

	if (status.path)
		stat(status.path, &file);
	text_add(text, image_name(image));
	text_add_bytes(text, "", 1);
	if (status.verified || status.state != IMAGE_FOUND)
		text_add(text, build_id_format(&id, (char[BUILD_ID_TEXT]){ 0 }));
	text_add_bytes(text, "", 1);
	text_printf(text, "%c%d %d %jd %jd.%ld", status.kernel ? 'k' : 'u', (int)status.state,
		    status.named, (intmax_t)file.st_size, (intmax_t)file.st_mtim.tv_sec,
		    file.st_mtim.tv_nsec);
	text_add_bytes(text, "", 1);
}

static bool finds_the_same(struct images *images, char *const fields[3])
{
	struct image *image =
		images_get(images, &(struct image_request){ .path = fields[0],
							    .build_id = build_id_parse(fields[1]),
							    .kernel = fields[2][0] == 'k',
							    .pid = -1 });
	struct text now = { 0 };
	const char *found;
	bool same;

	if (image)
		describe(&now, image);
	found = now.count && !now.failed ? memrchr(now.items, 0, now.count - 1) : NULL;
	same = found && strcmp(found + 1, fields[2]) == 0;
	text_free(&now);
	return same;
}

static bool lacks_the_same(const struct resumable *item)
{
	char path[PATH_MAX], *fields[3] = { 0 };
	size_t capacities[3] = { 0 }, count = 0;
	bool same = true;
	FILE *list;

	name_list(item, path);
	if (!(list = fopen(path, "re")))
		return access(path, F_OK) != 0;
	while (same && getdelim(&fields[count % 3], &capacities[count % 3], 0, list) > 0)
		same = ++count % 3 || finds_the_same(item->images, fields);
	same = same && feof(list) && count && count % 3 == 0;
	for (size_t i = 0; i < COUNT_OF(fields); i++)
		free(fields[i]);
	fclose(list);
	return same;
}

static uint64_t nanoseconds_of(struct timespec time)
{
	return time.tv_sec < 0 ? 0 : (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* A copy can keep the time of its original's last write, but not that of the inode's change. */
static uint64_t last_change_at(int folder, const char *name)
{
	struct stat link, file;

	if (fstatat(folder, name, &link, AT_SYMLINK_NOFOLLOW) != 0 ||
	    fstatat(folder, name, &file, 0) != 0)
		return UINT64_MAX;
	return MAX(nanoseconds_of(link.st_ctim),
		   MAX(nanoseconds_of(file.st_ctim), nanoseconds_of(file.st_mtim)));
}

uint64_t resume_last_change(const char *input)
{
	uint64_t latest = last_change_at(AT_FDCWD, input);
	DIR *listing = opendir(input);

	for (const struct dirent *entry; listing && (entry = readdir(listing));)
		if (entry->d_name[0] != '.')
			latest = MAX(latest, last_change_at(dirfd(listing), entry->d_name));
	if (listing)
		closedir(listing);
	return latest;
}

bool resume_is_up_to_date(const struct resumable *item)
{
	char marker[PATH_MAX];
	struct stat output;

	name_marker(item, marker);
	return stat(marker, &output) == 0 && nanoseconds_of(output.st_mtim) >= item->last_change &&
	       lacks_the_same(item);
}

/* The rest of it may be on its way. */
static bool was_incomplete(const struct resumable *item, const struct summary *summary)
{
	array_each(note, &summary->notes.list)
		if (strcmp(note->code, "truncated") == 0 || strcmp(note->code, "unfinished") == 0)
			return true;
	return summary->totals.inputs_skipped ||
	       resume_last_change(item->input) != item->last_change;
}

static bool write_file(const char *path, const struct text *text, struct error *error)
{
	struct outfile *file = outfile_open(path, OUTFILE_VERBATIM, error);
	bool written = file && (!text->failed || fail_memory(error)) &&
		       outfile_write(file, text->items, text->count) && outfile_commit(file);

	outfile_close(file);
	return written;
}

static void list_lacking(struct text *text, const struct target *target)
{
	const struct summary *summary = target->summary;
	const struct profile *profile = &target->profile;

	for (uint32_t id = 1; id < MAX(summary->images.count, profile->binary_windows.count);
	     id++) {
		struct image *image = images_at(profile->images, id);
		bool is_used = summary_image_use(summary, id).samples ||
			       (id < profile->binary_windows.count &&
				(profile->binary_windows.items[id].count ||
				 profile->binary_windows.items[id].incomplete));
		enum image_state state = is_used ? image_status(image).state : IMAGE_FOUND;

		if (state != IMAGE_FOUND && state != IMAGE_ANONYMOUS)
			describe(text, image);
	}
	table_each(const struct loss_total, loss, &summary->losses) {
		struct image *image = images_at(profile->images, loss->image);

		if (image && image_status(image).state != IMAGE_ANONYMOUS)
			describe(text, image);
	}
}

bool resume_write(const struct resumable *item, const struct target *target,
		  bool (*write)(void *context), void *context)
{
	char marker[PATH_MAX], list[PATH_MAX];
	struct text lacking = { 0 };
	bool lacks, written;

	name_marker(item, marker);
	name_list(item, list);
	if (!(lacks = was_incomplete(item, target->summary)))
		list_lacking(&lacking, target);
	lacks |= lacking.count || lacking.failed;
	/* An empty list never matches, so an output is made again if the run ends half-way. */
	written = (!lacks || write_file(list, &(struct text){ 0 }, target->error)) &&
		  write(context) && (!lacks || write_file(list, &lacking, target->error)) &&
		  (!item->is_directory || write_file(marker, &(struct text){ 0 }, target->error));
	if (written ? !lacks : access(item->output, F_OK) != 0)
		unlink(list);
	text_free(&lacking);
	return written;
}
