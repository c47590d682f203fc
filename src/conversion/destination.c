#include "conversion/destination.h"

#include "output/binary_files.h"
#include "summary/diagnosis.h"

bool destination_open(struct destination *destination, const char *path)
{
	const struct conversion *conversion = destination->conversion;
	struct target *target = &destination->target;
	struct output *output = &destination->output;

	*output = conversion->options->writer_options;
	output->path = path;
	output->profile = &target->profile;
	output->must_not_change = destination->must_not_change;
	output->store = &target->store;
	output->one_binary = conversion->options->images.binary != NULL;
	output->stack_budget = settings_stack_budget(&conversion->options->settings);
	output->threads = conversion->pipeline.worker_count;
	output->columns = conversion->options->columns;
	output->notes = &target->summary->notes;
	output->error = target->error;
	target->writer = destination->format->open(output);
	return target->writer != NULL;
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
	if (destination->target.writer)
		destination->format->close(destination->target.writer);
	destination->target.writer = NULL;
	target_free(&destination->target);
}
