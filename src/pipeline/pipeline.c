#include "pipeline/pipeline.h"

#include <sched.h>

enum {
	DEFAULT_BRANCHES = 64,
	DEFAULT_CALLERS = 16,
	DEEP_CALLERS = 127,
	DEFAULT_INTERVAL = 10000
};

static size_t available_cpus(void)
{
	cpu_set_t cpus;

	return sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? (size_t)CPU_COUNT(&cpus)
							      : MAX_WORKERS;
}

bool pipeline_init(struct pipeline *pipeline, const struct auxprof_options *options,
		   const struct format *format, struct images *images,
		   struct auxprof_report *report)
{
	const struct itrace *itrace = &options->itrace;
	bool defaults = !itrace->branches && !itrace->callers;
	unsigned needs = format->needs;

	*pipeline = (struct pipeline){
		.options = options,
		.format = format,
		.images = images,
		.report = report,
		.counts_all = needs & NEEDS_COUNTS && !itrace->branches,
		.counts_history = needs & NEEDS_COUNTS && itrace->branches,
		.worker_count = options->workers ? (size_t)options->workers : available_cpus(),
		.reader_lock = PTHREAD_MUTEX_INITIALIZER,
		.turn_lock = PTHREAD_MUTEX_INITIALIZER,
		.turn_changed = PTHREAD_COND_INITIALIZER,
	};
	if (needs & NEEDS_CALLERS)
		pipeline->caller_limit = !defaults		      ? itrace->callers
					 : needs & NEEDS_DEEP_CALLERS ? DEEP_CALLERS
								      : DEFAULT_CALLERS;
	if (needs & NEEDS_BRANCHES || pipeline->counts_history)
		pipeline->branch_limit = defaults ? DEFAULT_BRANCHES : itrace->branches;
	pipeline->uses_calls = format->sample || format->passage || needs & NEEDS_TRACE_STACKS ||
			       pipeline->counts_history;
	pipeline->workers = calloc(pipeline->worker_count, sizeof(*pipeline->workers));
	return pipeline->workers != NULL;
}

uint64_t pipeline_sample_interval(const struct pipeline *pipeline, const struct input *input)
{
	if (pipeline->options->itrace.interval)
		return pipeline->format->sample || pipeline->counts_history
			       ? pipeline->options->itrace.interval
			       : 0;
	return pipeline->format->needs & NEEDS_TRACE_SAMPLES && !input->has_sampling_event
		       ? DEFAULT_INTERVAL
		       : 0;
}

bool pipeline_stop(struct pipeline *pipeline, const struct error *cause)
{
	pthread_mutex_lock(&pipeline->turn_lock);
	if (pipeline->error.kind == ERROR_NONE)
		pipeline->error = *cause;
	pipeline->stopped = true;
	pthread_mutex_unlock(&pipeline->turn_lock);
	return false;
}

static void wait_for_turn(struct pipeline *pipeline, uint64_t ticket)
{
	pthread_mutex_lock(&pipeline->turn_lock);
	while (pipeline->turn != ticket)
		pthread_cond_wait(&pipeline->turn_changed, &pipeline->turn_lock);
	pthread_mutex_unlock(&pipeline->turn_lock);
}

static void pass_turn(struct pipeline *pipeline)
{
	pthread_mutex_lock(&pipeline->turn_lock);
	pipeline->turn++;
	pthread_cond_broadcast(&pipeline->turn_changed);
	pthread_mutex_unlock(&pipeline->turn_lock);
}

void pipeline_drain(struct pipeline *pipeline)
{
	wait_for_turn(pipeline, pipeline->next_ticket);
}

static bool take_batch(struct pipeline *pipeline, struct batch *batch)
{
	bool taken;

	pthread_mutex_lock(&pipeline->reader_lock);
	taken = !pipeline->stopped && feed_batch(pipeline, batch);
	if (taken)
		batch->ticket = pipeline->next_ticket++;
	pthread_mutex_unlock(&pipeline->reader_lock);
	return taken;
}

/* Not before its first batch: most workers of a large machine get none from a small input. */
static bool prepare(struct worker *worker)
{
	const struct pipeline *pipeline = worker->pipeline;
	const struct auxprof_options *options = pipeline->options;
	bool want_times = pipeline->format->passage || pipeline->observer.job ||
			  options->filter.times.count || options->itrace.interval ||
			  pipeline->format->needs & NEEDS_TRACE_SAMPLES;

	if (worker->ready)
		return true;
	worker->ready = true;
	worker->calls =
		(struct calls){ .steps = &worker->decoder.steps, .images = pipeline->images };
	counts_init(&worker->counts);
	join_init(&worker->join, false);
	return decoder_init(&worker->decoder, options->decoder, want_times) ||
	       fail_memory(&worker->error);
}

static void *run_worker(void *argument)
{
	struct worker *worker = argument;
	struct pipeline *pipeline = worker->pipeline;

	while (take_batch(pipeline, &worker->batch)) {
		bool worked = prepare(worker) && work_batch(worker);

		/* In turn, so that the error reported is the first in the input. */
		wait_for_turn(pipeline, worker->batch.ticket);
		if (!pipeline->stopped && !(worked && deliver_batch(worker)))
			pipeline_stop(pipeline, &worker->error);
		if (worker->batch.ends_input)
			input_free(worker->batch.input);
		pass_turn(pipeline);
	}
	if (worker->ready && !pipeline->stopped)
		tally_flush(&worker->tally, &worker->decoder.steps, &worker->counts);
	return NULL;
}

bool pipeline_run(struct pipeline *pipeline)
{
	struct counts *counts = &pipeline->profile->counts;
	size_t started = 1;

	pipeline->next_path = 0;
	for (size_t i = 0; i < pipeline->worker_count; i++)
		pipeline->workers[i].pipeline = pipeline;
	/* Fewer threads than were asked for give the same result. */
	while (started < pipeline->worker_count &&
	       pthread_create(&pipeline->workers[started].thread, NULL, run_worker,
			      &pipeline->workers[started]) == 0)
		started++;
	run_worker(&pipeline->workers[0]);
	for (size_t i = 0; i < started; i++) {
		if (i)
			pthread_join(pipeline->workers[i].thread, NULL);
	}
	for (size_t i = 0; i < started && !pipeline->stopped; i++)
		counts_move(counts, &pipeline->workers[i].counts);
	input_free(pipeline->input);
	pipeline->input = NULL;
	if (counts->failed || pipeline->profile->stacks.failed)
		return fail_memory(&pipeline->error);
	if (counts->overflowed)
		return fail(&pipeline->error, ERROR_INPUT,
			    "a count is larger than the limit of 2^51; merge fewer inputs");
	return !pipeline->stopped && images_check(pipeline->images, &pipeline->error);
}

static void free_worker(struct worker *worker)
{
	array_free(&worker->batch.jobs);
	array_free(&worker->batch.bytes);
	decoder_free(&worker->decoder);
	calls_free(&worker->calls);
	array_free(&worker->tally.by_step);
	counts_free(&worker->counts);
	join_free(&worker->join);
	history_free(&worker->history);
	walk_free(&worker->walk);
}

void pipeline_free(struct pipeline *pipeline)
{
	for (size_t i = 0; pipeline->workers && i < pipeline->worker_count; i++)
		free_worker(&pipeline->workers[i]);
	free(pipeline->workers);
	names_free(&pipeline->comms);
}
