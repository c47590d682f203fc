#include "output/counts/made_files.h"

#include "output/counts/count_lines.h"
#include "symbol/dwarf/debug_info.h"
#include "symbol/traits.h"

enum {
	/* Every program has some code without lines: its PLT, and what the C library adds. */
	UNPLACED_PERCENT_WARNED = 5
};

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
		if (i + 1 == count && !made->contents.count)
			return fail(output->error, ERROR_EMPTY, "nothing was written: %s %s",
				    image_short_name(image), format->why_empty(image));
		notes_add(output->notes, NOTE_WARNING, "unwritten-binary",
			  "no profile was written for %s, which %s", image_short_name(image),
			  format->why_empty(image));
	}
	files->list.count = made->contents.count;
	return true;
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
	struct made_files made = { .files = { .output = output, .format = format->format } };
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

const char *source_profile_why_empty(struct image *image)
{
	if (image_traits(image) & TRAIT_BOLTED)
		return "was rewritten by BOLT, and its debug information was not; record the "
		       "original, or give llvm-bolt --update-debug-sections";
	if (!image_source(image))
		return "has no line tables that can be read; compile with -g, or supply its debug "
		       "file with --search";
	return "has no debug information for any function that ran; compile those with -g";
}

static void report_unplaced(const struct output *output, struct image *image,
			    const struct source_profile *profile)
{
	double percent = 100 - 100 * (double)profile->placed_bytes / (double)profile->code_bytes;

	if (percent >= 0.05)
		notes_add(output->notes,
			  percent < UNPLACED_PERCENT_WARNED ? NOTE_HINT : NOTE_WARNING,
			  "code-without-lines",
			  "%.1f%% of what ran in %s has no debug information, and is left out%s",
			  percent, image_short_name(image),
			  image_traits(image) & TRAIT_BOLTED
				  ? "; llvm-bolt keeps it only with --update-debug-sections"
				  : "");
}

bool source_profile_write(const struct output *output, struct image *image,
			  struct source_profile *profile, struct text *bytes,
			  void (*write)(const void *context, const struct source_listing *listing,
					const struct source_summary *summary, struct text *bytes),
			  const void *context)
{
	struct source_summary summary = source_profile_summary(profile, output->contexts);
	struct source_listing listing = { 0 };
	bool sound = (!profile->failed && source_listing_make(&listing, profile)) ||
		     fail_memory(output->error);

	output->profile->counts.overflowed |= profile->overflowed;
	sound = sound && counts_are_sound(output);
	if (sound && profile->placed_bytes) {
		report_unplaced(output, image, profile);
		write(context, &listing, &summary, bytes);
	}
	source_listing_free(&listing);
	source_profile_free(profile);
	return sound;
}

void add_u32(struct text *bytes, uint32_t value)
{
	text_add_bytes(bytes, &value, sizeof(value));
}

void add_u64(struct text *bytes, uint64_t value)
{
	text_add_bytes(bytes, &value, sizeof(value));
}
