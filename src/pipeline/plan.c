#include "pipeline/plan.h"

#include "decode/survey.h"
#include "unwind/unwinder.h"

enum {
	HARDWARE_INSTRUCTIONS = 1,
	DEFAULT_BRANCHES = 64,
	DEFAULT_CALLERS = 16,
	DEEP_CALLERS = 127,
	/* For a format that holds only samples, when the recording has none. */
	IMPLIED_INTERVAL = 10000
};

/* The kernel's hash of the name of its configuration for strobing. */
#define AUTOFDO_CONFIGURATION UINT32_C(0xa7c3dddd)

/* What a recording's events have in common. */
struct event_facts {
	bool has_samples, has_selected_samples, has_pauses;
	bool has_windows, has_branch_stacks, defers_callchains;
	bool lacks_callchains;
	unsigned unwound_machine;
	bool has_timestamps; /* in the trace, and times in the records */
	const struct perf_event *strobing;
};

bool plan_event_is_sampled(const struct perf_event *event, const struct trace_units *units)
{
	return (units->kind == TRACE_NONE || event->type != units->pmu_type) &&
	       (event->type != EVENT_SOFTWARE || event->config != SOFTWARE_DUMMY);
}

static struct event_facts facts_of(const struct perf_header *header,
				   const struct trace_units *units, const struct filter *filter)
{
	struct event_facts facts = { 0 };

	if (unwinder_supports(perf_header_machine(header)))
		facts.unwound_machine = perf_header_machine(header);

	array_each(event, &header->events) {
		facts.has_windows |= (event->sample_type & SAMPLE_AUX) != 0;
		facts.has_pauses |= event->aux_pause;
		facts.defers_callchains |= event->defers_callchains;
		if (event->type == units->pmu_type &&
		    (event->config2 >> 32 == AUTOFDO_CONFIGURATION ||
		     strstr(event->name, "autofdo")))
			facts.strobing = event;
		if (!plan_event_is_sampled(event, units))
			continue;
		facts.has_samples = true;
		facts.has_selected_samples |= filter_passes_event(filter, event->name);
		facts.has_branch_stacks |= (event->sample_type & SAMPLE_BRANCH_STACK) != 0;
		facts.lacks_callchains |=
			!event->aux_resume && (!(event->sample_type & SAMPLE_CALLCHAIN) ||
					       (event->copies_stack && !facts.unwound_machine));
	}
	array_each(unit, &units->list)
		facts.has_timestamps |= header->timed && unit_has_timestamps(unit);
	return facts;
}

/* Without a preset, the period was set in configfs, and is not recorded. */
static double strobed_share(const struct perf_event *event)
{
	static const uint16_t periods[16] = { 0, 2, 4, 8, 16, 64, 128, 512, 1024, 4096 };
	uint16_t period = periods[event->config % COUNT_OF(periods)];

	return period ? 1.0 / period : 0;
}

/* A burst begins at any point of the pause event's period, and lasts until its end. */
static void plan_paused_share(struct trace_plan *trace, const struct perf_header *header)
{
	const struct perf_event *pause = NULL, *resume = NULL;
	double ratio;

	array_each(event, &header->events) {
		pause = event->aux_pause ? event : pause;
		resume = event->aux_resume ? event : resume;
	}
	if (!pause || !resume || pause->frequency || resume->frequency || !pause->period ||
	    !resume->period || pause->type != resume->type || pause->config != resume->config)
		return;
	ratio = (double)pause->period / (double)resume->period;
	trace->share = ratio < 1 ? ratio / 2 : 1 - 0.5 / ratio;
	if (pause->type == EVENT_HARDWARE && (uint32_t)pause->config == HARDWARE_INSTRUCTIONS)
		trace->burst_period = MAX(pause->period, resume->period);
}

static void plan_mode(struct plan *plan, const struct perf_header *header,
		      const struct trace_units *units, const struct event_facts *facts)
{
	plan->source = facts->has_windows ? WINDOWS_IN_SAMPLES : WINDOWS_IN_BUFFERS;
	plan->times |= header->timed ? TIME_IN_RECORDS : 0;
	plan->mode = units->kind == TRACE_SPE	      ? RECORDING_SPE
		     : units->kind != TRACE_CORESIGHT ? RECORDING_SAMPLES
		     : facts->has_windows	      ? RECORDING_AUX_SAMPLES
		     : facts->has_pauses	      ? RECORDING_PAUSES
		     : facts->strobing		      ? RECORDING_STROBING
		     : units->snapshot		      ? RECORDING_SNAPSHOT
						      : RECORDING_FULL_TRACE;
	plan->trace.gaps = plan->mode == RECORDING_PAUSES || plan->mode == RECORDING_STROBING
				   ? GAPS_BETWEEN_BURSTS
				   : GAPS_BRIDGED;
	if (plan->mode == RECORDING_PAUSES)
		plan_paused_share(&plan->trace, header);
	else if (plan->mode == RECORDING_STROBING && !units->snapshot)
		plan->trace.share = strobed_share(facts->strobing);
}

static void want_detail(struct window_plan *windows, enum detail detail)
{
	windows->detail = MAX(windows->detail, detail);
}

static void plan_samples(struct plan *plan, const struct settings *settings,
			 const struct sink *sink, const struct event_facts *facts)
{
	const struct itrace *itrace = &settings->itrace;
	bool defaults = !itrace->branches && !itrace->callers;
	struct sample_plan *samples = &plan->samples;
	struct window_plan *windows = &samples->windows;

	windows->counting = !(sink->needs & NEEDS_COUNTS) ? COUNT_NOTHING
			    : itrace->branches		  ? COUNT_HISTORY
							  : COUNT_ALL;
	if (sink->needs & NEEDS_CALLERS)
		plan->caller_limit = !defaults				? itrace->callers
				     : sink->needs & NEEDS_DEEP_CALLERS ? DEEP_CALLERS
									: DEFAULT_CALLERS;
	if (sink->needs & NEEDS_BRANCHES || windows->counting == COUNT_HISTORY)
		plan->branch_limit = defaults ? DEFAULT_BRANCHES : itrace->branches;
	/* A burst is bounded by time and not by bytes, so it has no bias for a weight to undo. */
	samples->basis =
		settings->raw_counts || plan->mode == RECORDING_PAUSES ? BASIS_RAW : BASIS_WEIGHTED;
	if (sink->passage)
		windows->following = FOLLOW_PASSAGES;
	else if (sink->needs & NEEDS_CONTEXTS &&
		 (windows->counting == COUNT_HISTORY || plan->mode == RECORDING_SAMPLES))
		windows->following = FOLLOW_BRANCHES;
	else if (sink->needs & NEEDS_WINDOW_STACKS ||
		 (sink->needs & NEEDS_TRACE_STACKS && plan->mode == RECORDING_PAUSES &&
		  !itrace->interval))
		windows->following = FOLLOW_STACKS;
	if (sink->sample &&
	    (!(sink->needs & NEEDS_PLAIN_SAMPLES) || plan->mode == RECORDING_SAMPLES))
		samples->use = SAMPLES_WRITTEN;
	else if (windows->following != FOLLOW_NOTHING)
		samples->use = SAMPLES_LEND_CALLERS;
	if (windows->counting == COUNT_HISTORY ||
	    (samples->use != SAMPLES_COUNTED && (plan->caller_limit || plan->branch_limit)))
		samples->history = settings->stitch ? HISTORY_STITCHED : HISTORY_OF_WINDOW;
	else if (samples->use != SAMPLES_COUNTED && plan->mode != RECORDING_PAUSES)
		samples->history = HISTORY_OF_WINDOW; /* for the leaf of a sample that has no IP */
	if (plan->caller_limit || samples->use == SAMPLES_LEND_CALLERS)
		samples->unwound_machine = facts->unwound_machine;
	samples->needs_history =
		windows->counting == COUNT_HISTORY ||
		(samples->use == SAMPLES_WRITTEN &&
		 (plan->branch_limit || (plan->caller_limit && facts->lacks_callchains)));
	windows->detail = sink->passage || sink->job	      ? DETAIL_TIMES
			  : plan_joins_samples_in_order(plan) ? DETAIL_RUNS
							      : DETAIL_ENDS;
}

static void plan_trace(struct plan *plan, const struct itrace *itrace, const struct sink *sink,
		       const struct event_facts *facts)
{
	static const struct event made_by_time = { "trace-clock", UNIT_NANOSECONDS,
						   .type = EVENT_SOFTWARE, .source = SOURCE_TRACE };
	enum counting counting = plan->samples.windows.counting;
	/* Few samples fall into a burst of strobing, and none can be placed in a burst without
	 * times. */
	bool bursts_lack_samples = plan->mode == RECORDING_STROBING ||
				   (plan->mode == RECORDING_PAUSES && !facts->has_timestamps);
	bool samples_have_branches =
		facts->has_samples && !(bursts_lack_samples && sink->needs & NEEDS_ONLY_BRANCHES);
	struct trace_plan *trace = &plan->trace;

	if (itrace->interval &&
	    (counting == COUNT_HISTORY || (plan->samples.use == SAMPLES_WRITTEN &&
					   !(sink->needs & NEEDS_WINDOW_STACKS) && !sink->groups)))
		trace->interval = itrace->interval;
	else if (!itrace->interval && sink->needs & NEEDS_TRACE_SAMPLES && !samples_have_branches)
		trace->interval = IMPLIED_INTERVAL;
	trace->event =
		trace->interval && itrace->interval_is_time ? &made_by_time : &traced_instructions;
	trace->windows.counting =
		counting == COUNT_HISTORY && !itrace->interval ? COUNT_ALL : counting;
	if (sink->passage)
		trace->windows.following = FOLLOW_PASSAGES;
	else if (sink->needs & NEEDS_CONTEXTS && trace->interval)
		trace->windows.following = FOLLOW_BRANCHES;
	else if (sink->needs & (NEEDS_TRACE_STACKS | NEEDS_CONTEXTS) && !trace->interval)
		trace->windows.following = FOLLOW_STACKS;
	if (filter_selects(plan->filter, trace->event))
		trace->windows.detail = DETAIL_ENDS;
}

static bool selects_time(const struct plan *plan, const struct sink *sink, const struct event *time)
{
	return sink->needs & NEEDS_TIME && !plan->trace.interval &&
	       (sink->groups || filter_selects(plan->filter, time));
}

static void plan_cycle_counts(struct plan *plan, const struct sink *sink,
			      const struct trace_units *units)
{
	bool all_count = units->kind == TRACE_CORESIGHT;

	array_each(unit, &units->list)
		all_count &= unit_has_cycle_counts(unit);
	/* It also takes cycle counts to turn a sample's period of cycles into instructions. */
	if (!all_count || !(selects_time(plan, sink, &traced_cycles) ||
			    (plan->source == WINDOWS_IN_SAMPLES && sink->needs & NEEDS_TIME)))
		return;
	plan->timer = TIMER_CYCLE_COUNTS;
	if (filter_selects(plan->filter, &traced_cycles))
		want_detail(&plan->trace.windows, DETAIL_ENDS);
}

/*
 * Counts need no times, so the bursts are counted as they lie in their buffers. They are matched
 * with their samples only for those who want history or callers, and if they have times.
 */
static void plan_pauses(struct plan *plan, const struct perf_header *header,
			const struct sink *sink)
{
	struct window_plan *samples = &plan->samples.windows, *trace = &plan->trace.windows;

	array_each(event, &header->events)
		if (event->aux_pause && filter_passes_event(plan->filter, event->name))
			want_detail(trace, DETAIL_ENDS);
	if (trace->counting == COUNT_NOTHING && trace->following == FOLLOW_NOTHING &&
	    !plan->trace.interval && !sink->job)
		trace->detail = DETAIL_NONE;
	plan->samples.needs_history &= !(plan->trace.interval && sink->needs & NEEDS_ONLY_BRANCHES);
	if (plan->samples.history == HISTORY_NONE && !sink->job)
		return;
	plan->source = samples->counting == COUNT_ALL || samples->following == FOLLOW_STACKS
			       ? WINDOWS_TWICE
			       : WINDOWS_AT_PAUSES;
	if (plan->source == WINDOWS_TWICE)
		samples->counting = COUNT_NOTHING;
}

static void plan_beside_trace(struct plan *plan, const struct sink *sink)
{
	struct trace_plan *trace = &plan->trace;

	plan->samples.needs_history &= plan->samples.use == SAMPLES_WRITTEN && !sink->passage &&
				       !(trace->interval && sink->needs & NEEDS_ONLY_BRANCHES);
	if (!plan->samples.needs_history)
		return;
	plan->samples.history = HISTORY_BESIDE;
	if (trace->windows.detail == DETAIL_NONE)
		*trace = (struct trace_plan){ .gaps = trace->gaps,
					      .event = trace->event,
					      .share = trace->share,
					      .burst_period = trace->burst_period };
	trace->windows.detail = DETAIL_TIMES;
}

static void plan_other_events(struct plan *plan, const struct sink *sink,
			      const struct event_facts *facts)
{
	bool is_view = sink->needs & NEEDS_VIEW;

	if (plan->source != WINDOWS_IN_SAMPLES && plan->mode > RECORDING_AUX_SAMPLES) {
		if (plan->trace.windows.detail != DETAIL_NONE &&
		    (is_view || plan->source == WINDOWS_TWICE))
			plan->samples.others = OTHERS_BESIDE;
	} else if (is_view && !facts->has_selected_samples &&
		   filter_selects(plan->filter, &traced_instructions) &&
		   (facts->has_windows ? plan->timer != TIMER_NONE &&
						 (sink->groups || sink->needs & NEEDS_WINDOW_STACKS)
				       : facts->has_branch_stacks && sink->groups)) {
		plan->samples.others = OTHERS_COUNTED;
	}
}

static void plan_details(struct plan *plan, const struct settings *settings,
			 const struct sink *sink)
{
	struct window_plan *trace = &plan->trace.windows, *samples = &plan->samples.windows;

	if (plan->timer != TIMER_NONE && (sink->groups || samples->following == FOLLOW_STACKS))
		want_detail(samples, DETAIL_TIMES);
	if (trace->detail == DETAIL_NONE)
		return;
	if (trace->following == FOLLOW_STACKS && sink->needs & NEEDS_VIEW)
		want_detail(trace, DETAIL_RUNS); /* in case sampling has begun by its turn */
	if (sink->passage || sink->job || settings->filter.times.count || plan->trace.interval ||
	    plan->timer != TIMER_NONE)
		want_detail(trace, DETAIL_TIMES);
}

struct plan plan_make(const struct settings *settings, const struct sink *sink,
		      const struct perf_header *header, const struct trace_units *units)
{
	struct plan plan = {
		.mode = RECORDING_COUNTS_FILE,
		.times = settings->itrace.ignore_time ? 0 : TIME_IN_TRACE,
		.filter = &settings->filter,
		.counts_use = sink_counts_use(sink),
		.records = sink->job	  ? PASS_ALL_RECORDS
			   : sink->record ? PASS_SIDEBAND
					  : PASS_NO_RECORDS,
	};
	struct event_facts facts;
	bool in_buffers;

	if (!header)
		return plan;
	facts = facts_of(header, units, plan.filter);
	plan_mode(&plan, header, units, &facts);
	plan_samples(&plan, settings, sink, &facts);
	plan_trace(&plan, &settings->itrace, sink, &facts);
	plan_cycle_counts(&plan, sink, units);
	in_buffers = plan.mode > RECORDING_PAUSES;
	if (plan.mode == RECORDING_PAUSES)
		plan_pauses(&plan, header, sink);
	if (in_buffers && facts.has_samples)
		plan_beside_trace(&plan, sink);
	plan_other_events(&plan, sink, &facts);
	plan_details(&plan, settings, sink);
	if (plan.samples.use == SAMPLES_WRITTEN && sink->needs & NEEDS_TIME_ORDER &&
	    header->timed &&
	    (plan.mode == RECORDING_SPE || plan.samples.history == HISTORY_BESIDE ||
	     (plan.trace.interval && in_buffers) || facts.defers_callchains))
		plan.samples.use = SAMPLES_SORTED;
	return plan;
}

struct plan plan_for_branch_list(const struct settings *settings, const struct sink *sink)
{
	struct plan plan = plan_make(settings, sink, NULL, NULL);

	plan.mode = RECORDING_BRANCH_LIST;
	return plan;
}

size_t plan_stack_limit(const struct settings *settings)
{
	return settings->itrace.callers ? settings->itrace.callers : DEEP_CALLERS;
}

void plan_for_strobing(struct plan *plan)
{
	plan->mode = RECORDING_STROBING;
	plan->trace.gaps = GAPS_BETWEEN_BURSTS;
}

void plan_for_timestamps(struct plan *plan)
{
	plan->timer = TIMER_TIMESTAMPS;
	plan->trace.windows.detail = DETAIL_TIMES;
	if (plan->samples.windows.following == FOLLOW_STACKS)
		plan->samples.windows.detail = DETAIL_TIMES;
}

bool plan_may_time_by_timestamps(const struct plan *plan, const struct sink *sink)
{
	return plan->timer == TIMER_NONE && selects_time(plan, sink, &traced_nanoseconds) &&
	       (plan->trace.windows.detail != DETAIL_NONE ||
		filter_selects(plan->filter, &traced_nanoseconds));
}

void plan_for_window(struct plan *plan, const struct window *window,
		     const struct trace_units *units)
{
	struct trace_plan *trace = &plan->trace;

	if (trace->cpus_in_time_order || window->owner != OWNER_ANY ||
	    !(plan->times & TIME_IN_TRACE) ||
	    (trace->windows.following == FOLLOW_NOTHING && !trace->interval) ||
	    units->list.count < 2 || !unit_has_timestamps(window->unit) ||
	    !survey_first_timestamp(window))
		return;
	trace->cpus_in_time_order = units->list.count;
	trace->windows.detail = DETAIL_TIMES;
}
