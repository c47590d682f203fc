#include "conversion/measuring.h"

#include "output/binary_files.h"
#include "pipeline/schedule.h"
#include "summary/diagnosis.h"

static void observe(void *writer, const struct batch *batch, const struct job *job, size_t worker)
{
	const struct plan *plan = &batch->plan;
	bool sampled = job->kind != JOB_TRACE;
	bool whole = job->window.unit &&
		     (sampled ? plan->samples.counting : plan->trace.counting) == COUNT_ALL;
	struct observation observation = {
		.flow = &batch->flow,
		.decoded = whole ? &job->decoded : NULL,
		.branch_count = whole ? 0 : job->sample.branch_count,
		.weight = whole ? job->weight : job->sample.weight,
		.sampled = sampled,
		.weighted = plan->samples.weighted,
		.stretch = batch->jobs.items->record.position,
		.number = (uint64_t)(job - batch->jobs.items),
	};

	if (observation.branch_count)
		observation.branches = batch->history.branches.items + job->history.first_branch;
	if (observation.branch_count && plan->samples.counting == COUNT_HISTORY)
		observation.branch_count = MIN(observation.branch_count, plan->branch_limit);
	if (whole || observation.branch_count)
		measurement_observe(writer, &observation, worker);
}

static bool add_sample(void *writer, const struct sample *sample)
{
	struct measurement *measurement = writer;

	return measurement_add_sample(measurement, sample) || fail_memory(measurement->error);
}

bool measuring_begin(struct measuring *measuring, const struct auxprof_options *options,
		     const char *command)
{
	measuring->count = measuring->given = 0;
	/* Counts have no use for callers, and the workers must see each sample's branches. */
	measuring->options = *options;
	measuring->options.settings.stitch = false;
	return conversion_begin(&measuring->conversion, &measuring->options,
				(struct sink){ .name = command,
					       .needs = NEEDS_COUNTS,
					       .sample = add_sample,
					       .worked = observe });
}

static struct target *next_target(void *context, struct error *error)
{
	struct measuring *measuring = context;

	(void)error;
	return measuring->given < measuring->count ? &measuring->targets[measuring->given++] : NULL;
}

static bool has_selected_counts(const struct profile *profile)
{
	uint32_t image = UINT32_MAX;

	array_each(range, &profile->counts.ranges) {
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
	const char *name = target->path_count == 1 ? target->paths[0] : "all inputs", *cause;

	if (has_selected_counts(&target->profile))
		return true;
	if (target->profile.counts.ranges.count)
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

bool measuring_read(struct measuring *measuring, size_t count, size_t group_count)
{
	struct conversion *conversion = &measuring->conversion;
	struct pipeline *pipeline = &conversion->pipeline;
	bool read = true;

	for (; read && measuring->count < count; measuring->count++) {
		struct measurement *measurement = &measuring->measurements[measuring->count];
		struct target *target = &measuring->targets[measuring->count];

		*target = conversion_target(conversion);
		target->writer = measurement;
		if (count > 1) {
			target->paths += measuring->count;
			target->path_count = 1;
		}
		read = measurement_init(measurement, &target->profile, &pipeline->graph,
					group_count, pipeline->worker_count) ||
		       fail_memory(conversion->error);
		measurement->error = conversion->error;
		measurement->one_binary = measuring->options.images.binary != NULL;
	}
	pipeline->targets = (struct targets){ .next = next_target, .context = measuring };
	read = read && schedule_run(pipeline, conversion->error) &&
	       (count == 1 || check_none_skipped(conversion));
	for (size_t i = 0; read && i < count; i++)
		read = conversion_collect(conversion, &measuring->targets[i]) &&
		       measurement_complete(&measuring->measurements[i]) &&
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
