/* The third stage: it joins flow across windows, and hands everything to the sink in order. */
#include "pipeline/pipeline.h"

#include "profile/join/window_pass.h"
#include "summary/diagnosis.h"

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

	return delivery->batch->plan.samples.use < SAMPLES_WRITTEN ||
	       check_sink(delivery, delivery->sink->sample(delivery->target->writer, sample));
}

static bool write_sample(struct delivery *delivery, const struct sample *sample)
{
	if (delivery->batch->plan.samples.use == SAMPLES_SORTED)
		return sorter_add(&delivery->own->sorter, sample, &delivery->batch->error);
	return write_in_order(delivery, sample);
}

static struct window_stacks grafting_of(const struct delivery *delivery, struct job *job)
{
	struct window_stacks stacks = stacks_of(delivery->worker, delivery->batch, job);
	struct profile *profile = &delivery->target->profile;

	stacks.tree = profile->other_tree ? profile->other_tree : &profile->trace_stacks.tree;
	stacks.tree->caller_limit = profile->trace_stacks.tree.caller_limit;
	stacks.is_delivered = true;
	stacks.shortfalls = delivery->own->shortfalls;
	return stacks;
}

/* The worker could not know whether the stacks would be sampled by now. */
static bool ready_subtrees(struct window_stacks *stacks, const struct job *job, struct error *error)
{
	return job->is_sampled || !trace_stacks_sample(stacks->sampler, &job->pricing) ||
	       window_stacks_build(stacks, &job->decoded, job->window.position) ||
	       fail_memory(error);
}

static bool add_branches_to_stacks(const struct delivery *delivery, const struct sample *sample)
{
	struct window_stacks stacks =
		grafting_of(delivery, &(struct job){ .pricing.weight = sample->weight });

	stacks.sample = sample;
	window_stacks_add_branches(&stacks);
	stacks.tree->end_window(stacks.tree);
	return !stacks.tree->failed || fail_memory(&delivery->batch->error);
}

static bool write_made_sample(void *context, struct sample *sample)
{
	struct delivery *delivery = context;
	const struct window_plan *plan = &delivery->batch->plan.trace.windows;

	delivery->own->stats.samples_made++;
	if (plan->counting == COUNT_HISTORY)
		history_count(sample->branches, sample->branch_count,
			      worker_tallies(delivery->worker, delivery->batch), COUNT_ONE);
	return (plan->following != FOLLOW_BRANCHES || add_branches_to_stacks(delivery, sample)) &&
	       write_sample(delivery, sample);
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

/* A job with no window ends the input's trace. */
static bool deliver_trace(struct delivery *delivery, struct job *job)
{
	struct batch *batch = delivery->batch;
	const struct plan *plan = &batch->plan;
	struct input_delivery *own = delivery->own;
	struct beside_output output = beside_output_of(delivery);
	struct window_pass pass = pass_of(delivery->worker, batch, job);
	struct walk_plan walk = {
		.passage = plan->trace.windows.following == FOLLOW_PASSAGES ? write_passage : NULL,
		.sample = plan->trace.interval ? write_made_sample : NULL,
		.context = delivery,
		.interval = plan->trace.interval,
		.interval_is_time = plan->trace.interval && event_is_time(plan->trace.event),
		.caller_limit = plan->caller_limit,
		.branch_limit = plan->branch_limit,
		.shortfalls = own->shortfalls
	};
	struct window_stacks stacks;

	own->join.gaps = own->beside.join.gaps = plan->trace.gaps;
	if (plan->samples.history == HISTORY_BESIDE &&
	    !(job->window.unit ? beside_add_window(&own->beside, &job->window, &batch->flow,
						   &job->decoded, &output)
			       : beside_drain(&own->beside, &output)))
		return false;
	if (job->window.unit)
		own->pricing = job->pricing;
	job->pricing = own->pricing;
	stacks = grafting_of(delivery, job);
	pass.join = &own->join;
	pass.mends = plan->trace.windows.counting == COUNT_ALL && !job->is_repeat;
	pass.stacks = job_has_stacks(job) ? &stacks : NULL;
	pass.walk_plan = walk.passage || walk.sample ? &walk : NULL;
	if (plan->times == (TIME_IN_RECORDS | TIME_IN_TRACE) &&
	    job->window.moment.latest != UINT64_MAX)
		pass.closing_time = job->window.moment.latest;
	return (!pass.stacks || !job->window.unit || plan->trace.cpus_in_time_order ||
		ready_subtrees(&stacks, job, &batch->error)) &&
	       window_pass_run_trace(&pass, plan->trace.cpus_in_time_order, &batch->error);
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

/* Depths and stacks start afresh in each window, even where callers are stitched. */
static bool follow_sample_window(struct delivery *delivery, struct job *job)
{
	struct worker *worker = delivery->worker;
	struct batch *batch = delivery->batch;
	struct window_pass pass = batch->plan.samples.history == HISTORY_STITCHED
					  ? pass_of(worker, batch, job)
					  : sample_pass_of(worker, batch, job);
	struct walk_plan walk = { .passage = write_passage, .context = delivery };
	struct window_stacks stacks = grafting_of(delivery, job);

	join_clear(&worker->join);
	pass.join = &worker->join;
	pass.walk_plan = batch->plan.samples.windows.following == FOLLOW_PASSAGES ? &walk : NULL;
	pass.stacks = job_has_stacks(job) ? &stacks : NULL;
	pass.owned_by_sample = true;
	history_attach(&batch->history, &job->history, &job->sample);
	return (!pass.stacks || ready_subtrees(&stacks, job, &batch->error)) &&
	       window_pass_run(&pass, &batch->error);
}

static bool has_code(struct images *images, place_t place)
{
	struct image *image = images_at(images, place_image(place));

	return image && image_code(image, place_offset(place)).size;
}

/* No window holds what ran in a missing binary, but the samples in it show its share. */
static void add_sample_to_stacks(const struct delivery *delivery, struct job *job)
{
	struct profile *profile = &delivery->target->profile;
	const struct pricing *pricing = &job->pricing;
	struct stack_entry entry;

	job->sample.in_window_stacks = true;
	if (profile->other_tree ||
	    (job->stands_for_sample && has_code(profile->images, job->sample.leaf.place)))
		return;
	entry = stacks_entry_of(&profile->stacks, &job->sample);
	entry.samples = 0;
	entry.value = pricing->is_weighted ? MAX(job->sample.period, 1) : 1;
	if (!pricing->is_weighted)
		entry.event = pricing->events[QUANTITY_EXECUTIONS]->index & STACK_EVENT_MASK;
	stacks_add(&profile->stacks, &entry);
}

static bool deliver_sample(struct delivery *delivery, struct job *job)
{
	struct batch *batch = delivery->batch;
	const struct sample_plan *plan = &batch->plan.samples;
	enum following following = plan->windows.following;
	struct beside_output output = beside_output_of(delivery);
	struct sample *sample = &job->sample;

	if (job->window.unit && plan->history == HISTORY_STITCHED && !stitch(delivery, job))
		return false;
	if (job->window.unit && (following == FOLLOW_STACKS || following == FOLLOW_PASSAGES) &&
	    !follow_sample_window(delivery, job))
		return false;
	history_attach(&batch->history, &job->history, sample);
	if (following == FOLLOW_STACKS && batch->plan.source == WINDOWS_IN_SAMPLES)
		add_sample_to_stacks(delivery, job);
	if (delivery->target->profile.other_tree && job_counted_branches(batch, job) &&
	    !add_branches_to_stacks(delivery, sample))
		return false;
	if (!account_sample(batch, job))
		return fail_memory(&batch->error);
	if (job->is_filtered && !(delivery->sink->needs & NEEDS_VIEW))
		return true;
	if (plan->history == HISTORY_BESIDE)
		return beside_add_sample(&delivery->own->beside, sample, &output);
	return write_sample(delivery, sample);
}

static bool deliver_job(struct delivery *delivery, struct job *job)
{
	const struct sink *sink = delivery->sink;
	struct batch *batch = delivery->batch;
	void *writer = delivery->target->writer;
	bool delivered;

	if (!account_window(batch, job))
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
	struct evidence *evidence = &delivery->target->profile.evidence, before = *evidence;

	*evidence = (struct evidence){ 0 };
	if (delivery->sink->needs & NEEDS_VIEW ? filter_is_of_threads_or_times(plan->filter)
					       : filter_is_set(plan->filter))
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
	input->reading.stats.evidence = *evidence;
	*evidence = before;
	source_end_reading(&input->reading.counts_file);
	if (!plan->counts_use.merges &&
	    !account_stored_binaries(delivery->target, plan->counts_use.stacks))
		(void)fail_memory(error);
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
	if (delivery->batch->plan.mode == RECORDING_BRANCH_LIST &&
	    !branch_list_deliver(delivery->batch, delivery->sink))
		return fail_memory(&delivery->batch->error);
	if (input->is_total && reading->error.kind != ERROR_NONE)
		return fail(&delivery->batch->error, ERROR_INPUT, "%s", reading->error.message);
	if (!sorter_drain(&delivery->own->sorter, write_in_order, delivery,
			  &delivery->batch->error))
		return false;
	note_times(&delivery->target->profile, reading);
	stats_add(stats, &reading->stats);
	account_input(input);
	summary_add_caveats(summary, input->name, delivery->own->shortfalls, input->tasks, stats,
			    &reading->notes);
	summary->has_trace_info |=
		reading->units.kind == TRACE_CORESIGHT || reading->units.kind == TRACE_SPE;
	if (reading->plan.samples.needs_history && !reading->has_seen_times) {
		summary->has_untimed_pauses |= reading->plan.source >= WINDOWS_AT_PAUSES &&
					       reading->stretches.totals.used_bytes;
		summary->has_untimed_samples |= reading->plan.samples.history == HISTORY_BESIDE &&
						stats->samples && stats->instructions;
	}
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
	return !delivery->batch->ends_input ||
	       deliver_trace(delivery, &(struct job){ .kind = JOB_TRACE });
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
