#include "analysis/report/measurement.h"

void measurement_free(struct measurement *measurement)
{
	counts_free(&measurement->sampled);
	for (size_t i = 0; i < MAX_GROUPS; i++)
		counts_free(&measurement->sampled_groups[i]);
	array_free(&measurement->executions.coverage.spans);
	array_free(&measurement->executions.emulated.spans);
	array_free(&measurement->cost.coverage.spans);
	array_free(&measurement->code.spans);
	text_free(&measurement->others);
}

static void set_unit(struct measured *measured, const struct event *event, enum event_unit unit)
{
	measured->event = event;
	measured->unit = unit;
	measured->unit_name = unit == UNIT_INSTRUCTIONS	 ? "instructions"
			      : unit == UNIT_CYCLES	 ? "cycles"
			      : unit == UNIT_NANOSECONDS ? "nanoseconds"
							 : event->name;
}

static double unseen_share(const struct profile *profile, enum measure measure)
{
	const struct evidence *evidence = &profile->evidence;

	if (measure == MEASURE_PARTIAL)
		return 1 - evidence_share(evidence);
	/* The weights of other events have nothing to do with the length of the run. */
	if (measure != MEASURE_WEIGHTED || !evidence->whole || evidence->flags & EVIDENCE_RAW ||
	    profile->counted_event->unit == UNIT_OTHER)
		return measure != MEASURE_EXACT;
	/* Even whole windows lack half a period at the end, which adds this much variance. */
	return MAX(1 - (double)evidence->traced / (double)evidence->whole,
		   0.25 / (double)MAX(evidence->windows, 1));
}

static void set_executions(struct measurement *measurement, const struct event *traced)
{
	struct profile *profile = measurement->profile;
	const struct event *counted = profile->counted_event;
	enum measure measure = profile_measure(profile);
	struct measured *own = &measurement->executions;

	*own = (struct measured){ &profile->counts,
				  profile->breakdown.groups[QUANTITY_EXECUTIONS],
				  measure,
				  .source = QUANTITY_EXECUTIONS,
				  .windows = profile->evidence.windows,
				  .unseen = unseen_share(profile, measure) };
	/* Cycle counts turn a period of cycles into instructions. */
	if (measure == MEASURE_WEIGHTED &&
	    (counted->unit != UNIT_CYCLES || profile->evidence.flags & EVIDENCE_NO_CYCLE_COUNTS))
		set_unit(own, counted, counted->unit);
	else
		set_unit(own, counted && counted->unit == UNIT_INSTRUCTIONS ? counted : traced,
			 UNIT_INSTRUCTIONS);
}

static void set_traced_time(struct measurement *measurement, const struct event *event)
{
	struct breakdown *breakdown = &measurement->profile->breakdown;
	struct measured *own = &measurement->cost;

	*own = measurement->executions;
	own->all = &breakdown->time;
	own->groups = breakdown->groups[QUANTITY_TIME];
	own->source = QUANTITY_TIME;
	set_unit(own, event, event->unit);
}

/* Each IP becomes a range of one instruction. */
static void set_samples(struct measurement *measurement, const struct event *event,
			uint64_t samples)
{
	const struct table *places = &measurement->profile->breakdown.places;
	struct counts *all = &measurement->sampled, *groups = measurement->sampled_groups;

	measurement->cost = (struct measured){ all,
					       groups,
					       MEASURE_SAMPLES,
					       .source = QUANTITIES + event->index,
					       .windows = samples,
					       .unseen = 1 };
	set_unit(&measurement->cost, event, event->unit);
	table_each(const struct sampled_place, sampled, places) {
		struct range_count range = { sampled->place, sampled->place,
					     .count = sampled->value * COUNT_ONE };

		if (sampled->event == event->index && (sampled->place || !measurement->one_binary))
			all->failed |= !array_push(&all->ranges, range) ||
				       (sampled->group != NO_GROUP &&
					!array_push(&groups[sampled->group].ranges, range));
	}
	array_each(range, &all->ranges)
		measurement->cost.mean_period +=
			count_value(range->count) / (double)MAX(samples, 1);
	all->overflowed = !counts_sort_ranges(all);
	for (size_t i = 0; i < MAX_GROUPS; i++)
		counts_sort_ranges(&groups[i]);
}

/* The time that the trace itself measures, or NULL. */
static const struct event *timer_of(const struct profile *profile)
{
	const struct event *counted = profile->counted_event;

	if (!profile->breakdown.time.ranges.count)
		return NULL;
	if (counted && counted->unit == UNIT_CYCLES && profile->basis == BASIS_WEIGHTED)
		return profile->evidence.flags & EVIDENCE_NO_CYCLE_COUNTS ? NULL : counted;
	array_each(event, &profile->events)
		if ((*event)->source == SOURCE_TIMER && event_covers_inputs(profile, *event))
			return *event;
	return NULL;
}

/* The best of the events that are present and pass the test, or NULL. */
static const struct event *best_of(const struct profile *profile,
				   const struct event_amount *amounts, struct event_amount *scratch,
				   bool (*passes)(const struct profile *profile,
						  const struct event *event))
{
	array_each(event, &profile->events) {
		scratch[(*event)->index] = amounts[(*event)->index];
		scratch[(*event)->index].present &= passes(profile, *event);
	}
	return event_shown(profile, scratch);
}

static bool is_time(const struct profile *profile, const struct event *event)
{
	(void)profile;
	return event_is_time(event);
}

static void name_others(struct measurement *measurement, const struct event_amount *amounts)
{
	const struct measured *executions = &measurement->executions;

	array_each(event, &measurement->profile->events)
		if (amounts[(*event)->index].present &&
		    !measured_is_of(&measurement->cost, (*event)->index) &&
		    !measured_is_of(executions, (*event)->index) &&
		    !(executions->all && (*event)->unit == UNIT_INSTRUCTIONS))
			text_printf(&measurement->others, "%s%s",
				    measurement->others.count ? ", " : "", (*event)->name);
	text_string(&measurement->others);
}

/* `amounts` are those of the samples, and have room for as many again. */
static void choose(struct measurement *measurement, struct event_amount *amounts,
		   const struct event *traced)
{
	struct profile *profile = measurement->profile;
	const struct event *timer = timer_of(profile), *counted = profile->counted_event, *cost,
			   *shown;
	struct event_amount *scratch = amounts + profile->events.count;
	struct measured *executions = &measurement->executions;

	if (profile->counts.ranges.count)
		set_executions(measurement, traced);
	amounts[traced->index].present |= executions->all && !counted;
	if (timer)
		amounts[timer->index].present = true;
	cost = best_of(profile, amounts, scratch, is_time);
	shown = best_of(profile, amounts, scratch, event_is_selected);
	if (executions->all && counted) {
		/* Windows and branch stacks say more than the IPs of their samples, except of time.
		 */
		cost = timer ? timer : executions->unit == UNIT_INSTRUCTIONS ? cost : NULL;
		shown = cost && cost->source != SOURCE_TIMER && event_is_selected(profile, cost) &&
					!measurement->raw_counts
				? cost
				: executions->event;
	} else if (shown && !measured_is_of(executions, shown->index)) {
		cost = shown;
	}
	if (cost && cost == timer)
		set_traced_time(measurement, cost);
	else if (cost)
		set_samples(measurement, cost, amounts[cost->index].samples);
	if (shown)
		measurement->shown = shown == cost ? &measurement->cost : executions;
	name_others(measurement, amounts);
}

static bool build_coverages(struct measurement *measurement)
{
	struct measured *executions = &measurement->executions, *cost = &measurement->cost;
	struct profile *profile = measurement->profile;

	return (!executions->all ||
		(coverage_build(&executions->coverage, executions->all, false, profile->images) &&
		 coverage_build(&executions->emulated, &profile->emulated, false,
				profile->images))) &&
	       (!cost->all || coverage_build(&cost->coverage, cost->all,
					     cost->measure == MEASURE_SAMPLES, profile->images)) &&
	       coverage_unite(&measurement->code, &executions->coverage, &cost->coverage);
}

bool measurement_complete(struct measurement *measurement, struct error *error)
{
	struct profile *profile = measurement->profile;
	const struct event *traced = events_add(&profile->events, &traced_instructions);
	struct event_amount *amounts =
		traced ? calloc(2 * profile->events.count, sizeof(*amounts)) : NULL;

	if (!amounts)
		return fail_memory(error);
	table_each(const struct sampled_place, sampled, &profile->breakdown.places) {
		amounts[sampled->event].present = true;
		amounts[sampled->event].samples += sampled->samples;
	}
	choose(measurement, amounts, traced);
	free(amounts);
	if (measurement->sampled.failed || measurement->others.failed ||
	    !build_coverages(measurement))
		return fail_memory(error);
	return !measurement->sampled.overflowed ||
	       fail(error, ERROR_INPUT,
		    "a count is larger than the limit of 2^51; give fewer inputs");
}

void measurement_show_executions(struct measurement *measurement)
{
	if (measurement->executions.all)
		measurement->shown = &measurement->executions;
}

double *measured_by_row(const struct measured *measured, const struct code_map *map)
{
	double *sums = code_map_sum(map, &measured->coverage);
	double *emulated = sums ? code_map_sum(map, &measured->emulated) : NULL;

	for (size_t i = 0; emulated && i < map->rows.count; i++)
		sums[i] -= MIN(emulated[i], sums[i]);
	if (!emulated) {
		free(sums);
		return NULL;
	}
	free(emulated);
	return sums;
}

double measured_between(const struct measured *measured, place_t start, place_t end)
{
	size_t at = coverage_search(&measured->coverage, start);
	size_t emulated = coverage_search(&measured->emulated, start);
	double sum = coverage_sum(&measured->coverage, &at, start, end);

	return MAX(sum - coverage_sum(&measured->emulated, &emulated, start, end), 0);
}

uint64_t measurement_windows(const struct measurement *measurement, uint32_t image)
{
	const struct profile *profile = measurement->profile;
	uint64_t samples = 0;

	if (measurement->executions.all)
		return image < profile->binary_windows.count &&
				       !profile->binary_windows.items[image].incomplete
			       ? profile->binary_windows.items[image].count
			       : 0;
	table_each(const struct sampled_place, sampled, &profile->breakdown.places)
		if (sampled->event == measurement->cost.event->index &&
		    place_image(sampled->place) == image)
			samples += sampled->samples;
	return samples;
}

double measurement_cost_factor(const struct measurement *measurement)
{
	const struct measured *executions = &measurement->executions, *cost = &measurement->cost;

	if (!executions->all || !cost->all || executions->unit != UNIT_INSTRUCTIONS)
		return 0;
	if (cost->measure != MEASURE_SAMPLES || executions->measure <= MEASURE_WEIGHTED)
		return 1;
	return executions->measure == MEASURE_PARTIAL
		       ? evidence_share(&measurement->profile->evidence)
		       : 0;
}
