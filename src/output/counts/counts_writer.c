/* The counts file of proto/counts.proto: the profile, merged with the counts files that wait. */
#include "countsfile/loader.h"
#include "countsfile/profile_rows.h"
#include "countsfile/store.h"
#include "countsfile/wire/chunk_writer.h"
#include "output/counts/count_lines.h"

struct counts_writer {
	const struct output *output;
	struct numbering numbering;
	bool *selected_images, *selected_binaries; /* by ID and by number; NULL without --binary */
	struct profile_rows rows;
	struct chunk_writer chunks;
	struct outfile *file;
};

static bool add_sample(void *writer, const struct sample *sample)
{
	const struct output *output = writer;

	stacks_add_sample(&output->profile->stacks, sample);
	return !output->profile->stacks.failed || fail_memory(output->error);
}

static bool select_images(struct counts_writer *writer)
{
	uint32_t count = writer->numbering.image_count;

	writer->selected_images = calloc((size_t)count + 1, sizeof(bool));
	writer->selected_binaries = calloc((size_t)count + 1, sizeof(bool));
	if (!writer->selected_images || !writer->selected_binaries)
		return false;
	for (uint32_t id = 1; id <= count; id++)
		writer->selected_images[id] =
			image_selected(images_at(writer->output->profile->images, id));
	return true;
}

static bool prepare(struct counts_writer *writer)
{
	struct numbering *numbering = &writer->numbering;

	if (!numbering_init(numbering, writer->output->profile) ||
	    (writer->output->one_binary && !select_images(writer)) ||
	    !profile_rows_mark(numbering, writer->selected_images))
		return false;
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): finish() frees the selections */
	store_mark(writer->output->store, numbering);
	if (!numbering_finish(numbering))
		return false;
	for (uint32_t id = 1; writer->selected_images && id <= numbering->image_count; id++)
		writer->selected_binaries[numbering->binaries[id]] |=
			numbering->binaries[id] && writer->selected_images[id];
	return profile_rows_init(&writer->rows, numbering, writer->selected_images);
}

static bool write_bytes(void *context, const void *bytes, size_t size)
{
	struct outfile *file = context;

	text_add_bytes(outfile_text(file), bytes, size);
	return outfile_drain(file);
}

static bool add_row(void *context, const struct stored_row *row)
{
	struct counts_writer *writer = context;

	return !row_is_selected(row, writer->selected_binaries) ||
	       chunk_writer_add(&writer->chunks, row);
}

/* The choice fails, and explains what --binary could have matched. */
static bool explain_no_match(const struct counts_writer *writer)
{
	const struct output *output = writer->output;
	struct binary_files files = { .output = output };
	bool offered = offer_counted_binaries(&files);

	for (uint32_t id = 1;
	     offered && !store_is_empty(output->store) && !output->profile->counts.ranges.count &&
	     id <= writer->numbering.image_count;
	     id++)
		offered = !writer->numbering.binaries[id] ||
			  binary_files_add(&files, images_at(output->profile->images, id), 1);
	if (offered)
		binary_files_choose(&files, false);
	binary_files_free(&files);
	return fail(output->error, ERROR_EMPTY, "the binary that --binary names has no counts");
}

static bool has_content(const struct counts_writer *writer)
{
	const uint64_t *rows = writer->chunks.rows;

	if (rows[TABLE_RANGES] || rows[TABLE_BRANCHES])
		return true;
	if (writer->output->one_binary)
		return explain_no_match(writer);
	return rows[TABLE_STACKS] ||
	       fail(writer->output->error, ERROR_EMPTY,
		    "there are no branches and no samples to count; `auxprof info` shows what the "
		    "recording holds, and which binaries it needs");
}

static bool write_file(struct counts_writer *writer)
{
	const struct output *output = writer->output;
	const struct holding *recordings;
	size_t count = ledger_list(&output->store->ledger, &recordings);

	if (!(writer->file = outfile_open(
		      output->path,
		      OUTFILE_GZIP | (output->store->is_one_of_many ? 0 : OUTFILE_DURABLE),
		      output->error)))
		return false;
	writer->chunks = (struct chunk_writer){ write_bytes, writer->file, .error = output->error };
	if (!chunk_writer_start(&writer->chunks, &writer->numbering.head, recordings, count) ||
	    !store_merge(output->store, &writer->numbering, &writer->rows,
			 (struct row_sink){ add_row, writer }, output->error) ||
	    !has_content(writer) || !images_check(output->profile->images, output->error) ||
	    !outfile_complete(writer->file))
		return false;
	if (output->must_not_change && !outfile_changes_nothing(writer->file))
		return fail(output->error, ERROR_INPUT,
			    "%s lies in a folder that -r reads, and holds other counts than its "
			    "recordings do; to add them to it, name it as an input too; to make it "
			    "anew, remove it first",
			    output->path);
	if (!outfile_commit(writer->file))
		return false;
	if (!outfile_sync_folder(writer->file))
		notes_add(output->notes, NOTE_LOSS, "unsynced-total",
			  "%s is replaced, but its folder could not be synced, so a loss of power "
			  "may undo that",
			  output->path);
	return true;
}

static bool finish(void *context)
{
	struct counts_writer writer = { .output = context };
	bool written = counts_are_sound(writer.output) &&
		       (prepare(&writer) || fail_memory(writer.output->error)) &&
		       write_file(&writer);

	outfile_close(writer.file);
	chunk_writer_free(&writer.chunks);
	profile_rows_free(&writer.rows);
	numbering_free(&writer.numbering);
	free(writer.selected_images);
	free(writer.selected_binaries);
	return written;
}

const struct format counts_format = {
	.name = "counts",
	.extension = ".counts",
	.needs = NEEDS_COUNTS | NEEDS_TRACE_STACKS | NEEDS_CALLERS | NEEDS_DEEP_CALLERS |
		 NEEDS_STORE | NEEDS_TIME,
	.is_binary = true,
	.read_in_gzip = true,
	.sample = add_sample,
	.finish = finish,
};
