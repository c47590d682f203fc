/* An SPE record becomes a job for each of its events. */
#include "pipeline/feed/feed_internal.h"

static bool add_spe_record(struct feed *feed, const struct window *window,
			   const struct spe_record *spe)
{
	/* perf's names, in its order. The last is for every record, and carries the branch. */
	static const struct {
		uint64_t bit;
		const char *name;
	} events[] = {
		{ SPE_L1D_MISS, "l1d-miss" },
		{ SPE_L1D_ACCESS, "l1d-access" },
		{ SPE_LLC_MISS, "llc-miss" },
		{ SPE_LLC_ACCESS, "llc-access" },
		{ SPE_TLB_MISS, "tlb-miss" },
		{ SPE_TLB_ACCESS, "tlb-access" },
		{ SPE_MISPREDICTED, "branch-miss" },
		{ SPE_REMOTE_ACCESS, "remote-access" },
		{ SPE_MEMORY, "memory" },
		{ 0, "instructions" },
	};
	struct input *input = feed->input;
	struct input_reading *reading = &input->reading;
	struct job job = { .kind = JOB_SPE,
			   .spe = *spe,
			   .moment = { window->moment.latest, window->moment.latest,
				       feed->horizon },
			   .sample = { .cpu = window->cpu,
				       .kernel = spe->kernel,
				       .period = 1,
				       .ip.runtime = spe->pc } };
	int32_t tid = spe->has_context ? (int32_t)spe->context : window->tid;

	job.sample.operation =
		(struct operation){ spe->data_address, spe->physical_address, spe->previous_target,
				    .has_latencies = spe->has_latencies };
	memcpy(job.sample.operation.latencies, spe->latencies, sizeof(spe->latencies));
	job.sample.has_time = window->perf_clock && spe->ticks;
	if (job.sample.has_time)
		job.moment.earliest = job.moment.latest = job.sample.time =
			perf_clock_time(&window->clock, spe->ticks);
	if (!spe->has_context && window->owner == OWNER_ANY &&
	    tasks_running(input->tasks, window->cpu,
			  job.sample.has_time ? &job.moment : &window->moment,
			  &tid) != LOOKUP_FOUND)
		tid = -1;
	array_each(event, &perf_file_header(reading->file)->events)
		if (event->type == reading->units.pmu_type && !event->frequency)
			job.sample.period = event->period;
	for (size_t i = 0; i < COUNT_OF(events) && feed_is_sound(feed); i++) {
		bool carries_branch = !events[i].bit;

		job.spe.is_branch = spe->is_branch && carries_branch;
		if ((carries_branch || spe->events & events[i].bit) &&
		    feed_admit_sample(feed, &job, -1, tid,
				      &(struct event){ .name = events[i].name,
						       .unit = carries_branch ? UNIT_INSTRUCTIONS
									      : UNIT_OTHER,
						       .config = 1,
						       .source = SOURCE_SPE }) &&
		    (!job.spe.is_branch || feed->plan->samples.windows.counting == COUNT_NOTHING ||
		     feed_claim_counts(feed, BASIS_RAW, job.sample.event)))
			feed_add_job(feed, &job, false);
	}
	return feed_is_sound(feed);
}

bool feed_add_spe(struct feed *feed, const struct window *window)
{
	struct input_reading *reading = &feed->input->reading;
	struct reader bytes = reader_of(window->bytes, window->size);
	struct spe_record record;

	if (window->position != reading->spe_position || window->after_loss)
		reading->spe = (struct spe_parser){ 0 };
	reading->spe_position = window->position;
	reading->stats.spe_bytes += window->size;
	while (spe_next(&reading->spe, &bytes, &record)) {
		reading->stats.spe_records++;
		reading->stats.spe_records_damaged += record.damaged;
		if (!record.damaged && !add_spe_record(feed, window, &record))
			return false;
	}
	return true;
}
