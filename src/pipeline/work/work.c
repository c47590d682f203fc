#include "pipeline/work/work.h"

#include "pipeline/work/recorded.h"
#include "profile/sample/weight.h"

/* The worker's join keeps the threads that it has seen, to reuse their stacks. */
enum {
	MAX_IDLE_THREADS = 64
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
		return batch->plan.timed &&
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

static bool decode(struct worker *worker, struct batch *batch, struct job *job)
{
	bool times = job->kind == JOB_TRACE ? batch->plan.trace_times : batch->plan.samples.times;
	struct error error = { 0 };

	job->window.bytes = batch->bytes.items + job->window_offset;
	if (!decoder_decode(&worker->decoder, &job->window, times, &batch->flow, &job->decoded,
			    &error))
		return fail(&batch->error, error.kind, "%s: %s", batch->input->name, error.message);
	apply_filter(batch, job);
	return true;
}

/* Ranges that are cut in two are mended when the window is joined. */
static void count_runs(struct worker *worker, const struct batch *batch, const struct job *job)
{
	struct tally *tally = tally_borrow(worker_tallies(worker, batch));

	for (size_t i = job->decoded.first_piece; i < job->decoded.end_piece; i++)
		if (!batch->flow.pieces.items[i].hidden)
			tally_add_piece(tally, &batch->flow, &batch->flow.pieces.items[i],
					job->weight);
	tally_return(tally);
}

static bool work_trace(struct worker *worker, struct batch *batch, struct job *job)
{
	const struct trace_plan *plan = &batch->plan.trace;

	if (!decode(worker, batch, job))
		return false;
	job->weight = COUNT_ONE;
	if (plan->counting == COUNT_ALL)
		count_runs(worker, batch, job);
	if (plan->stacks && !plan->cpus_in_time_order &&
	    !subtrees_build(&batch->subtrees, &worker->subtree_builder, &batch->flow))
		return fail_memory(&batch->error);
	return true;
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

static bool work_sample_window(struct worker *worker, struct batch *batch, struct job *job)
{
	const struct sample_plan *plan = &batch->plan.samples;

	if (!decode(worker, batch, job))
		return false;
	recorded_confirm(batch, job);
	job->history.end_piece = history_end(&batch->flow, &job->decoded, &job->sample);
	job->weight = plan->weighted ? window_weight(&job->sample, &job->window, &batch->flow,
						     &job->decoded, job->decoded.instructions, 0)
				     : COUNT_ONE;
	if (plan->counting == COUNT_ALL)
		count_runs(worker, batch, job);
	return plan->joined_in_order || join_alone(worker, batch, job);
}

static bool work_sample(struct worker *worker, struct batch *batch, struct job *job)
{
	const struct plan *plan = &batch->plan;
	size_t branches;

	if (!recorded_add(worker, batch, job))
		return fail_memory(&batch->error);
	if (job->window.unit)
		return work_sample_window(worker, batch, job);
	branches = job->sample.branch_count;
	if (plan->samples.counting != COUNT_NOTHING && branches)
		history_count(batch->history.branches.items + job->history.first_branch,
			      plan->samples.counting == COUNT_HISTORY
				      ? MIN(branches, plan->branch_limit)
				      : branches,
			      worker_tallies(worker, batch), COUNT_ONE);
	return true;
}

static bool work_job(const struct sink *sink, struct worker *worker, struct batch *batch,
		     struct job *job)
{
	bool is_trace = job->kind == JOB_TRACE;

	perf_record_move(&job->record, batch->bytes.items + job->body_offset);
	if (job->kind == JOB_RECORD)
		return true;
	if (!(is_trace ? work_trace(worker, batch, job) : work_sample(worker, batch, job)))
		return false;
	if (sink->worked)
		sink->worked(batch->input->target->writer, batch, job, worker->usual_tally);
	/* The next window's steps then go where the processor's cache still has these. */
	if (job->window.unit &&
	    !(is_trace ? batch->plan.trace.keeps_runs : batch->plan.samples.keeps_runs))
		flow_keep_ends(&batch->flow, &job->decoded);
	return true;
}

void work_batch(struct pipeline *pipeline, struct worker *worker, struct batch *batch)
{
	flow_clear(&batch->flow);
	subtrees_clear(&batch->subtrees);
	batch->history.callers.count = batch->history.branches.count = 0;
	patching_believe(&worker->decoder.patching, &batch->input->kernel_facts.shared);
	graph_enter(&pipeline->graph);
	array_each(job, &batch->jobs) {
		graph_yield(&pipeline->graph);
		if (!work_job(&pipeline->sink, worker, batch, job))
			break;
	}
	graph_leave(&pipeline->graph);
	if (!facts_copy(&batch->kernel_facts, &worker->decoder.patching.beliefs))
		(void)fail_memory(&batch->error);
}
