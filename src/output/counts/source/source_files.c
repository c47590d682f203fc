#include "output/counts/source/source_files.h"

#include "output/counts/count_lines.h"
#include "symbol/dwarf/debug_info.h"
#include "symbol/traits.h"

#define ONLY_LINES                                                                                 \
	"only line tables, in which a compiler can match no function; compile with "               \
	"-fdebug-info-for-profiling or with -g"

enum {
	/* Every program has some code without lines: what the C library adds. */
	UNPLACED_PERCENT_WARNED = 5
};

bool source_files_finish(struct plain_samples *writer, const struct made_format *format)
{
	const struct output *output = writer->output;
	struct profile *profile = output->profile;
	bool from_samples = plain_samples_are_all(writer), written;

	if (from_samples && !plain_samples_event(output))
		return false;
	if (from_samples)
		counts_from_samples(&profile->counts, &profile->stacks, profile->images);
	written = made_files_finish(output, format, (void *)output);
	if (written && from_samples)
		notes_add(output->notes, NOTE_WARNING, "plain-samples",
			  "the recording has no branches, so counts were estimated from the "
			  "sampled addresses; they have no targets of indirect calls, and a "
			  "compiler gains less");
	return written;
}

const char *source_profile_why_empty(struct image *image)
{
	if (image_traits(image) & TRAIT_BOLTED)
		return "was rewritten by BOLT, and its debug information was not; record the "
		       "original, or give llvm-bolt --update-debug-sections";
	if (image_traits(image) & TRAIT_GO)
		return "was built by Go, which reads another format; use -f go";
	if (image_debug_fault(image))
		return "has debug information that cannot be read; the warning about it names the "
		       "cure";
	if (!image_source(image))
		return "has no line tables that can be read; compile with -g, or supply its debug "
		       "file with --search";
	if (source_has_only_lines(image_source(image)))
		return "has " ONLY_LINES;
	return "has no debug information for any function that ran; compile those with -g";
}

static void report_unplaced(const struct output *output, struct image *image,
			    const struct source_profile *profile)
{
	double percent = 100 - 100 * (double)profile->placed_bytes / (double)profile->code_bytes;
	const char *cure = "";

	if (image_traits(image) & TRAIT_BOLTED)
		cure = "; llvm-bolt keeps it only with --update-debug-sections";
	else if (source_has_only_lines(image_source(image)))
		cure = "; some of it has " ONLY_LINES;
	if (percent >= 0.05 && !is_not_users_own(output, image))
		notes_add(output->notes,
			  percent < UNPLACED_PERCENT_WARNED ? NOTE_HINT : NOTE_WARNING,
			  "code-without-lines",
			  "%.1f%% of what ran in %s has no debug information, and is left out%s",
			  percent, image_short_name(image), cure);
}

static void report_mismatches(const struct output *output, struct image *image,
			      const struct source_profile *profile)
{
	const char *name = image_short_name(image);

	if (is_not_users_own(output, image))
		return;
	if (profile->for_gcc != (profile->gcc_version != 0))
		notes_add(output->notes, NOTE_HINT, "other-compiler",
			  "%s was built by %s, so its profile lacks the blocks within a line; for "
			  "that compiler use -f %s",
			  name, profile->gcc_version ? "GCC" : "another compiler",
			  profile->gcc_version ? "gcc" : "clang");
	if (profile->merged_namesakes)
		notes_add(output->notes, NOTE_HINT, "merged-functions",
			  "local functions of different files in %s have one name and so one "
			  "profile, such as %s; %s keeps them apart",
			  name, names_at(&profile->names, profile->merged_namesake),
			  profile->for_gcc ? "GCC 16"
					   : "-funique-internal-linkage-names, in both builds,");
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
		report_mismatches(output, image, profile);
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
