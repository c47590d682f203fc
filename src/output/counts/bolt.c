/*
 * BOLT's pre-aggregated profile, in the records that every version from 16 on reads alike.
 * A return gets no B record, which BOLT would take for an entry into the caller. The range after
 * it is an f record, which also counts the edge out of the call's block.
 */
#include "output/counts/count_lines.h"
#include "output/counts/plain_samples.h"
#include "symbol/traits.h"

#include <inttypes.h>

enum {
	USUAL_PREFIX = 48
};

struct sampled_places {
	struct weighted_places list;
	const struct event *event;
};

/* From version 23 on, BOLT takes an address without it for one in the main program. */
static void find_prefix(struct image *image, struct address_prefix *prefix)
{
	prefix->length = image_traits(image) & TRAIT_LIBRARY
				 ? image_whole_build_id(image, prefix->text, PREFIX_SIZE - 1)
				 : 0;
	if (prefix->length)
		prefix->text[prefix->length++] = ':';
	prefix->text[prefix->length] = 0;
}

static inline char *put_address(char *at, uint64_t address, const struct address_prefix *prefix)
{
	*at++ = ' ';
	if (!address)
		return stpcpy(at, "X:0");
	/* A copy of a constant size needs no call. */
	if (prefix->length)
		memcpy(at, prefix->text, USUAL_PREFIX);
	if (prefix->length > USUAL_PREFIX)
		memcpy(at, prefix->text, prefix->length);
	return put_hex(at + prefix->length, address);
}

static char *put_line(char *at, enum line_kind kind, const struct count_line *line,
		      const struct address_prefix *prefix)
{
	static const char records[] = {
		[LINE_BRANCH] = 'B', [LINE_RANGE] = 'F', [LINE_ENTERED_RANGE] = 'f'
	};

	*at++ = records[kind];
	at = put_address(put_address(at, line->from, prefix), line->to, prefix);
	*at++ = ' ';
	at = put_decimal(at, line->count);
	if (kind == LINE_BRANCH) {
		*at++ = ' ';
		at = put_decimal(at, line->mispredicted);
	}
	*at++ = '\n';
	return at;
}

static bool write_lines(struct outfile *file, const struct line_section sections[LINE_KINDS])
{
	for (enum line_kind kind = 0; kind < LINE_KINDS; kind++)
		if (!count_lines_write(file, &sections[kind]))
			return false;
	return true;
}

static bool is_bolted(struct image *image)
{
	return image_traits(image) & TRAIT_BOLTED;
}

static bool lacks_relocations(struct image *image)
{
	return !image_has_relocations(image) && !is_bolted(image);
}

static const struct obstacle no_relocations = {
	lacks_relocations, "no-relocations",
	"no relocations, which BOLT needs to move functions; link with -Wl,--emit-relocs, do not "
	"strip, and record again",
	false
};

static bool lacks_symbols(struct image *image)
{
	return !(image_traits(image) & TRAIT_SYMBOLS) && !image_debug_path(image);
}

static const struct obstacle no_symbols = {
	lacks_symbols, "no-symbols",
	"stripped, and BOLT needs symbols; give --binary the file from before it was stripped, or "
	"supply its debug file with --search",
	true
};

static bool lacks_translation(struct image *image)
{
	return (image_traits(image) & (TRAIT_BOLTED | TRAIT_BOLT_TRANSLATION)) == TRAIT_BOLTED;
}

static const struct obstacle no_translation = {
	lacks_translation, "already-bolted",
	"already rewritten by BOLT, which cannot use this profile; record the original, or rewrite "
	"that with --enable-bat and record the result",
	true
};

static bool has_translation(struct image *image)
{
	return image_traits(image) & TRAIT_BOLT_TRANSLATION;
}

static const struct obstacle translated = {
	has_translation, "already-bolted",
	"already rewritten by BOLT; perf2bolt makes a profile of the original from this, so give "
	"llvm-bolt the original",
	false
};

#define PERF2BOLT(options) "perf2bolt @S --pa " options "-p @P -o @N.fdata"
#define REORDER_BLOCKS " && llvm-bolt @S -o @N.bolt --data @N.fdata --reorder-blocks=ext-tsp"
#define MOVE_FUNCTIONS " --reorder-functions=cdsort --split-functions"

static const char *branches_command(struct image *image)
{
	return is_bolted(image)		      ? PERF2BOLT("")
	       : image_has_relocations(image) ? PERF2BOLT("") REORDER_BLOCKS MOVE_FUNCTIONS
					      : PERF2BOLT("") REORDER_BLOCKS;
}

static const char *samples_command(struct image *image)
{
	return is_bolted(image)		      ? PERF2BOLT("--ba ")
	       : image_has_relocations(image) ? PERF2BOLT("--ba ") REORDER_BLOCKS MOVE_FUNCTIONS
					      : PERF2BOLT("--ba ") REORDER_BLOCKS;
}

#define OBSTACLES .obstacles = { &no_relocations, &no_symbols, &no_translation, &translated }

static bool write_places(void *context, struct image *image, struct outfile *file)
{
	const struct sampled_places *places = context;
	struct text *text = outfile_text(file);
	struct address_prefix prefix;
	uint64_t address;

	find_prefix(image, &prefix);
	text_add(text, "E ");
	text_add_name(text, places->event->name[0] ? places->event->name : "unknown", " ");
	text_add(text, "\n");
	for (size_t i = array_search(own, &places->list, place_image(own->place) < image_id(image));
	     i < places->list.count && place_image(places->list.items[i].place) == image_id(image);
	     i++)
		if (image_address(image, place_offset(places->list.items[i].place), &address))
			text_printf(text, "S %s%" PRIx64 " %" PRIu64 "\n", prefix.text, address,
				    places->list.items[i].samples);
	return outfile_drain(file);
}

static bool finish_samples(const struct output *output)
{
	struct binary_files files = { .output = output };
	struct sampled_places places = { .event = plain_samples_event(output) };
	bool written = places.event && offer_sampled_binaries(&files, &places.list) &&
		       binary_files_choose(&files, true) &&
		       binary_files_write(&files, write_places, &places);

	if (written) {
		notes_add(output->notes, NOTE_WARNING, "plain-samples",
			  "the recording has no branches, so only sampled addresses were written; "
			  "BOLT 22 or later guesses the branches from them, and gains less");
		advise(&files, &(struct consumer){ .pattern_for = samples_command, OBSTACLES });
	}
	binary_files_free(&files);
	array_free(&places.list);
	return written;
}

static bool finish(void *opaque)
{
	const struct plain_samples *writer = opaque;

	if (plain_samples_are_all(writer))
		return finish_samples(writer->output);
	return count_lines_finish(
		writer->output,
		&(struct line_format){
			.consumer =
				&(struct consumer){ .pattern_for = branches_command, OBSTACLES },
			.base = BASE_VIRTUAL,
			.implicit_returns = true,
			.find_prefix = find_prefix,
			.put = put_line,
			.write = write_lines });
}

const struct format bolt_format = {
	.name = "bolt",
	.extension = ".pa",
	.needs = NEEDS_COUNTS | NEEDS_PLAIN_SAMPLES,
	.per_binary = true,
	PLAIN_SAMPLES_WRITER,
	.finish = finish,
};
