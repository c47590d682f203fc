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
	return array_push(&feed->batch->jobs, *job) || fail_memory(&reading->error);
}

void feed_set_clock(const struct feed *feed, struct window *window)
{
	struct input_reading *reading = &feed->input->reading;

	window->clock = reading->clock;
	window->clock.known &= !feed->plan->ignores_time;
	if (!window->clock.known || !feed->plan->timed)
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

bool feed_admit_sample(struct feed *feed, struct job *job, int32_t pid, int32_t tid,
		       const struct event *model)
{
	const struct filter *filter = feed->plan->filter;
	struct task task = tasks_find(feed->input->tasks, pid, tid, &job->moment);
	struct sample *sample = &job->sample;

	job->process = task.process;
	sample->thread = thread_name_of(&task);
	sample->weight = COUNT_ONE;
	if (!filter_passes_thread(filter, &sample->thread, sample->cpu) ||
	    !filter_passes_event(filter, model->name) ||
	    (filter->times.count &&
	     !(sample->has_time && filter_passes_times(filter, sample->time, sample->time)))) {
		feed->input->reading.stats.samples_filtered++;
		return false;
	}
	sample->event = feed_find_event(feed, model);
	return sample->event != NULL;
}
