/* The first stage: one worker at a time goes through the inputs, and fills batches with jobs. */
#include "pipeline/pipeline.h"

#include "pipeline/feed/feed_internal.h"

enum {
	BATCH_BYTES = 192 << 10,
	BATCH_JOBS = 512,
	BATCH_RECORDS = 1 << 14
};

static bool has_times(const struct window *window)
{
	struct survey survey = { 0 };
	bool found = window->perf_clock && unit_has_timestamps(window->unit) &&
		     (survey_first_timestamp(window) ||
		      (survey_window(window, &survey) && survey.timestamps.count));

	array_free(&survey.timestamps);
	return found;
}

static bool add_trace_job(struct feed *feed, struct job *job, bool has_stacks)
{
	const struct plan *plan = feed->plan;

	job->sample.event = feed_find_event(feed, plan->trace.event);
	return job->sample.event && (!has_stacks || feed_price(feed, job)) &&
	       (plan->trace.windows.counting == COUNT_NOTHING ||
		feed_claim_counts(feed, BASIS_RAW, NULL)) &&
	       feed_add_job(feed, job, true);
}

static bool add_trace(struct feed *feed, struct window *window)
{
	struct input_reading *reading = &feed->input->reading;
	const struct plan *plan = feed->plan;
	bool at_pauses = plan->source >= WINDOWS_AT_PAUSES, is_matched;

	window->moment.horizon = feed->horizon;
	feed_set_clock(feed, window);
	if (plan->mode == RECORDING_SPE)
		return feed_add_spe(feed, window);
	if (!feed_survey_trace(feed, window))
		return false;
	reading->has_seen_times |= (at_pauses || plan->samples.history == HISTORY_BESIDE) &&
				   !reading->has_seen_times && has_times(window);
	is_matched = at_pauses && reading->has_seen_times;
	if (is_matched && !bursts_add_trace(&reading->bursts, window))
		return fail_memory(&reading->error);
	if (at_pauses && !is_matched)
		bursts_pass_over(&reading->bursts, window);
	if (plan->trace.windows.detail == DETAIL_NONE ||
	    (is_matched && plan->source != WINDOWS_TWICE))
		return true;
	if (plan->filter->times.count > 1)
		return fail(&reading->error, ERROR_INPUT,
			    "%s: holds full trace, for which --time takes one range only",
			    feed->input->name);
	if (!is_matched)
		plan_for_window(&reading->plan, window, &reading->units);
	return add_trace_job(feed, &(struct job){ .kind = JOB_TRACE, .window = *window },
			     plan->trace.windows.following == FOLLOW_STACKS && !is_matched);
}

static bool add_sample(struct feed *feed, const struct perf_record *record)
{
	struct input_reading *reading = &feed->input->reading;

	if (feed->plan->source >= WINDOWS_AT_PAUSES)
		return bursts_add_sample(&reading->bursts, record) || fail_memory(&reading->error);
	return feed_add_sample(feed, record, NULL);
}

static bool is_sideband(const struct perf_record *record)
{
	return record->type == RECORD_COMM || record->type == RECORD_FORK ||
	       record->type == RECORD_EXIT || record->type == RECORD_MMAP ||
	       record->type == RECORD_MMAP2;
}

static bool add_record(struct feed *feed, const struct perf_record *record)
{
	struct input_reading *reading = &feed->input->reading;
	const struct plan *plan = feed->plan;

	if (record->type == RECORD_SAMPLE && plan->samples.use != SAMPLES_COUNTED &&
	    sample_is_deferred(record))
		return deferred_hold(&reading->deferred, record) || fail_memory(&reading->error);
	if (record->type == RECORD_SAMPLE)
		return add_sample(feed, record);
	if (record->type == RECORD_CALLCHAIN_DEFERRED &&
	    !deferred_complete(&reading->deferred, record))
		return fail_memory(&reading->error);
	if (plan->records == PASS_ALL_RECORDS ||
	    (plan->records == PASS_SIDEBAND && is_sideband(record)))
		return feed_add_job(feed, &(struct job){ .kind = JOB_RECORD, .record = *record },
				    false);
	return true;
}

/* Takes the next thing that is ready. False when the input has no more, or on an error. */
static bool advance(struct feed *feed)
{
	struct input_reading *reading = &feed->input->reading;
	const struct perf_record *paused;
	struct perf_record record;
	struct window window;

	if (cutter_next(&reading->cutter, &window))
		return add_trace(feed, &window);
	if (reading->error.kind != ERROR_NONE)
		return false;
	if (deferred_next(&reading->deferred, reading->records_ended, &record))
		return add_sample(feed, &record);
	if ((paused = bursts_next(&reading->bursts, reading->records_ended, &window)))
		return feed_add_sample(feed, paused, &window);
	/* A thread that ends in a burst has no sample to take that one's stacks. */
	if (reading->records_ended && feed->plan->source == WINDOWS_TWICE &&
	    feed->plan->trace.windows.following == FOLLOW_STACKS &&
	    feed->plan->trace.windows.detail != DETAIL_NONE &&
	    bursts_take_rest(&reading->bursts, &window))
		return add_trace_job(
			feed,
			&(struct job){ .kind = JOB_TRACE, .window = window, .is_repeat = true },
			true);
	if (reading->records_ended)
		return false;
	cutter_sweep(&reading->cutter);
	if (perf_file_next(reading->file, &record)) {
		feed->horizon = record.sequence;
		return input_apply(feed->input, &record, feed->pipeline) &&
		       add_record(feed, &record);
	}
	reading->records_ended = true;
	return reading->error.kind == ERROR_NONE &&
	       (stretches_end(&reading->stretches) || fail_memory(&reading->error));
}

/* Returns whether the input has more. */
static bool fill(struct batch *batch, struct pipeline *pipeline, struct worker *worker)
{
	struct input *input = batch->input;
	const struct perf_totals *totals = perf_file_totals(input->reading.file);
	struct feed feed = {
		batch, input, &input->reading.plan, totals->records, pipeline, worker
	};
	/* Equal shares: a worker with a small remainder would only wait for its turn. */
	uint64_t share = totals->streamed ? BATCH_BYTES
					  : MAX(totals->size / MAX(totals->size / BATCH_BYTES, 1),
						BATCH_BYTES);

	for (unsigned taken = 0; taken < BATCH_RECORDS && batch->bytes.count < share &&
				 batch->jobs.count < BATCH_JOBS && !batch->forgets;
	     taken++) {
		if (!advance(&feed))
			return false;
		batch->forgets = tasks_want_to_forget(input->tasks);
	}
	if (batch->forgets)
		batch->oldest_stamp = input_oldest_stamp(input);
	return true;
}

static bool begin_target(struct pipeline *pipeline, struct batch *batch)
{
	struct target *target = pipeline->targets.next(pipeline->targets.context, &batch->error);

	if (!target)
		return false;
	if (!pipeline_begin(pipeline, target))
		return fail_memory(&batch->error);
	pipeline->reader.target = target;
	pipeline->reader.next_path = 0;
	batch->begins_target = true;
	return repeats_begin_target(pipeline, &batch->error);
}

/* An input that cannot be opened has only its error to deliver. */
static bool begin_input(struct pipeline *pipeline, struct batch *batch)
{
	struct pipeline_reader *reader = &pipeline->reader;
	const struct members *members = &reader->members;
	const char *path;
	size_t index;

	if (!reader->target && !begin_target(pipeline, batch))
		return false;
	reader->next_path += !members->has_next;
	index = reader->order.items[reader->next_path - 1].index;
	path = reader->target->paths[index];
	if (!members->has_next)
		path_open(pipeline, path);
	else if (pipeline->sink.one_recording)
		return fail(
			&batch->error, ERROR_INPUT,
			"%s: holds several recordings, which -f %s cannot merge; unpack it, and "
			"use --each",
			path, pipeline->sink.name);
	reader->input = input_new(members->depth && members->source.name ? members->source.name
				  : strcmp(path, "-") == 0		 ? "standard input"
									 : path,
				  reader->target);
	if (!reader->input)
		return fail_memory(&batch->error);
	reader->input->path_index = index;
	reader->input->is_total = path == reader->target->total;
	input_open(reader->input, pipeline);
	return true;
}

static void end_input(struct pipeline *pipeline, struct batch *batch)
{
	struct pipeline_reader *reader = &pipeline->reader;
	struct members *members = &reader->members;
	uint64_t packed_bytes = members_position(members);

	input_end(batch->input, pipeline);
	input_enter_in_ledger(batch->input, pipeline);
	members_advance(members);
	if (!members->has_next)
		reader->finished_bytes +=
			packed_bytes ? packed_bytes : batch->input->reading.stats.input_bytes;
	reader->input = NULL;
	batch->ends_target = !members->has_next && reader->next_path == reader->target->path_count;
	if (batch->ends_target)
		reader->target = NULL;
}

static bool report_progress(const struct pipeline *pipeline)
{
	const struct pipeline_reader *reader = &pipeline->reader;
	uint64_t position = members_position(&reader->members);

	if (!position && reader->input)
		position = perf_file_totals(reader->input->reading.file)->position;
	return !pipeline->progress ||
	       pipeline->progress(pipeline->progress_context, reader->finished_bytes + position);
}

static bool traces_kernel_files(const struct input *input)
{
	const struct input_reading *reading = &input->reading;

	array_each(event, &perf_file_header(reading->file)->events)
		if (reading->units.kind == TRACE_CORESIGHT &&
		    event->type == reading->units.pmu_type && !event->exclude_kernel)
			return tasks_have_kernel_files(input->tasks);
	return false;
}

bool feed_batch(struct pipeline *pipeline, struct worker *worker, struct batch *batch)
{
	const struct input_reading *reading;

	batch->begins_target = batch->ends_target = batch->forgets = false;
	batch->jobs.count = batch->bytes.count = 0;
	if (!pipeline->reader.input && !begin_input(pipeline, batch))
		return false;
	batch->input = pipeline->reader.input;
	reading = &batch->input->reading;
	batch->ends_input = !reading->file || reading->error.kind != ERROR_NONE ||
			    !fill(batch, pipeline, worker);
	batch->plan = reading->plan;
	if (batch->plan.mode == RECORDING_BRANCH_LIST && batch->plan.counts_use.counts)
		profile_claim_counts(&batch->input->target->profile, BASIS_RAW, NULL,
				     batch->input->name, &batch->error);
	batch->renames = images_have_held_names(pipeline->images);
	batch->shares_facts = !batch->ends_input && traces_kernel_files(batch->input) &&
			      kernel_facts_are_due(&batch->input->kernel_facts);
	batch->exclusive = batch->forgets || batch->shares_facts || batch->renames ||
			   batch->plan.mode == RECORDING_COUNTS_FILE;
	if (batch->ends_input)
		end_input(pipeline, batch);
	if (reading->error.kind != ERROR_NONE && reading->error.kind != ERROR_INPUT)
		error_set(&batch->error, reading->error.kind, "%s", reading->error.message);
	if (!report_progress(pipeline))
		error_set(&batch->error, ERROR_CANCELLED, "interrupted");
	return true;
}
