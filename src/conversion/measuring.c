#include "conversion/measuring.h"

#include "output/binary_files.h"
#include "pipeline/pipeline.h"
#include "summary/diagnosis.h"

enum {
	/* A report writes no stacks, so only memory limits them. */
	REPORT_MAX_STACKS = 2000000
};

static bool add_sample(void *writer, const struct sample *sample)
{
	struct measurement *measurement = writer;

	breakdown_add_sample(&measurement->profile->breakdown, sample);
	return true;
}

static bool add_sample_with_stack(void *writer, const struct sample *sample)
{
	struct stacks *stacks = &((struct measurement *)writer)->profile->stacks;

	if (!sample->in_window_stacks)
		stacks_add(stacks, (struct stack_entry[]){ stacks_entry_of(stacks, sample) });
	return add_sample(writer, sample);
}

bool measuring_begin(struct measuring *measuring, const struct auxprof_options *options,
		     const char *command, size_t groups)
{
	struct sink sink = { command, NEEDS_COUNTS | NEEDS_TIME | NEEDS_VIEW, groups,
			     .sample = add_sample };
	struct settings *settings = &measuring->options.settings;

	measuring->count = measuring->given = 0;
	measuring->options = *options;
	/* The workers must see each sample's branches. */
	settings->stitch = false;
	settings->max_stacks = settings->max_stacks ? settings->max_stacks : REPORT_MAX_STACKS;
	if (options->inclusive || options->function) {
		sink.needs |= NEEDS_TRACE_STACKS | NEEDS_WINDOW_STACKS | NEEDS_CALLERS |
			      NEEDS_DEEP_CALLERS;
		sink.sample = add_sample_with_stack;
	}
	return conversion_begin(&measuring->conversion, &measuring->options, sink);
}

static struct target *next_target(void *context, struct error *error)
{
	struct measuring *measuring = context;

	(void)error;
	return measuring->given < measuring->count ? &measuring->targets[measuring->given++] : NULL;
}

static bool has_selected_counts(const struct profile *profile, const struct counts *counts)
{
	uint32_t image = UINT32_MAX;

	array_each(range, &counts->ranges) {
		if (place_image(range->start) == image)
			continue;
		image = place_image(range->start);
		if (!image || image_selected(images_at(profile->images, image)))
			return true;
	}
	return false;
}

static bool check_not_empty(struct measuring *measuring, const struct target *target)
{
	const struct summary *summary = target->summary;
	struct measurement *measurement = target->writer;
	const char *name = target->path_count == 1 ? target->paths[0] : "all inputs", *cause;

	/* A short run may have had no sample of time in the binary. */
	if (measurement->shown && !has_selected_counts(&target->profile, measurement->shown->all))
		measurement_show_executions(measurement);
	if (measurement->shown && has_selected_counts(&target->profile, measurement->shown->all))
		return true;
	if (measurement->shown)
		return binary_is_recorded(target->profile.images, target->error) &&
		       fail(target->error, ERROR_EMPTY,
			    "%s: no code of --binary was seen to run; `auxprof report --by binary` "
			    "lists those that did",
			    name);
	cause = summary->totals.records
			? summary_explain_empty(summary, &measuring->options.settings, 0)
			: NULL;
	return fail(target->error, ERROR_EMPTY, "%s: there is nothing to %s: %s", name,
		    measuring->count == 1 ? "report" : "compare",
		    cause ? cause
			  : "it holds no decoded trace, and no samples that pass the filters");
}

/* One side of a comparison cannot be skipped. */
static bool check_none_skipped(const struct conversion *conversion)
{
	array_each(row, &conversion->summary->inputs)
		if (row->error)
			return fail(conversion->error, ERROR_INPUT, "%s", row->error);
	return true;
}

bool measuring_read(struct measuring *measuring, size_t count)
{
	struct conversion *conversion = &measuring->conversion;
	struct pipeline *pipeline = &conversion->pipeline;
	bool read;

	for (; measuring->count < count; measuring->count++) {
		struct measurement *measurement = &measuring->measurements[measuring->count];
		struct target *target = &measuring->targets[measuring->count];

		*target = conversion_target(conversion);
		target->writer = measurement;
		if (count > 1) {
			target->paths += measuring->count;
			target->path_count = 1;
		}
		*measurement =
			(struct measurement){ &target->profile, pipeline->worker_count,
					      measuring->options.images.binary != NULL,
					      .raw_counts =
						      measuring->options.settings.raw_counts };
	}
	pipeline->targets = (struct targets){ .next = next_target, .context = measuring };
	read = schedule_run(pipeline, conversion->error) &&
	       (count == 1 || check_none_skipped(conversion));
	for (size_t i = 0; read && i < count; i++)
		read = conversion_collect(conversion, &measuring->targets[i]) &&
		       measurement_complete(&measuring->measurements[i], conversion->error) &&
		       check_not_empty(measuring, &measuring->targets[i]);
	pipeline->targets = (struct targets){ 0 };
	pipeline_free_workers(pipeline);
	return read && conversion_check_not_cancelled(conversion, conversion->error);
}

enum auxprof_status measuring_end(struct measuring *measuring, struct auxprof_report **report)
{
	for (size_t i = 0; i < measuring->count; i++) {
		measurement_free(&measuring->measurements[i]);
		target_free(&measuring->targets[i]);
	}
	return conversion_end(&measuring->conversion, report);
}
