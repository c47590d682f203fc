#include "conversion/conversion.h"

#include "options/option_table.h"
#include "pipeline/pipeline.h"
#include "summary/diagnosis.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum {
	/* Besides its stack: a heap of its own from malloc(), and its batches. */
	WORKER_ADDRESS_SPACE = 88 << 20
};

static bool survey_inputs(struct conversion *conversion)
{
	struct stat input;

	array_each(path, &conversion->inputs.list)
		if (stat(*path, &input) == 0)
			conversion->total_bytes += (uint64_t)input.st_size;
	return (overwrite_check_init(&conversion->overwrite, conversion->options,
				     &conversion->inputs) ||
		fail_memory(conversion->error)) &&
	       overwrite_check_stats(&conversion->overwrite, conversion->error);
}

static size_t available_cpus(void)
{
	cpu_set_t cpus;

	return sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? (size_t)CPU_COUNT(&cpus)
							      : MAX_WORKERS;
}

/* Under a limit on address space, most of it is left to the profile. */
static size_t affordable_workers(size_t wanted)
{
	static const int resources[] = { RLIMIT_AS, RLIMIT_DATA };
	size_t stack_size = 0;
	pthread_attr_t defaults;

	if (pthread_attr_init(&defaults) == 0) {
		pthread_attr_getstacksize(&defaults, &stack_size);
		pthread_attr_destroy(&defaults);
	}
	for (size_t i = 0; i < COUNT_OF(resources); i++) {
		struct rlimit limit;

		if (getrlimit(resources[i], &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
			wanted = (size_t)MIN(wanted,
					     1 + limit.rlim_cur / 4 /
							     (stack_size + WORKER_ADDRESS_SPACE));
	}
	return wanted;
}

static bool tell_progress(void *context, uint64_t bytes)
{
	const struct conversion *conversion = context;
	const struct auxprof_options *options = conversion->options;

	return !options->progress || !options->progress(options->progress_context, bytes,
							MAX(bytes, conversion->total_bytes));
}

bool conversion_check_not_cancelled(struct conversion *conversion, struct error *error)
{
	return tell_progress(conversion, conversion->pipeline.reader.finished_bytes) ||
	       fail(error, ERROR_CANCELLED, "interrupted");
}

static bool keep_waiting(void *conversion)
{
	return tell_progress(conversion, 0);
}

static bool lock_total(struct conversion *conversion)
{
	const char *output = conversion->options->output;

	return !sink_counts_use(&conversion->pipeline.sink).merges || !output ||
	       strcmp(output, "-") == 0 ||
	       total_lock_take(&conversion->lock, output, &conversion->inputs,
			       (struct wait_check){ keep_waiting, conversion }, conversion->error);
}

bool conversion_begin(struct conversion *conversion, const struct auxprof_options *options,
		      struct sink sink)
{
	*conversion = (struct conversion){ .options = options,
					   .report = calloc(1, sizeof(struct auxprof_report)) };
	if (!conversion->report)
		return false;
	conversion->summary = &conversion->report->summary;
	summary_init(conversion->summary);
	conversion->error = &conversion->summary->error;
	if (!paths_gather(&conversion->inputs, options, &conversion->summary->notes,
			  conversion->error))
		return false;
	conversion->search = options->images;
	conversion->search.directories = options->search.items;
	conversion->search.directory_count = options->search.count;
	conversion->images = images_new(&conversion->search, conversion->error);
	if (!conversion->images)
		return false;
	conversion->pipeline = (struct pipeline){
		.settings = &options->settings,
		.sink = sink,
		.images = conversion->images,
		.progress = tell_progress,
		.progress_context = conversion,
		.worker_count = affordable_workers(options->workers ? (size_t)options->workers
								    : available_cpus()),
	};
	return pipeline_init(&conversion->pipeline, conversion->error) && lock_total(conversion) &&
	       survey_inputs(conversion);
}

struct target conversion_target(struct conversion *conversion)
{
	struct target target = { .paths = conversion->inputs.list.items,
				 .path_count = conversion->inputs.list.count,
				 .summary = conversion->summary,
				 .error = conversion->error };

	profile_init(&target.profile, conversion->images, &conversion->options->settings.filter);
	target.store.is_one_of_many = conversion->options->each;
	target.store.ledger.binary = conversion->options->images.binary;
	return target;
}

bool conversion_collect(struct conversion *conversion, struct target *target)
{
	const struct summary *summary = target->summary;

	if (!pipeline_collect(&conversion->pipeline, target))
		return false;
	return summary->totals.inputs_skipped < summary->inputs.count ||
	       fail(target->error, ERROR_INPUT, "%s",
		    summary->inputs.count == 1 ? summary->inputs.items[0].error
					       : "no input could be read");
}

static struct target *give_once(void *context, struct error *error)
{
	struct target **left = context, *target = *left;

	(void)error;
	*left = NULL;
	return target;
}

bool conversion_read(struct conversion *conversion, struct target *target)
{
	struct target *left = target;
	bool read;

	conversion->pipeline.targets = (struct targets){ .next = give_once, .context = &left };
	read = schedule_run(&conversion->pipeline, target->error) &&
	       conversion_collect(conversion, target);
	conversion->pipeline.targets = (struct targets){ 0 };
	pipeline_free_workers(&conversion->pipeline);
	return read;
}

static enum auxprof_status status_of(const struct conversion *conversion)
{
	const struct summary *summary = conversion->summary;

	if (summary->error.kind != ERROR_NONE)
		return summary->error.kind == ERROR_USAGE ? AUXPROF_USAGE : AUXPROF_FAILED;
	array_each(note, &summary->notes.list)
		if (note->level == NOTE_LOSS && conversion->options->strict)
			return AUXPROF_PARTIAL;
	/* The output is in place by now, so an incomplete summary makes it a partial success. */
	return summary->totals.inputs_skipped || summary->notes.failed ? AUXPROF_PARTIAL
								       : AUXPROF_OK;
}

static bool write_stats(const struct conversion *conversion, struct error *error)
{
	struct outfile *file = outfile_open(conversion->options->stats, 0, error);
	bool written;

	if (file)
		text_add(outfile_text(file), auxprof_report_json(conversion->report));
	written = file && outfile_commit(file);
	outfile_close(file);
	return written;
}

static enum auxprof_status complete_report(struct conversion *conversion)
{
	struct summary_texts *texts = &conversion->report->texts;
	struct summary *summary = conversion->summary;
	struct error error = { 0 };
	enum auxprof_status status;

	if (conversion->images && summary->error.kind != ERROR_CANCELLED)
		summary_diagnose(summary, &conversion->options->settings, conversion->images);
	status = status_of(conversion);
	if (!summary_render(texts, summary, status, conversion->images))
		(void)fail_memory(&error);
	else if (conversion->options->stats && status != AUXPROF_USAGE &&
		 summary->error.kind != ERROR_CANCELLED)
		write_stats(conversion, &error);
	if (error.kind == ERROR_NONE)
		return status;
	notes_add(&summary->notes, NOTE_WARNING, "no-stats", "%s", error.message);
	status = status == AUXPROF_OK ? AUXPROF_PARTIAL : status;
	summary_render(texts, summary, status, conversion->images);
	return status;
}

enum auxprof_status conversion_end(struct conversion *conversion, struct auxprof_report **report)
{
	enum auxprof_status status =
		conversion->report ? complete_report(conversion) : AUXPROF_FAILED;

	pipeline_free(&conversion->pipeline);
	if (conversion->images)
		images_free(conversion->images);
	total_lock_release(&conversion->lock);
	overwrite_check_free(&conversion->overwrite);
	paths_free(&conversion->inputs);
	if (report)
		*report = conversion->report;
	else
		auxprof_report_free(conversion->report);
	return status;
}

struct outfile *conversion_open_text(struct conversion *conversion, const char *command)
{
	const struct auxprof_options *options = conversion->options;
	const char *path = options->output ? options->output : "-";
	struct error *error = conversion->error;

	if (options->stats && strcmp(options->stats, "-") == 0 && strcmp(path, "-") == 0)
		error_set(error, ERROR_USAGE,
			  "--stats and the output cannot both be standard output");
	else if (options_check_use(options, command, NULL, error) &&
		 overwrite_check_output(&conversion->overwrite, path, NULL, false, error) &&
		 (!options->one_command ||
		  output_name_check_text(path, command, options->json, error)))
		return outfile_open(path, 0, error);
	return NULL;
}
