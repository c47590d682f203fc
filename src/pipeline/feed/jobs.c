/* What the reader's files share to fill a batch. A function that is false has set an error. */
#include "pipeline/feed/feed_internal.h"

static bool add_bytes(struct batch *batch, const uint8_t *bytes, size_t size, size_t *offset)
{
	*offset = batch->bytes.count;
	if (!array_reserve(&batch->bytes, size + 1))
		return false;
	if (size)
		memcpy(batch->bytes.items + *offset, bytes, size);
	batch->bytes.count += size;
	return true;
}

bool feed_add_job(struct feed *feed, struct job *job, bool copy_window)
{
	struct input *input = feed->input;
	struct input_reading *reading = &input->reading;
	struct window *window = &job->window;

	if (window->unit) {
		window->tasks = input->tasks;
		window->moment.horizon = feed->horizon;
	}
	if (!add_bytes(feed->batch, job->record.body.at, job->record.body.left, &job->body_offset))
		return fail_memory(&reading->error);
	if (window->unit && !copy_window)
		job->window_offset =
			job->body_offset + (size_t)(window->bytes - job->record.body.at);
	else if (window->unit &&
		 !add_bytes(feed->batch, window->bytes, window->size, &job->window_offset))
		return fail_memory(&reading->error);
	if (window->unit && feed->plan->timer != TIMER_NONE && feed->pipeline->sink.groups &&
	    !feed_find_event(feed, plan_timer_event(feed->plan)))
		return false;
	return array_push(&feed->batch->jobs, *job) || fail_memory(&reading->error);
}

void feed_set_clock(const struct feed *feed, struct window *window)
{
	struct input_reading *reading = &feed->input->reading;

	window->clock = reading->clock;
	window->clock.known &= (feed->plan->times & TIME_IN_TRACE) != 0;
	if (!window->clock.known || !(feed->plan->times & TIME_IN_RECORDS))
		return;
	/* An old header does not say which clock it is, but another would not match the records. */
	if (!window->unit->virtual_time && !reading->clock_matches &&
	    unit_has_timestamps(window->unit)) {
		uint64_t ticks = survey_first_timestamp(window),
			 time = perf_clock_time(&window->clock, ticks);

		reading->clock_matches =
			ticks && time >= MAX(window->moment.earliest, reading->first_time) &&
			time <= window->moment.latest;
	}
	window->perf_clock = window->unit->virtual_time || reading->clock_matches;
}

const struct event *feed_find_event(struct feed *feed, const struct event *model)
{
	const struct event *event = events_add(&feed->input->target->profile.events, model);

	if (!event)
		(void)fail_memory(&feed->batch->error);
	return event;
}

/* A clash ends the run: leaving out whichever input came second would be arbitrary. */
bool feed_claim_counts(struct feed *feed, enum count_basis basis, const struct event *event)
{
	return profile_claim_counts(&feed->input->target->profile, basis, event, feed->input->name,
				    &feed->batch->error);
}

bool feed_price(struct feed *feed, struct job *job)
{
	const struct plan *plan = feed->plan;
	const struct event *sampled = job->sample.event, **events = job->pricing.events;
	bool is_weighted = job->kind != JOB_TRACE && plan->samples.basis == BASIS_WEIGHTED;
	/* Cycle counts turn a period of cycles into instructions, and those into cycles again. */
	bool is_converted =
		is_weighted && sampled->unit == UNIT_CYCLES && plan->timer != TIMER_NONE;
	bool is_own = plan->mode != RECORDING_PAUSES &&
		      (sampled->unit == UNIT_INSTRUCTIONS || (is_weighted && !is_converted));

	job->pricing.is_weighted = is_weighted;
	events[QUANTITY_EXECUTIONS] =
		is_own ? sampled : feed_find_event(feed, &traced_instructions);
	if (is_converted)
		events[QUANTITY_TIME] = sampled;
	else if (plan->timer != TIMER_NONE && (!is_own || sampled->unit == UNIT_INSTRUCTIONS))
		events[QUANTITY_TIME] = feed_find_event(feed, plan_timer_event(plan));
	if (!feed_is_sound(feed))
		return false;
	if (!(feed->pipeline->sink.needs & NEEDS_CONTEXTS))
		trace_stacks_admit(&feed->input->target->profile.trace_stacks, &job->pricing);
	return true;
}

bool feed_admit_sample(struct feed *feed, struct job *job, int32_t pid, int32_t tid,
		       const struct event *model)
{
	const struct filter *filter = feed->plan->filter;
	struct task task = tasks_find(feed->input->tasks, pid, tid, &job->moment);
	struct sample *sample = &job->sample;

	job->process = task.process;
	sample->thread = thread_name_of(&task);
	sample->weight = COUNT_ONE;
	job->is_filtered = feed->plan->samples.others != OTHERS_COUNTED &&
			   !filter_passes_event(filter, model->name);
	if (!filter_passes_thread(filter, &sample->thread, sample->cpu) ||
	    (job->is_filtered && feed->plan->samples.others == OTHERS_DROPPED) ||
	    (filter->times.count &&
	     !(sample->has_time && filter_passes_times(filter, sample->time, sample->time)))) {
		feed->input->reading.stats.samples_filtered++;
		return false;
	}
	sample->event = feed_find_event(feed, model);
	return sample->event != NULL;
}
