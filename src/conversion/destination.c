#include "conversion/destination.h"

#include "output/binary_files.h"
#include "summary/diagnosis.h"

bool destination_open(struct destination *destination, const char *path)
{
	const struct conversion *conversion = destination->conversion;
	const struct format *format = destination->format;
	struct target *target = &destination->target;
	struct output *output = &destination->output;

	*output = conversion->options->writer_options;
	output->path = path;
	output->format = format;
	output->profile = &target->profile;
	output->must_not_change = destination->must_not_change;
	output->store = &target->store;
	output->one_binary = conversion->options->images.binary != NULL;
	output->stack_budget = settings_stack_budget(&conversion->options->settings);
	output->threads = conversion->pipeline.worker_count;
	output->columns = conversion->options->columns;
	output->notes = &target->summary->notes;
	output->error = target->error;
	if (format->one_file &&
	    !(output->file = outfile_open(path, format->file_flags, target->error)))
		return false;
	target->writer = format->writer_size ? calloc(1, format->writer_size) : output;
	if (!target->writer)
		return fail_memory(target->error);
	if (format->open)
		format->open(target->writer, output);
	return target->error->kind != ERROR_MEMORY;
}

static bool check_not_empty(const struct destination *destination)
{
	const struct summary *summary = destination->target.summary;
	const struct profile *profile = &destination->target.profile;
	const char *cause =
		summary_explain_empty(summary, &destination->conversion->options->settings,
				      destination->conversion->pipeline.sink.needs);

	/* A counts file adds to the profile without being counted as samples or trace. */
	if (!cause || profile->counts.branches.count || profile->counts.ranges.count ||
	    profile->stacks.entries.count || !store_is_empty(&destination->target.store) ||
	    !summary->totals.records)
		return true;
	return fail(destination->target.error, ERROR_EMPTY, "%s: nothing was written: %s",
		    summary->inputs.count == 1 ? summary->inputs.items[0].name : "all inputs",
		    cause);
}

/* With --each, the images known so far depend on timing. Formats for one binary check by
 * themselves. */
static bool check_binary(const struct destination *destination)
{
	return !destination->output.one_binary || destination->format->per_binary ||
	       destination->conversion->options->each ||
	       binary_is_recorded(destination->target.profile.images, destination->target.error);
}

bool destination_finish(struct destination *destination)
{
	return check_not_empty(destination) && check_binary(destination) &&
	       destination->format->finish(destination->target.writer);
}

void destination_close(struct destination *destination)
{
	if (destination->target.writer && destination->format->close)
		destination->format->close(destination->target.writer);
	if (destination->target.writer != &destination->output)
		free(destination->target.writer);
	outfile_close(destination->output.file);
	destination->target.writer = destination->output.file = NULL;
	target_free(&destination->target);
}
