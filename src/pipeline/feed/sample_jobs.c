/* A recorded sample becomes a job, with its window if it has one. */
#include "pipeline/feed/feed_internal.h"

static bool is_named(const struct perf_event *event, const char *name)
{
	const char *slash = strchr(event->name, '/');
	size_t length = strlen(name);

	/* Either "cycles/period=1000/" or "armv8_pmuv3_0/cycles/". */
	return (strncmp(event->name, name, length) == 0 && strchr(":/", event->name[length])) ||
	       (slash && strncmp(slash + 1, name, length) == 0 && strchr(",/", slash[1 + length]));
}

static enum event_unit event_unit_of(const struct perf_event *event)
{
	bool hardware = event->type == EVENT_HARDWARE;

	if (event->type == EVENT_SOFTWARE)
		return event->config <= 1 ? UNIT_NANOSECONDS : UNIT_OTHER;
	if ((hardware && (uint32_t)event->config == 0) || is_named(event, "cycles") ||
	    is_named(event, "cpu_cycles"))
		return UNIT_CYCLES;
	if ((hardware && (uint32_t)event->config == 1) || is_named(event, "instructions") ||
	    is_named(event, "inst_retired"))
		return UNIT_INSTRUCTIONS;
	return UNIT_OTHER;
}

static bool find_window(struct feed *feed, const struct perf_record *record, struct window *window)
{
	struct input_reading *reading = &feed->input->reading;
	struct last_sample *last =
		table_intern(&reading->last_samples, &(int64_t){ MIN(record->cpu, MAX_CPUS) });
	const struct trace_unit *unit = trace_units_by_cpu(&reading->units, record->cpu);

	if (!last)
		return fail_memory(&reading->error);
	if (unit && reading->units.kind == TRACE_CORESIGHT)
		*window = (struct window){ .bytes = record->sample.aux.at,
					   .size = record->sample.aux.left,
					   .unit = unit,
					   .moment.earliest = last->stamp };
	else if (reading->units.kind != TRACE_OTHER)
		reading->stats.bytes_no_unit += record->sample.aux.left;
	last->stamp = record->stamp;
	return true;
}

/* The callers and branches that a kind of sample lacks are otherwise missed without a word. */
static void warn_of_event(struct feed *feed, const struct perf_record *record, bool has_window)
{
	const struct perf_event *event = record->event;
	struct input_reading *reading = &feed->input->reading;

	if (event->copies_stack && record->sample.has_stack && feed->plan->caller_limit &&
	    !feed->plan->samples.unwound_machine && !has_window &&
	    feed->plan->samples.history != HISTORY_BESIDE && !reading->warned_of_stacks) {
		reading->warned_of_stacks = true;
		notes_add(&reading->notes, NOTE_LOSS, "stack-not-unwound",
			  "the samples of %s hold copies of the stack, which auxprof unwinds only "
			  "for AArch64 and x86-64, so they lack their callers in user code; record "
			  "with --call-graph fp",
			  event->name);
	}
	if (event->branches == BRANCHES_FILTERED &&
	    feed->plan->samples.windows.counting != COUNT_NOTHING && !reading->warned_of_branches) {
		reading->warned_of_branches = true;
		notes_add(&reading->notes, NOTE_WARNING, "filtered-branches",
			  "the branch stacks of %s hold only some kinds of branch, so they give no "
			  "ranges; record with -j any",
			  event->name);
	}
}

static bool add_sample(struct feed *feed, const struct perf_record *record,
		       const struct window *burst, bool is_member)
{
	const struct perf_event *event = record->event;
	struct input_reading *reading = &feed->input->reading;
	struct job job = {
		.kind = JOB_SAMPLE,
		.record = *record,
		.sample = { .cpu = record->cpu,
			    .has_time = record->has_time,
			    .kernel = record->mode == MODE_KERNEL,
			    .time = record->time,
			    .period = record->sample.period,
			    .ip.runtime = record->sample.ip },
		.moment = { record->stamp, record->stamp, record->sequence },
		.after_skipped = reading->samples_skipped,
	};
	struct window *window = &job.window;

	/* A guest's trace would be decoded against the host's code. */
	if (record->mode < MODE_GUEST_KERNEL && burst && burst->size)
		*window = *burst;
	else if (record->mode < MODE_GUEST_KERNEL && event->sample_type & SAMPLE_AUX &&
		 !is_member && !find_window(feed, record, window))
		return false;
	if (!feed_admit_sample(feed, &job, record->pid, record->tid,
			       &(struct event){ .name = event->name,
						.unit = event_unit_of(event),
						.type = event->type,
						.config = event->config,
						.has_twin = event->has_twin })) {
		reading->samples_skipped = true;
		return feed_is_sound(feed);
	}
	reading->samples_skipped = false;
	if (window->unit) {
		window->moment.latest = record->stamp;
		feed_set_clock(feed, window);
		window->owner = OWNER_SAMPLE;
		window->pid = record->pid;
		window->tid = record->tid;
		window->cpu = record->cpu;
		window->position = record->position;
	}
	job.is_repeat = feed->plan->source == WINDOWS_TWICE;
	if (job.is_filtered)
		job.record.sample.branches.left = 0;
	else
		warn_of_event(feed, record, window->unit);
	if (feed->plan->samples.windows.following == FOLLOW_STACKS &&
	    (window->unit || feed->plan->source == WINDOWS_IN_SAMPLES) && !feed_price(feed, &job))
		return false;
	if (feed->plan->samples.windows.counting != COUNT_NOTHING &&
	    (window->unit ||
	     (job.record.sample.branches.left && event->branches != BRANCHES_OPEN_CALLS)) &&
	    !feed_claim_counts(feed, window->unit ? feed->plan->samples.basis : BASIS_RAW,
			       window->unit && burst ? NULL : job.sample.event))
		return false;
	return feed_add_job(feed, &job, burst != NULL);
}

/* With leader sampling, a member has a sample of what it has counted since the leader's last. */
static bool add_members(struct feed *feed, const struct perf_record *leader)
{
	struct input_reading *reading = &feed->input->reading;
	uint64_t format = leader->event->read_format;
	bool skipped = reading->samples_skipped;

	for (struct reader counters = leader->sample.counters; counters.left && format & READ_ID;) {
		uint64_t value = read_u64(&counters), id = read_u64(&counters);
		struct perf_record member = *leader;
		struct group_counter *counter;

		read_bytes(&counters, format & READ_LOST ? sizeof(uint64_t) : 0);
		member.event = perf_header_event(perf_file_header(reading->file), id);
		if (!member.event || member.event == leader->event)
			continue;
		counter = table_intern(
			&reading->counters,
			&(struct group_counter){
				.id = id, .tid = leader->event->inherit ? leader->tid : -1 });
		if (!counter)
			return fail_memory(&reading->error);
		member.sample.period = value - (value < counter->value ? 0 : counter->value);
		counter->value = value;
		/* Its branches would be counted once for each member. */

		if (member.event->branches != BRANCHES_OPEN_CALLS)
			member.sample.branches.left = 0;
		if (member.sample.period && !add_sample(feed, &member, NULL, true))
			return false;
	}
	reading->samples_skipped = skipped;
	return true;
}

bool feed_add_sample(struct feed *feed, const struct perf_record *record,
		     const struct window *burst)
{
	return add_sample(feed, record, burst, false) && add_members(feed, record);
}
