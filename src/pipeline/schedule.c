/*
 * Who reads, who delivers and who sleeps. A worker whose batch has to wait for its turn goes on
 * with another, so that a slow batch or a slow core does not hold up the rest.
 */
#include "pipeline/pipeline.h"

enum need {
	NEED_TO_READ,
	NEED_OWN_DELIVERED
};

struct runner {
	struct schedule *schedule;
	struct worker *worker;
	pthread_t thread;
	/* Under the lock. While it sleeps, others may look at its batches' tickets. */
	enum need need;
	bool asleep;
	pthread_cond_t woken;
};

struct schedule {
	struct pipeline *pipeline;
	struct runner *runners;
	atomic_bool stopped;

	pthread_mutex_t lock;
	bool reading;
	uint64_t next_ticket, turn;
	size_t targets_ending;
	struct error *error;
};

/* The earliest that is decoded and not yet delivered, or NULL. */
static struct batch *next_to_deliver(struct worker *worker)
{
	struct batch *oldest = NULL;

	for (struct batch *batch = worker->batches; batch < worker->batches + WORKER_BATCHES;
	     batch++)
		if (batch->waiting && (!oldest || batch->ticket < oldest->ticket))
			oldest = batch;
	return oldest;
}

/* Always the first, which is the likeliest to be in the processor's cache. NULL if all wait. */
static struct batch *free_batch(struct worker *worker)
{
	for (struct batch *batch = worker->batches; batch < worker->batches + WORKER_BATCHES;
	     batch++)
		if (!batch->waiting)
			return batch;
	return NULL;
}

static bool has_turn(const struct runner *runner)
{
	const struct batch *batch = next_to_deliver(runner->worker);

	return batch && batch->ticket == runner->schedule->turn &&
	       !(batch->exclusive && runner->schedule->targets_ending);
}

static bool need_is_met(const struct runner *runner)
{
	if (runner->need == NEED_TO_READ)
		return !runner->schedule->reading && free_batch(runner->worker);
	return !next_to_deliver(runner->worker);
}

/* Of those who wait to read, one is enough. */
static void wake_runners(struct schedule *schedule)
{
	bool reader_woken = false;

	for (size_t i = 0; i < schedule->pipeline->worker_count; i++) {
		struct runner *runner = &schedule->runners[i];
		bool would_read;

		if (!runner->asleep)
			continue;
		would_read = runner->need == NEED_TO_READ && !has_turn(runner);
		if (has_turn(runner) || (need_is_met(runner) && !(would_read && reader_woken))) {
			reader_woken |= would_read;
			runner->asleep = false;
			pthread_cond_signal(&runner->woken);
		}
	}
}

static void stop(struct schedule *schedule, const struct error *cause)
{
	pthread_mutex_lock(&schedule->lock);
	error_set(schedule->error, cause->kind, "%s", cause->message);
	schedule->stopped = true;
	pthread_mutex_unlock(&schedule->lock);
}

/* An error is acted on only now, so that the one reported is the first in the input. */
static struct target *take_turn(struct runner *runner)
{
	struct schedule *schedule = runner->schedule;
	struct pipeline *pipeline = schedule->pipeline;
	struct batch *batch = next_to_deliver(runner->worker);
	struct target *ended = batch->ends_target ? batch->input->target : NULL;

	if (!schedule->stopped &&
	    (batch->error.kind != ERROR_NONE || !deliver_batch(pipeline, runner->worker, batch)))
		stop(schedule, &batch->error);
	if (batch->ends_input)
		input_free(batch->input);
	batch->waiting = false;
	return !schedule->stopped && pipeline->targets.end ? ended : NULL;
}

/* Called with the lock. The next turn need not wait for this. */
static void end_target(struct runner *runner, struct target *target)
{
	struct schedule *schedule = runner->schedule;
	const struct targets *targets = &schedule->pipeline->targets;
	struct error error = { 0 };

	pthread_mutex_unlock(&schedule->lock);
	if (!targets->end(targets->context, target, &error))
		stop(schedule, &error);
	pthread_mutex_lock(&schedule->lock);
	schedule->targets_ending--;
	wake_runners(schedule);
}

/* Whatever a worker waits for, it delivers its own batches meanwhile; others may wait for those. */
static void wait_for(struct runner *runner, enum need need)
{
	struct schedule *schedule = runner->schedule;

	pthread_mutex_lock(&schedule->lock);
	runner->need = need;
	while (has_turn(runner) || !need_is_met(runner)) {
		if (has_turn(runner)) {
			struct target *ended;

			pthread_mutex_unlock(&schedule->lock);
			ended = take_turn(runner);
			pthread_mutex_lock(&schedule->lock);
			schedule->turn++;
			schedule->targets_ending += ended != NULL;
			wake_runners(schedule);
			if (ended)
				end_target(runner, ended);
			continue;
		}
		for (runner->asleep = true; runner->asleep;)
			pthread_cond_wait(&runner->woken, &schedule->lock);
	}
	schedule->reading |= need == NEED_TO_READ;
	pthread_mutex_unlock(&schedule->lock);
}

static void end_reading(struct schedule *schedule)
{
	pthread_mutex_lock(&schedule->lock);
	schedule->reading = false;
	wake_runners(schedule);
	pthread_mutex_unlock(&schedule->lock);
}

/* NULL when there is no more to do. The taker of an exclusive batch is still the reader. */
static struct batch *take_batch(struct runner *runner)
{
	struct schedule *schedule = runner->schedule;
	struct batch *batch;
	bool taken;

	wait_for(runner, NEED_TO_READ);
	batch = free_batch(runner->worker);
	taken = !schedule->stopped && feed_batch(schedule->pipeline, runner->worker, batch);
	if (batch->error.kind != ERROR_NONE && (!taken || batch->error.kind == ERROR_CANCELLED))
		stop(schedule, &batch->error);
	if (taken)
		batch->ticket = schedule->next_ticket++;
	if (!taken || !batch->exclusive)
		end_reading(schedule);
	return taken ? batch : NULL;
}

static void *run(void *argument)
{
	struct runner *runner = argument;

	for (struct batch *batch; (batch = take_batch(runner));) {
		if (batch->error.kind == ERROR_NONE)
			work_batch(runner->schedule->pipeline, runner->worker, batch);
		batch->waiting = true;
		if (batch->exclusive || batch->error.kind != ERROR_NONE)
			wait_for(runner, NEED_OWN_DELIVERED);
		if (batch->exclusive)
			end_reading(runner->schedule);
	}
	wait_for(runner, NEED_OWN_DELIVERED);
	return NULL;
}

bool schedule_run(struct pipeline *pipeline, struct error *error)
{
	struct error cause = { 0 };
	struct runner *runners = calloc(pipeline->worker_count, sizeof(*runners));
	struct schedule schedule = { pipeline, runners, .lock = PTHREAD_MUTEX_INITIALIZER,
				     .error = &cause };
	size_t started = 1;

	if (!runners)
		return fail_memory(error);
	for (size_t i = 0; i < pipeline->worker_count; i++)
		runners[i] = (struct runner){ &schedule, &pipeline->workers[i],
					      .woken = PTHREAD_COND_INITIALIZER };
	/* Fewer threads than were asked for give the same result. */
	while (started < pipeline->worker_count &&
	       pthread_create(&runners[started].thread, NULL, run, &runners[started]) == 0)
		started++;
	run(&runners[0]);
	while (--started)
		pthread_join(runners[started].thread, NULL);
	free(runners);
	graph_end_decoding(&pipeline->graph);
	return !schedule.stopped || fail(error, cause.kind, "%s", cause.message);
}
