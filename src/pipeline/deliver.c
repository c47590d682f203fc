#include "pipeline/deliver.h"

#include "profile/counts/strobing.h"
#include "profile/join/migrations.h"
#include "summary/caveats.h"

struct delivery {
	const struct sink *sink;
	struct worker *worker;
	struct batch *batch;
	struct target *target;
	struct input_delivery *own;
};

static bool check_sink(const struct delivery *delivery, bool written)
{
	const struct error *cause = delivery->target->error;

	return written || fail(&delivery->batch->error, cause->kind, "%s", cause->message);
}

static bool write_passage(void *context, const struct passage *passage)
{
	const struct delivery *delivery = context;

	return check_sink(delivery, delivery->sink->passage(delivery->target->writer, passage));
}

static bool write_in_order(void *context, const struct sample *sample)
{
	const struct delivery *delivery = context;

	return !delivery->batch->plan.samples.written ||
	       check_sink(delivery, delivery->sink->sample(delivery->target->writer, sample));
}

static bool write_sample(struct delivery *delivery, const struct sample *sample)
{
	if (delivery->batch->plan.sorted)
		return sorter_add(&delivery->own->sorter, sample, &delivery->batch->error);
	return write_in_order(delivery, sample);
}

static bool write_made_sample(void *context, struct sample *sample)
{
	struct delivery *delivery = context;

	delivery->own->stats.samples_made++;
	if (delivery->batch->plan.trace.counting == COUNT_HISTORY)
		history_count(sample->branches, sample->branch_count,
			      worker_tallies(delivery->worker, delivery->batch), COUNT_ONE);
	return write_sample(delivery, sample);
}

static bool write_beside_trace(void *context, const struct sample *sample, bool has_history)
{
	struct delivery *delivery = context;

	delivery->own->stats.samples_with_history += has_history;
	return write_sample(delivery, sample);
}

static struct beside_output beside_output_of(struct delivery *delivery)
{
	const struct plan *plan = &delivery->batch->plan;

	return (struct beside_output){ write_beside_trace, delivery, plan->caller_limit,
				       plan->branch_limit, &delivery->batch->error };
}

/* Strobing that the header does not name shows in the trace. Returns how many bursts ended. */
static size_t end_bursts(struct delivery *delivery, const struct job *job)
{
	struct batch *batch = delivery->batch;
	struct input_delivery *own = delivery->own;

	own->is_strobed = own->is_strobed || batch->plan.mode == RECORDING_STROBING ||
			  (batch->plan.mode == RECORDING_FULL_TRACE &&
			   flow_shows_strobing(&batch->flow, &job->decoded));
	return own->is_strobed ? strobing_end_bursts(&batch->flow, &job->decoded,
						     batch->plan.trace.counting == COUNT_ALL,
						     worker_tallies(delivery->worker, batch))
			       : 0;
}

static bool deliver_trace(struct delivery *delivery, struct job *job)
{
	struct batch *batch = delivery->batch;
	const struct plan *plan = &batch->plan;
	struct beside_output output = beside_output_of(delivery);
	struct window_pass pass = pass_of(delivery->worker, batch, job);
	struct walk_plan walk = { .passage = plan->passages && !(plan->samples.counted_runs &&
								 plan->trace.interval)
						     ? write_passage
						     : NULL,
				  .sample = plan->trace.interval ? write_made_sample : NULL,
				  .context = delivery,
				  .interval = plan->trace.interval,
				  .interval_is_time = plan->trace.interval_is_time,
				  .caller_limit = plan->caller_limit,
				  .branch_limit = plan->branch_limit };

	if (plan->samples.beside_trace &&
	    !(job->window.unit ? beside_add_window(&delivery->own->beside, &job->window,
						   &batch->flow, &job->decoded, &output)
			       : beside_drain(&delivery->own->beside, &output)))
		return false;
	pass.join = &delivery->own->join;
	pass.join->bridge_untraced = plan->trace.bridges_untraced;
	pass.mends = plan->trace.counting == COUNT_ALL;
	pass.subtrees = plan->trace.stacks ? &batch->subtrees : NULL;
	pass.profile = &delivery->target->profile;
	pass.walk_plan = walk.passage || walk.sample ? &walk : NULL;
	if (plan->timed && !plan->ignores_time && job->window.moment.latest != UINT64_MAX)
		pass.closing_time = job->window.moment.latest;
	return window_pass_run_trace(&pass, plan->trace.cpus_in_time_order, &batch->error);
}

/* Only callers carry over: a range of one window has another weight than that of the next. */
static bool stitch(struct delivery *delivery, struct job *job)
{
	struct window_pass pass = sample_pass_of(delivery->worker, delivery->batch, job);
	struct join *join = pass.join = &delivery->own->join;
	struct joined_thread *thread;

	for (size_t i = job->decoded.first_piece; i < job->decoded.end_piece; i++)
		if ((thread = join_thread(join, pass.flow->pieces.items[i].task.tid)))
			thread->cuts[0].address = thread->cuts[1].address = 0;
	if (!(thread = join_thread(join, job->sample.thread.tid)))
		return fail_memory(&delivery->batch->error);
	if (job->after_skipped)
		join_mark_gap(join);
	/* In a loop, a window that lacks its start can still begin where the last one ended. */
	thread->started &= decoded_is_whole(&job->decoded);
	return window_pass_run(&pass, &delivery->batch->error);
}

/* A passage's depths start afresh in each window, even where callers are stitched. */
static bool walk_sample_window(struct delivery *delivery, struct job *job)
{
	struct worker *worker = delivery->worker;
	struct batch *batch = delivery->batch;
	struct window_pass pass = batch->plan.samples.stitched ? pass_of(worker, batch, job)
							       : sample_pass_of(worker, batch, job);

	join_clear(&worker->join);
	pass.join = &worker->join;
	pass.walk_plan = &(struct walk_plan){ .passage = write_passage, .context = delivery };
	pass.owned_by_sample = true;
	pass.walks_whole = batch->plan.samples.counted_runs;
	if (pass.walks_whole && batch->plan.samples.counting == COUNT_ALL)
		job->sample.weight = job->weight;
	if (pass.walks_whole && batch->plan.samples.counting == COUNT_HISTORY)
		pass.walk_plan = NULL;
	history_attach(&batch->history, &job->history, &job->sample);
	return window_pass_run(&pass, &batch->error);
}

static bool deliver_sample(struct delivery *delivery, struct job *job)
{
	struct batch *batch = delivery->batch;
	struct beside_output output = beside_output_of(delivery);
	struct stats *stats = &delivery->own->stats;
	struct sample *sample = &job->sample;

	if (job->window.unit && batch->plan.samples.stitched && !stitch(delivery, job))
		return false;
	if (job->window.unit && batch->plan.passages && !walk_sample_window(delivery, job))
		return false;
	history_attach(&batch->history, &job->history, sample);
	stats->samples++;
	stats->samples_with_history += job->history.end_piece > job->decoded.first_piece;
	stats->recorded_branches += sample->recorded_branches ? sample->branch_count : 0;
	if (sample->leaf.place &&
	    !summary_add_sample(delivery->target->summary, place_image(sample->leaf.place)))
		return fail_memory(&batch->error);
	if (batch->plan.samples.beside_trace)
		return beside_add_sample(&delivery->own->beside, sample, &output);
	return write_sample(delivery, sample);
}

static bool note_binaries(struct profile *profile, const struct batch *batch, const struct job *job,
			  bool is_strobed)
{
	const struct flow *flow = &batch->flow;
	const struct sample *sample = &job->sample;
	bool noted = true;

	profile->windows++;
	for (size_t i = job->decoded.first_piece; i < job->decoded.end_piece; i++) {
		const struct piece *piece = &flow->pieces.items[i];

		for (size_t view = piece->first_view;
		     !piece->hidden && piece->instructions && view < piece->end_view; view++)
			noted &= profile_add_window(profile,
						    image_id(flow->views.items[view].image));
		/* A burst is a window. */
		profile->windows += is_strobed && piece->end == END_LOST;
	}
	for (size_t i = 0; sample->recorded_branches && i < sample->branch_count; i++)
		noted &= profile_add_window(
			profile,
			place_image(batch->history.branches.items[job->history.first_branch + i]
					    .from.place));
	return noted;
}

static bool sum_up(struct delivery *delivery, const struct job *job)
{
	struct batch *batch = delivery->batch;
	struct input_delivery *own = delivery->own;

	if (job->kind == JOB_SAMPLE && job->window.unit && batch->plan.samples.repeat_trace)
		return true;
	if (job->window.unit &&
	    !summary_add_window(delivery->target->summary, &own->stats, batch->input->name,
				&job->window, &batch->flow, &job->decoded))
		return false;
	if (job->kind == JOB_TRACE)
		summary_add_bursts(&own->stats, &job->decoded, end_bursts(delivery, job));
	return note_binaries(&delivery->target->profile, batch, job, own->is_strobed);
}

static bool deliver_job(struct delivery *delivery, struct job *job)
{
	const struct sink *sink = delivery->sink;
	struct batch *batch = delivery->batch;
	void *writer = delivery->target->writer;
	bool delivered;

	if (!sum_up(delivery, job))
		return fail_memory(&batch->error);
	if (job->kind == JOB_RECORD)
		delivered =
			!sink->record || check_sink(delivery, sink->record(writer, &job->record));
	else
		delivered = job->kind == JOB_TRACE ? deliver_trace(delivery, job)
						   : deliver_sample(delivery, job);
	return delivered && (!sink->job || check_sink(delivery, sink->job(writer, batch, job)));
}

/* A counts file that cannot be used is skipped, like any other input. */
static bool deliver_counts_file(const struct delivery *delivery)
{
	const struct plan *plan = &delivery->batch->plan;
	struct input *input = delivery->batch->input;
	struct error *error = &input->reading.error;

	if (filter_is_set(plan->filter))
		error_set(error, ERROR_INPUT,
			  "%s: is a counts file, which has no threads, CPUs or times to filter by",
			  input->name);
	else if (plan->counts_use.counts || plan->counts_use.stacks || delivery->sink->input)
		input->reading.stats.inputs_repeated =
			!counts_file_read(&input->reading.counts_file, plan->counts_use,
					  &delivery->target->profile, &delivery->target->store,
					  error) &&
			error->kind == ERROR_NONE;
	else
		error_set(error, ERROR_INPUT,
			  "%s: is a counts file, which has no samples to write as %s", input->name,
			  delivery->sink->name);
	input->reading.stats.input_bytes = input->reading.counts_file.size;
	source_end_reading(&input->reading.counts_file);
	return error->kind == ERROR_NONE || error->kind == ERROR_INPUT ||
	       fail(&delivery->batch->error, error->kind, "%s", error->message);
}

static void note_times(struct profile *profile, const struct input_reading *reading)
{
	const struct perf_header *header = reading->file ? perf_file_header(reading->file) : NULL;

	if (!header || !reading->first_time)
		return;
	if (!profile->first_time || reading->first_time < profile->first_time) {
		profile->first_time = reading->first_time;
		profile->wall_time = header->wall_clock ? header->wall_clock + reading->first_time -
								  header->wall_clock_time
							: 0;
	}
	profile->last_time = MAX(profile->last_time, reading->last_time);
}

/* The reader is through with the input by now, so its part may be used too. */
static bool end_input(struct delivery *delivery)
{
	struct input *input = delivery->batch->input;
	struct input_reading *reading = &input->reading;
	struct summary *summary = delivery->target->summary;
	struct stats *stats = &delivery->own->stats;

	if (delivery->batch->plan.mode == RECORDING_COUNTS_FILE && !deliver_counts_file(delivery))
		return false;
	if (input->is_total && reading->error.kind != ERROR_NONE)
		return fail(&delivery->batch->error, ERROR_INPUT, "%s", reading->error.message);
	if (!sorter_drain(&delivery->own->sorter, write_in_order, delivery,
			  &delivery->batch->error))
		return false;
	note_times(&delivery->target->profile, reading);
	stats_add(stats, &reading->stats);
	summary_add_caveats(summary, input->name, &delivery->own->join, input->tasks, stats,
			    &reading->notes);
	summary->has_trace_info |=
		reading->units.kind == TRACE_CORESIGHT || reading->units.kind == TRACE_SPE;
	summary->has_untimed_pauses |= reading->plan.bursts && reading->plan.samples.history &&
				       !reading->has_seen_times &&
				       reading->stretches.totals.used_bytes;
	summary->has_untimed_samples |= reading->plan.samples.beside_trace &&
					!reading->has_seen_times && stats->samples &&
					stats->instructions;
	if (!summary_add_input(summary, input->name, stats, &reading->notes, &reading->error) ||
	    (reading->ledger_number && stats_are_empty(stats) &&
	     !array_push(&delivery->target->store.ledger.empty_inputs, reading->ledger_number)))
		return fail_memory(&delivery->batch->error);
	array_last(&summary->inputs)->rank =
		(uint64_t)input->path_index << 32 | summary->inputs.count;
	return !delivery->sink->input ||
	       check_sink(delivery, delivery->sink->input(delivery->target->writer, input));
}

static bool deliver_jobs(struct delivery *delivery)
{
	array_each(job, &delivery->batch->jobs)
		if (!deliver_job(delivery, job))
			return false;
	return !delivery->batch->ends_input || deliver_trace(delivery, &(struct job){ 0 });
}

bool deliver_batch(struct pipeline *pipeline, struct worker *worker, struct batch *batch)
{
	const struct targets *targets = &pipeline->targets;
	struct input *input = batch->input;
	struct delivery delivery = { &pipeline->sink, worker, batch, input->target,
				     &input->delivery };
	bool delivered;

	if (batch->begins_target && targets->begin &&
	    !check_sink(&delivery, targets->begin(targets->context, input->target)))
		return false;
	if (!kernel_facts_deliver(&input->kernel_facts, &batch->kernel_facts, batch->shares_facts))
		return fail_memory(&batch->error);
	if (batch->renames)
		images_release_names(pipeline->images);
	graph_enter(&pipeline->graph);
	delivered = deliver_jobs(&delivery);
	graph_leave(&pipeline->graph);
	if (batch->forgets) {
		tasks_forget(input->tasks, batch->oldest_stamp);
		join_drop_exited(&input->delivery.join, input->tasks);
		join_drop_exited(&input->delivery.beside.join, input->tasks);
	}
	delivered = delivered && (!batch->ends_input || end_input(&delivery));
	if (batch->exclusive)
		images_release_names(pipeline->images);
	return delivered;
}
