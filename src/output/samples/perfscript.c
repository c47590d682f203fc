/*
 * Callers and branches in the text of `perf script`, for llvm-profgen's context-sensitive profiles.
 * Its reader drops what it dislikes without a word, so white space here is significant.
 */
#include "output/advice.h"
#include "output/spool.h"
#include "symbol/symbols.h"

#include <elf.h>
#include <inttypes.h>

enum {
	PAGE_MASK = 0xfff,
	PROLOGUE_SIZE = 8,
	ENTRY_SIZE = sizeof(" 0x0123456789abcdef/0x0123456789abcdef/P/-/-/0")
};

struct script {
	uint64_t image_id;
	struct image *image;
	const struct image_segment *segments; /* none unless it is selected and found */
	size_t segment_count;
	uint64_t last_sample; /* the number of the last one that was written to it */
	uint64_t heat;
	struct spool_stream stream;
};

struct perfscript {
	const struct output *output;
	struct table scripts;
	struct spool spool;
	const struct event *event;
	uint64_t samples, stale_stacks;
};

static void open_writer(void *opaque, const struct output *output)
{
	struct perfscript *writer = opaque;

	*writer = (struct perfscript){ output, .scripts = TABLE_OF(struct script, image) };
}

static void close_writer(void *opaque)
{
	struct perfscript *writer = opaque;

	table_each(struct script, entry, &writer->scripts)
		spool_stream_free(&entry->stream);
	table_free(&writer->scripts);
	spool_close(&writer->spool);
}

/* The ELF virtual address, or 0 outside the binary. */
static uint64_t address_in(const struct script *script, place_t place)
{
	if (place_image(place) != script->image_id)
		return 0;
	for (size_t i = 0; i < script->segment_count; i++) {
		uint64_t distance = place_offset(place) - script->segments[i].offset;

		if (distance < script->segments[i].size)
			return script->segments[i].address + distance;
	}
	return 0;
}

static bool is_a64_return(struct image *image, uint64_t offset)
{
	struct code code = image_code(image, offset);
	struct reader reader = reader_of(code.bytes, code.size);
	uint32_t word = read_u32(&reader);

	/* RET and its authenticating forms, ERET, then RETAASPPC and RETABSPPC with a label. */
	return word >> 16 == 0xd65f || word >> 16 == 0xd69f || (word & 0xffc0001f) == 0x5500001f;
}

/*
 * llvm-profgen drops a sample whose leaf is in a prologue or epilogue, where it distrusts frame
 * pointers, and then replaces the leaf by the newest branch's target. So any other instruction of
 * that function will do. Failing that, 0 is also accepted and replaced.
 */
static uint64_t leaf_address(const struct script *script, place_t target)
{
	const struct function *function;

	if (place_image(target) != script->image_id || image_machine(script->image) != EM_AARCH64)
		return 0;
	function = image_function(script->image, place_offset(target));
	if (!function)
		return 0;
	for (uint64_t at = function->start + PROLOGUE_SIZE; at < function->end; at += 4)
		if (!is_a64_return(script->image, at) && !is_a64_return(script->image, at + 4))
			return address_in(script, place_of(place_image(target), at));
	return 0;
}

/*
 * The stack must be the one in force just after the newest branch. A recorded callchain may not
 * be: the sample can skid, and frame pointers miss the caller of a function that has no frame.
 */
static bool callers_fit_branches(struct images *images, const struct sample *sample)
{
	size_t returns = 0, matched = 0;

	if (!sample->caller_count || (!sample->recorded_callers && !sample->recorded_branches))
		return true;
	if (!places_share_function(images, sample->leaf.place, sample->branches[0].to.place))
		return false;
	for (size_t i = 0; i < sample->branch_count && matched < sample->caller_count; i++) {
		const struct branch *branch = &sample->branches[i];

		if (branch->kind == BRANCH_RETURN)
			returns++;
		else if (branch_is_call(branch->kind) && returns)
			returns--;
		else if (branch_is_call(branch->kind) &&
			 sample->callers[matched++].runtime - branch->from.runtime > 4)
			return false;
	}
	return true;
}

static void add_frame(struct text *text, uint64_t address)
{
	/* Without the indent, an address with no letter in it would be a repeat count. */
	text_add(text, " ");
	text_add_hex(text, address);
	text_add(text, "\n");
}

static void add_frames(struct script *script, const struct sample *sample, size_t caller_count)
{
	place_t target = sample->branches[0].to.place;
	uint64_t leaf = leaf_address(script, target);

	add_frame(&script->stream.text, leaf);
	/* Two outside frames in a row are read as one, which would hide a real outside caller. */
	if (!leaf && caller_count && address_in(script, target) &&
	    !address_in(script, sample->callers[0].place))
		return;
	for (size_t i = 0; i < caller_count; i++)
		add_frame(&script->stream.text, address_in(script, sample->callers[i].place));
}

/*
 * llvm-profgen takes all between two branches for a straight line, so history ends at an exception
 * that breaks one. A trip from user code into the kernel does not: it resumes where it left.
 */
static bool breaks_line(const struct script *script, const struct sample *sample, size_t index)
{
	return sample->branches[index].interrupted && index + 1 < sample->branch_count &&
	       (address_in(script, sample->branches[index + 1].to.place) ||
		image_status(script->image).kernel);
}

static void add_branches(struct script *script, const struct sample *sample)
{
	struct text *text = &script->stream.text;
	char *at = text_reserve(text, sample->branch_count * ENTRY_SIZE);

	if (!at)
		return;
	for (size_t i = 0; i < sample->branch_count; i++) {
		const struct branch *branch = &sample->branches[i];
		uint64_t from = address_in(script, branch->from.place);
		uint64_t to = address_in(script, branch->to.place);

		if (!from && !to)
			continue;
		at = put_hex(stpcpy(at, " 0x"), from);
		at = put_hex(stpcpy(at, "/0x"), to);
		at = stpcpy(at, branch->mispredicted ? "/M/-/-/0" : "/P/-/-/0");
		if (from && breaks_line(script, sample, i))
			break;
	}
	*at++ = '\n';
	text->count = (size_t)(at - text->items);
}

static bool add_to_binary(struct perfscript *writer, place_t place, const struct sample *sample,
			  size_t caller_count)
{
	struct script *script = table_intern(&writer->scripts, &(uint64_t){ place_image(place) });
	uint64_t repeats = MAX(count_rounded(sample->weight), 1);

	if (!script)
		return fail_memory(writer->output->error);
	if (!script->image) {
		script->image = images_at(writer->output->profile->images, place_image(place));
		if (image_selected(script->image))
			script->segment_count = image_segments(script->image, &script->segments);
	}
	if (script->last_sample == writer->samples ||
	    (script->segment_count && !address_in(script, place)))
		return true;
	script->last_sample = writer->samples;
	script->heat += repeats;
	if (!script->segment_count)
		return true;
	text_add_decimal(&script->stream.text, repeats);
	text_add(&script->stream.text, "\n");
	add_frames(script, sample, caller_count);
	add_branches(script, sample);
	return spool_drain(&writer->spool, &script->stream, writer->output->error);
}

static bool write_sample(void *opaque, const struct sample *sample)
{
	struct perfscript *writer = opaque;
	size_t caller_count = sample->caller_count;
	uint32_t previous_image = 0;

	if (!sample->branch_count)
		return true;
	if (writer->event && writer->event->index != sample->event->index)
		return fail(writer->output->error, ERROR_USAGE,
			    "samples of two events have branches, and their counts do not merge; "
			    "choose one with --event");
	writer->event = sample->event;
	writer->samples++;
	if (!callers_fit_branches(writer->output->profile->images, sample)) {
		writer->stale_stacks++;
		caller_count = 0;
	}
	for (size_t i = 0; i < sample->branch_count; i++) {
		place_t from = sample->branches[i].from.place;

		if (!from || place_image(from) == previous_image)
			continue;
		previous_image = place_image(from);
		if (!add_to_binary(writer, from, sample, caller_count))
			return false;
	}
	return true;
}

static bool copy_text(void *file, const char *bytes, size_t size)
{
	text_add_bytes(outfile_text(file), bytes, size);
	return outfile_drain(file);
}

/* The mapping is invented, at the ELF addresses: llvm-profgen misreads some real ones. */
static bool write_binary(void *opaque, struct image *image, struct outfile *file)
{
	struct perfscript *writer = opaque;
	const struct script *script = table_find(&writer->scripts, &(uint64_t){ image_id(image) });
	const char *path = image_status(image).path;
	struct text *text = outfile_text(file);
	uint64_t start, end;

	if (!script->segment_count)
		return fail(writer->output->error, ERROR_EMPTY, "the binary has no code segment");
	start = script->segments->address & ~(uint64_t)PAGE_MASK;
	end = (script->segments->address + script->segments->size + PAGE_MASK) &
	      ~(uint64_t)PAGE_MASK;
	text_printf(text,
		    "PERF_RECORD_MMAP2 1/1: [0x%" PRIx64 "(0x%" PRIx64 ") @ %#" PRIx64
		    " 00:00 0 0]: r-xp /",
		    start, end - start, script->segments->offset & ~(uint64_t)PAGE_MASK);
	text_add_name(text, path_file_name(path ? path : image_name(image)), "");
	text_add(text, "\n");
	return spool_replay(&writer->spool, &script->stream, copy_text, file,
			    writer->output->error);
}

static const struct consumer llvm_profgen = { "llvm-profgen --binary @F --perfscript @P -o @N.prof",
					      .obstacles = { &no_line_tables } };

static bool finish(void *opaque)
{
	struct perfscript *writer = opaque;
	struct binary_files files = { .output = writer->output };
	bool written = true;

	for (size_t i = 0; written && i < writer->scripts.count; i++) {
		const struct script *script = table_at(&writer->scripts, i);

		written = !script->heat || binary_files_add(&files, script->image, script->heat);
	}
	written = written && binary_files_choose(&files, true) &&
		  binary_files_write(&files, write_binary, writer);
	if (written && writer->stale_stacks)
		notes_add(writer->output->notes, NOTE_WARNING, "stale-callchain",
			  "%" PRIu64 " of %" PRIu64 " samples were written without their recorded "
			  "callers, which contradict their branches",
			  writer->stale_stacks, writer->samples);
	if (written)
		advise(&files, &llvm_profgen);
	binary_files_free(&files);
	return written;
}

const struct format perfscript_format = {
	.name = "perfscript",
	.extension = ".perfscript",
	.needs = NEEDS_CALLERS | NEEDS_BRANCHES | NEEDS_TRACE_SAMPLES | NEEDS_ONLY_BRANCHES,
	.per_binary = true,
	.writer_size = sizeof(struct perfscript),
	.open = open_writer,
	.sample = write_sample,
	.finish = finish,
	.close = close_writer,
};
