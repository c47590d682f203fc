/* The second stage: it decodes a batch, and does all that does not depend on other batches. */
#include "pipeline/pipeline.h"

#include "profile/counts/strobing.h"
#include "profile/sample/weight.h"

/* The worker's join keeps the threads that it has seen, to reuse their stacks. */
enum {
	MAX_IDLE_THREADS = 64
};

enum {
	LONG_STRETCH_BYTES = 1 << 20
};

static bool time_passes(const struct filter *filter, const struct window *window,
			const struct time_mark *mark)
{
	uint64_t time = perf_clock_time(&window->clock, mark->ticks);

	return filter_passes_times(filter, time, time);
}

/* Keeps the flow between the timestamps that pass. False if there is none. */
static bool trim_to_time(const struct batch *batch, const struct window *window,
			 struct piece *piece)
{
	const struct filter *filter = batch->plan.filter;
	const struct flow *flow = &batch->flow;
	size_t first = piece->first_time, end = piece->end_time;
	struct run_cursor cursor;
	const struct run *run;

	if (!window->perf_clock || first == end)
		return batch->plan.times & TIME_IN_RECORDS &&
		       filter_passes_times(filter, window->moment.earliest, window->moment.latest);
	while (first < end && !time_passes(filter, window, &flow->times.items[first]))
		first++;
	while (first < end && !time_passes(filter, window, &flow->times.items[end - 1]))
		end--;
	if (first == end)
		return false;
	if (first > piece->first_time) {
		piece->first_step = MIN(flow->times.items[first].step, piece->end_step);
		piece->first_time = first;
		piece->start_address = 0;
	}
	if (end < piece->end_time) {
		piece->end_step = MIN(flow->times.items[end - 1].step, piece->end_step);
		piece->end_time = end;
		piece->end = END_LOST;
	}
	cursor = runs_of(flow, piece);
	for (piece->instructions = 0; (run = next_run(&cursor));)
		piece->instructions += run->instructions;
	return true;
}

static void apply_filter(struct batch *batch, const struct job *job)
{
	const struct filter *filter = batch->plan.filter;

	for (size_t i = job->decoded.first_piece;
	     filter_is_set(filter) && i < job->decoded.end_piece; i++) {
		struct piece *piece = &batch->flow.pieces.items[i];
		struct thread_name name = thread_name_of(&piece->task);

		piece->hidden = !filter_passes_thread(filter, &name, job->window.cpu) ||
				(job->kind == JOB_TRACE && filter->times.count &&
				 !trim_to_time(batch, &job->window, piece));
	}
}

static const struct window_plan *plan_of(const struct batch *batch, const struct job *job)
{
	return job->kind == JOB_TRACE ? &batch->plan.trace.windows : &batch->plan.samples.windows;
}

static bool add_paces(struct batch *batch, struct job *job)
{
	/* Such a window takes a cycle for an instruction, as its weight does. */
	bool is_too_short = job->kind != JOB_TRACE && batch->plan.samples.basis == BASIS_WEIGHTED &&
			    job->sample.event->unit == UNIT_CYCLES &&
			    !window_knows_speed(&job->decoded);

	return paces_add(&batch->flow, &job->decoded, &job->window,
			 is_too_short ? TIMER_NONE : batch->plan.timer, &job->timed_instructions);
}

static bool decode(struct worker *worker, struct batch *batch, struct job *job)
{
	bool times = plan_of(batch, job)->detail == DETAIL_TIMES;
	struct error error = { 0 };

	job->window.bytes = batch->bytes.items + job->window_offset;
	if (!decoder_decode(&worker->decoder, &job->window, times, &batch->flow, &job->decoded,
			    &error))
		return fail(&batch->error, error.kind, "%s: %s", batch->input->name, error.message);
	if (times && batch->plan.timer != TIMER_NONE && !add_paces(batch, job))
		return fail_memory(&batch->error);
	apply_filter(batch, job);
	if (batch->plan.mode == RECORDING_PAUSES && (job->kind == JOB_TRACE || job->is_repeat))
		pauses_end_bursts(&batch->flow, &job->decoded);
	else if (batch->plan.mode == RECORDING_STROBING)
		strobing_end_bursts(&batch->flow, &job->decoded,
				    plan_of(batch, job)->counting == COUNT_ALL,
				    worker_tallies(worker, batch));
	return true;
}

/* A long stretch of trace is cut into windows, which stay in one group until there is a gap. */
static uint8_t next_group(const struct batch *batch)
{
	const struct job *first = batch->jobs.items;

	return breakdown_group(&batch->input->target->profile.breakdown,
			       first->kind == JOB_TRACE ? first->window.position
							: first->record.position,
			       batch->window_number);
}

static bool has_gap(const struct flow *flow, const struct job *job)
{
	for (size_t i = job->decoded.first_piece; i < job->decoded.end_piece; i++)
		if (flow->pieces.items[i].ends_burst || flow->pieces.items[i].end == END_LOST)
			return true;
	return job->window.after_loss || job->window.before_loss;
}

static void break_down_runs(const struct worker *worker, struct batch *batch, const struct job *job)
{
	struct breakdown *breakdown = &batch->input->target->profile.breakdown;
	/* Such windows would vouch for each other, so those of one part of the file share a group.
	 */
	bool in_long_stretch = job->kind == JOB_TRACE && batch->plan.mode == RECORDING_FULL_TRACE &&
			       !has_gap(&batch->flow, job);
	bool has_runs = false;

	for (size_t i = job->decoded.first_piece; i < job->decoded.end_piece; i++) {
		struct piece *piece = &batch->flow.pieces.items[i];

		piece->group = in_long_stretch
				       ? breakdown_group(breakdown, 0,
							 job->window.position / LONG_STRETCH_BYTES)
				       : next_group(batch);
		if (!piece->hidden && batch->plan.mode == RECORDING_SNAPSHOT)
			breakdown_add_snapshot(breakdown, &batch->flow, piece,
					       job->decoded.instructions, worker->usual_tally);
		else if (!piece->hidden)
			breakdown_add_piece(breakdown, &batch->flow, piece, job->weight,
					    worker->usual_tally);
		has_runs |= !piece->hidden && piece->instructions;
		if (job->kind == JOB_TRACE && has_runs &&
		    (piece->ends_burst || piece->end == END_LOST)) {
			batch->window_number++;
			has_runs = false;
		}
	}
	batch->window_number += has_runs && !job->window.handover;
}

static void break_down_branches(const struct worker *worker, struct batch *batch, struct job *job)
{
	struct tallies *tallies;
	size_t usual = worker->usual_tally;

	job->group = next_group(batch);
	batch->window_number++;
	tallies = breakdown_tallies(&batch->input->target->profile.breakdown, QUANTITY_EXECUTIONS,
				    job->group);
	if (tallies)
		history_count(batch->history.branches.items + job->history.first_branch,
			      job_counted_branches(batch, job),
			      (struct tally_user){ tallies, &usual }, job->sample.weight);
}

/* Ranges that are cut in two are mended when the window is joined. */
static void count_runs(struct worker *worker, struct batch *batch, const struct job *job)
{
	struct tally *tally = tally_borrow(worker_tallies(worker, batch));

	for (size_t i = job->decoded.first_piece; i < job->decoded.end_piece; i++)
		if (!batch->flow.pieces.items[i].hidden)
			tally_add_piece(tally, &batch->flow, &batch->flow.pieces.items[i],
					job->weight);
	tally_return(tally);
	if (batch->input->target->profile.breakdown.group_count)
		break_down_runs(worker, batch, job);
}

static bool build_subtrees(struct worker *worker, struct batch *batch, struct job *job)
{
	struct window_stacks stacks = stacks_of(worker, batch, job);

	if (!window_stacks_build(&stacks, &job->decoded, job->window.position))
		return fail_memory(&batch->error);
	job->is_sampled = stacks.source.is_sampled;
	return true;
}

static bool work_trace(struct worker *worker, struct batch *batch, struct job *job)
{
	const struct trace_plan *plan = &batch->plan.trace;

	if (!decode(worker, batch, job))
		return false;
	job->weight = job->pricing.weight = COUNT_ONE;
	if (plan->windows.counting == COUNT_ALL && !job->is_repeat)
		count_runs(worker, batch, job);
	return !job_has_stacks(job) || plan->cpus_in_time_order ||
	       build_subtrees(worker, batch, job);
}

static bool join_alone(struct worker *worker, struct batch *batch, struct job *job)
{
	struct window_pass pass = sample_pass_of(worker, batch, job);

	if (worker->join.threads.count > MAX_IDLE_THREADS)
		join_clear(&worker->join);
	join_mark_gap(&worker->join);
	pass.join = &worker->join;
	return window_pass_run(&pass, &batch->error);
}

/* If only user code is traced, the period of a sample in the kernel is the kernel's. */
static bool window_stands_for_sample(const struct batch *batch, const struct job *job)
{
	for (size_t i = job->decoded.end_piece; i-- > job->decoded.first_piece;) {
		const struct piece *piece = &batch->flow.pieces.items[i];

		if (piece->instructions && !piece->hidden)
			return piece->kernel || !job->sample.kernel;
	}
	return false;
}

static bool price_window(struct worker *worker, struct batch *batch, struct job *job)
{
	const struct sample *sample = &job->sample;

	job->stands_for_sample = job->is_repeat || window_stands_for_sample(batch, job);
	job->pricing.weight = job->weight;
	/* A window that holds its whole period has a weight of 1, whatever the unit. */
	if (job->pricing.is_weighted && job->weight == COUNT_ONE &&
	    sample->event->unit != UNIT_INSTRUCTIONS &&
	    !(job->pricing.events[QUANTITY_TIME] && window_knows_speed(&job->decoded)))
		job->pricing.weight = MIN(sample->period, UINT32_MAX) * COUNT_ONE /
				      MAX(job->decoded.instructions, 1);
	return !job_has_stacks(job) || build_subtrees(worker, batch, job);
}

static bool work_sample_window(struct worker *worker, struct batch *batch, struct job *job)
{
	const struct sample_plan *plan = &batch->plan.samples;

	if (!decode(worker, batch, job))
		return false;
	recorded_confirm(batch, job);
	job->history.end_piece = history_end(&batch->flow, &job->decoded, &job->sample);
	job->weight = plan->basis == BASIS_WEIGHTED
			      ? window_weight(&job->sample, &job->window, &batch->flow,
					      &job->decoded, job->decoded.instructions, 0)
			      : COUNT_ONE;
	if (plan->windows.counting == COUNT_ALL)
		count_runs(worker, batch, job);
	if (plan->windows.following == FOLLOW_STACKS && !price_window(worker, batch, job))
		return false;
	return plan_joins_samples_in_order(&batch->plan) || join_alone(worker, batch, job);
}

static bool work_sample(struct worker *worker, struct batch *batch, struct job *job)
{
	if (!recorded_add(worker, batch, job))
		return fail_memory(&batch->error);
	if (job->window.unit && !work_sample_window(worker, batch, job))
		return false;
	if (!job_counted_branches(batch, job))
		return true;
	if (!job->window.unit)
		history_count(batch->history.branches.items + job->history.first_branch,
			      job_counted_branches(batch, job), worker_tallies(worker, batch),
			      COUNT_ONE);
	if (batch->input->target->profile.breakdown.group_count)
		break_down_branches(worker, batch, job);
	return true;
}

/* A window that was counted exactly may have to be sampled when its turn comes. */
static bool keeps_runs(const struct batch *batch, const struct job *job)
{
	enum detail detail = plan_of(batch, job)->detail;

	return detail == DETAIL_TIMES ||
	       (detail == DETAIL_RUNS && (job->kind != JOB_TRACE || !job->is_sampled));
}

static bool work_job(struct worker *worker, struct batch *batch, struct job *job)
{
	perf_record_move(&job->record, batch->bytes.items + job->body_offset);
	if (job->kind == JOB_RECORD)
		return true;
	if (!(job->kind == JOB_TRACE ? work_trace : work_sample)(worker, batch, job))
		return false;
	/* The next window's steps then go where the processor's cache still has these. */
	if (job->window.unit && !keeps_runs(batch, job))
		flow_keep_ends(&batch->flow, &job->decoded);
	return true;
}

void work_batch(struct pipeline *pipeline, struct worker *worker, struct batch *batch)
{
	flow_clear(&batch->flow);
	subtrees_clear(&batch->subtrees);
	batch->window_number = 0;
	batch->history.callers.count = batch->history.branches.count = 0;
	patching_believe(&worker->decoder.patching, &batch->input->kernel_facts.shared);
	graph_enter(&pipeline->graph);
	array_each(job, &batch->jobs) {
		graph_yield(&pipeline->graph);
		if (!work_job(worker, batch, job))
			break;
	}
	if (batch->plan.mode == RECORDING_BRANCH_LIST && !branch_list_work(worker, batch))
		(void)fail_memory(&batch->error);
	graph_leave(&pipeline->graph);
	if (!facts_copy(&batch->kernel_facts, &worker->decoder.patching.beliefs))
		(void)fail_memory(&batch->error);
}
