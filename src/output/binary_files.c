#include "output/binary_files.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	LISTED_MAX = 6,
	STEM_MAX = 160 /* leaves room in NAME_MAX for a build ID and an extension */
};

/* The names given out in a directory. */
struct file_names {
	struct names paths, stems;
	ARRAY(unsigned) attempts; /* by stem: the number that its latest file got */
};

bool binary_files_add(struct binary_files *files, struct image *image, uint64_t heat)
{
	return array_push(&files->list, (struct binary_file){ .image = image, .heat = heat }) ||
	       fail_memory(files->output->error);
}

static int hottest_first(const void *left, const void *right)
{
	const struct binary_file *a = left, *b = right;

	return a->heat != b->heat ? ORDER(b->heat, a->heat) : image_compare(a->image, b->image);
}

void binary_files_sort(struct binary_files *files)
{
	array_sort(&files->list, hottest_first);
}

/* Marks the binaries whose file name another has too. */
static bool find_namesakes(struct binary_files *files)
{
	ARRAY(struct binary_file *) firsts = { 0 };
	struct names names = { 0 };
	bool sound = array_reserve(&firsts, files->list.count);
	uint32_t index;

	array_each(binary, &files->list) {
		sound = sound &&
			names_index(&names, image_file_name(binary->image, (char[256]){ 0 }),
				    &index);
		binary->has_namesake = sound && index < firsts.count;
		if (binary->has_namesake)
			firsts.items[index]->has_namesake = true;
		else if (sound)
			firsts.items[firsts.count++] = binary;
	}
	array_free(&firsts);
	names_free(&names);
	return sound || fail_memory(files->output->error);
}

size_t binary_files_list(const struct binary_files *files, bool (*wanted)(struct image *image),
			 struct text *text)
{
	size_t count = 0;

	for (size_t i = 0; i < files->list.count; i++) {
		const struct binary_file *binary = &files->list.items[i];
		const char *name = image_name(binary->image);
		struct build_id id = image_build_id(binary->image);
		char id_text[BUILD_ID_TEXT];

		if ((wanted && !wanted(binary->image)) || ++count > LISTED_MAX)
			continue;
		text_add(text, count > 1 ? ", " : "");
		text_add_name(text, image_short_name(binary->image), "");
		if (binary->has_namesake) {
			text_add(text, " (");
			text_add_name(text, id.size ? build_id_format(&id, id_text) : name, "");
			text_add(text, ")");
		}
	}
	if (count > LISTED_MAX)
		text_printf(text, " and %zu more", count - LISTED_MAX);
	return count;
}

static bool is_found(struct image *image)
{
	return image_status(image).state == IMAGE_FOUND;
}

static bool is_missing(struct image *image)
{
	return !is_found(image);
}

static bool is_other_build(struct image *image)
{
	return image_status(image).other_build;
}

void binary_files_keep(struct binary_files *files, bool (*wanted)(struct image *image))
{
	array_keep(binary, &files->list, wanted(binary->image));
}

static bool refuse_other_build(struct error *error, struct text *names)
{
	return fail(error, ERROR_EMPTY,
		    "--binary is not the build of %s that was recorded, going by its build ID; "
		    "`auxprof info` shows the ID to look for",
		    text_string(names));
}

bool binary_is_recorded(struct images *images, struct error *error)
{
	struct binary_files files = { .output = &(struct output){ .error = error } };
	uint32_t count = images_count(images);
	struct text names = { 0 };
	bool listed = true;

	for (uint32_t id = 1; id <= count; id++)
		if (image_selected(images_at(images, id)))
			return true;
	for (uint32_t id = 1; listed && id <= count; id++)
		listed = binary_files_add(&files, images_at(images, id), 0);
	binary_files_sort(&files);
	if (listed && binary_files_list(&files, is_other_build, &names))
		refuse_other_build(error, &names);
	binary_files_list(&files, NULL, &names);
	error_set(error, ERROR_EMPTY, "--binary matches no binary in the recording, which has %s",
		  count ? text_string(&names) : "none");
	binary_files_free(&files);
	text_free(&names);
	return false;
}

static bool choose_selected(struct binary_files *files, bool needs_file, struct text *names)
{
	struct error *error = files->output->error;
	size_t count = binary_files_list(files, image_selected, names);

	if (!count && binary_files_list(files, is_other_build, names))
		return refuse_other_build(error, names);
	if (!count) {
		binary_files_list(files, NULL, names);
		return fail(error, ERROR_EMPTY,
			    "--binary matches no binary that has counts; those that do are %s",
			    text_string(names));
	}
	if (count > 1)
		return fail(
			error, ERROR_INPUT,
			"--binary matches %zu binaries: %s; give it the build ID or the path of "
			"one, or leave it out to get a file for each",
			count, text_string(names));
	binary_files_keep(files, image_selected);
	if (needs_file && is_missing(files->list.items->image))
		return fail(error, ERROR_EMPTY,
			    "%s has counts, but -f %s needs its file for their addresses; give "
			    "--binary the path of the build that was recorded",
			    text_string(names), files->output->format->name);
	return true;
}

static bool choose_found(struct binary_files *files, struct text *names)
{
	const struct output *output = files->output;
	size_t missing = binary_files_list(files, is_missing, names);

	if (missing == files->list.count)
		return fail(output->error, ERROR_EMPTY,
			    "none of the binaries that have counts was found: %s; supply them with "
			    "--binary, --symfs or --search",
			    text_string(names));
	if (missing)
		notes_add(output->notes, NOTE_LOSS, "unwritten-binary",
			  "no profile was written for %s, for lack of the file; supply it with "
			  "--symfs or --search",
			  text_string(names));
	binary_files_keep(files, is_found);
	if (files->list.count == 1 || !files->output->format->per_binary ||
	    strcmp(output->path, "-") != 0)
		return true;
	names->count = 0;
	binary_files_list(files, NULL, names);
	return fail(output->error, ERROR_USAGE,
		    "standard output takes one binary's profile, but there are %zu: %s; choose one "
		    "with --binary, or give -o a directory",
		    files->list.count, text_string(names));
}

bool binary_files_choose(struct binary_files *files, bool needs_file)
{
	struct text names = { 0 };
	bool chosen;

	if (!files->list.count)
		return fail(files->output->error, ERROR_EMPTY,
			    "no branch was found in any binary, and -f %s is made of branches; "
			    "`auxprof info` shows whether the recording holds trace or branch "
			    "stacks, and which binaries it needs",
			    files->output->format->name);
	binary_files_sort(files);
	chosen = find_namesakes(files) &&
		 (files->output->one_binary ? choose_selected(files, needs_file, &names)
					    : choose_found(files, &names));
	if (names.failed)
		chosen = fail_memory(files->output->error);
	text_free(&names);
	return chosen;
}

/* A recorded name as one harmless path component: not hidden, not an option, not too long. */
static void add_stem(struct text *text, struct image *image)
{
	const char *name = image_file_name(image, (char[256]){ 0 });
	size_t limit = text->count + STEM_MAX;

	if (strchr(".-", name[0]))
		text_add(text, "_");
	text_add_name(text, name, "");
	if (text->count <= limit)
		return;
	text->count = limit;
	while ((text->items[text->count] & 0xc0) == 0x80)
		text->count--;
}

static char *path_in_directory(const struct binary_files *files, const struct binary_file *binary,
			       struct file_names *taken)
{
	struct image *image = binary->image;
	const char *directory = files->output->path;
	struct build_id id = image_build_id(image);
	size_t stem_end, taken_count = names_count(&taken->paths);
	char id_text[BUILD_ID_TEXT];
	struct text path = { 0 };
	uint32_t stem = 0;

	text_printf(&path, "%s%s", directory, *path_file_name(directory) ? "/" : "");
	add_stem(&path, image);
	if (id.size && binary->has_namesake)
		text_printf(&path, "-%s", build_id_format(&id, id_text));
	stem_end = path.count;
	path.failed |= !names_index(&taken->stems, text_string(&path), &stem) ||
		       (stem == taken->attempts.count && !array_push(&taken->attempts, 0));
	while (!path.failed && names_count(&taken->paths) == taken_count) {
		path.count = stem_end;
		if (++taken->attempts.items[stem] > 1)
			text_printf(&path, "-%u", taken->attempts.items[stem]);
		text_add(&path, files->output->format->extension);
		path.failed |= !names_intern(&taken->paths, text_string(&path));
	}
	if (path.failed)
		text_free(&path);
	return path.items;
}

static bool make_directory(const struct binary_files *files, bool *made)
{
	const char *path = files->output->path;
	struct stat existing;

	*made = mkdir(path, 0777) == 0;
	if (!*made && errno != EEXIST)
		return fail(files->output->error, ERROR_OUTPUT, "cannot make the directory %s: %m",
			    path);
	if (stat(path, &existing) != 0 || !S_ISDIR(existing.st_mode))
		return fail(
			files->output->error, ERROR_OUTPUT,
			"%s is not a directory: -f %s writes a file per binary, unless --binary "
			"chooses one",
			path, files->output->format->name);
	return true;
}

static bool open_file(const struct binary_files *files, struct binary_file *binary,
		      bool in_directory, struct file_names *taken)
{
	binary->path = in_directory ? path_in_directory(files, binary, taken)
				    : strdup(files->output->path);
	if (!binary->path)
		return fail_memory(files->output->error);
	binary->file = outfile_open(binary->path, 0, files->output->error);
	return binary->file != NULL;
}

static void warn_of_few_windows(const struct binary_files *files)
{
	struct few_windows few = { 0 };

	array_each(binary, &files->list)
		few_windows_check(&few, files->output->profile, binary->image);
	few_windows_tell(&few, files->output->notes);
}

bool binary_files_write(struct binary_files *files,
			bool (*write)(void *context, struct image *image, struct outfile *file),
			void *context)
{
	const struct output *output = files->output;
	bool in_directory = !output->one_binary && strcmp(output->path, "-") != 0;
	bool made = false;
	bool written = find_namesakes(files) && (!in_directory || make_directory(files, &made));
	struct file_names taken = { 0 };

	array_each(binary, &files->list)
		written = written && open_file(files, binary, in_directory, &taken) &&
			  write(context, binary->image, binary->file) &&
			  outfile_complete(binary->file);
	written = written && images_check(output->profile->images, output->error);
	array_each(binary, &files->list) {
		written = written && outfile_commit(binary->file);
		outfile_close(binary->file);
		binary->file = NULL;
	}
	if (written)
		warn_of_few_windows(files);
	if (made && !written)
		rmdir(output->path);
	names_free(&taken.paths);
	names_free(&taken.stems);
	array_free(&taken.attempts);
	return written;
}

void binary_files_free(struct binary_files *files)
{
	array_each(binary, &files->list)
		free(binary->path);
	array_free(&files->list);
}
