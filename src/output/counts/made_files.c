/* A file for each binary, made in memory, since only then is it known to hold anything. */
#include "output/counts/count_lines.h"

struct made_files {
	struct binary_files files;
	ARRAY(struct text) contents; /* in the order of the files */
	size_t written;
};

static bool make_each(struct made_files *made, const struct made_format *format, void *writer,
		      const struct counts_index *index)
{
	const struct output *output = made->files.output;
	struct binary_files *files = &made->files;
	size_t count = files->list.count;
	struct image *blamed = NULL; /* the hottest of the user's own that has nothing */

	if (!array_reserve(&made->contents, count))
		return fail_memory(output->error);
	for (size_t i = 0; i < count; i++) {
		struct image *image = files->list.items[i].image;
		struct binary_counts counts = counts_index_find(index, image);
		struct text *bytes = &made->contents.items[made->contents.count++];

		*bytes = (struct text){ 0 };
		if (!format->make(writer, image, &counts, bytes) ||
		    !images_check(output->profile->images, output->error))
			return false;
		if (bytes->failed)
			return fail_memory(output->error);
		if (bytes->count) {
			files->list.items[made->contents.count - 1] = files->list.items[i];
			continue;
		}
		made->contents.count--;
		if (is_not_users_own(output, image)) {
			notes_add(output->notes, NOTE_HINT, "unwritten-binary",
				  "no profile was written for %s, which comes with the system",
				  image_short_name(image));
			continue;
		}
		if (count > 1)
			notes_add(output->notes, NOTE_WARNING, "unwritten-binary",
				  "no profile was written for %s, which %s",
				  image_short_name(image), format->why_empty(image));
		blamed = blamed ? blamed : image;
	}
	files->list.count = made->contents.count;
	if (made->contents.count)
		return true;
	return blamed ? fail(output->error, ERROR_EMPTY, "nothing was written: %s %s",
			     image_short_name(blamed), format->why_empty(blamed))
		      : fail(output->error, ERROR_EMPTY,
			     "nothing was written: only the system's own libraries have counts; "
			     "supply the program with --binary, --symfs or --search");
}

static bool write_next(void *context, struct image *image, struct outfile *file)
{
	struct made_files *made = context;
	const struct text *bytes = &made->contents.items[made->written++];

	(void)image;
	return outfile_write(file, bytes->items, bytes->count);
}

bool made_files_finish(const struct output *output, const struct made_format *format, void *writer)
{
	struct made_files made = { .files = { .output = output } };
	struct counts_index index = { 0 };
	bool written = counts_are_sound(output) && offer_counted_binaries(&made.files) &&
		       binary_files_choose(&made.files, true) &&
		       (counts_index_build(&index, &output->profile->counts) ||
			fail_memory(output->error)) &&
		       make_each(&made, format, writer, &index) &&
		       binary_files_write(&made.files, write_next, &made);

	if (written)
		advise(&made.files, format->consumer);
	array_each(bytes, &made.contents)
		text_free(bytes);
	array_free(&made.contents);
	counts_index_free(&index);
	binary_files_free(&made.files);
	return written;
}
