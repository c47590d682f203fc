#include "analysis/report/measurement.h"

#include "base/parallel.h"

#define PERIOD_MAX (UINT64_C(1) << 40)

struct sampled_place {
	place_t place;
	uint32_t event, group;
	uint64_t samples, value;
};

bool measurement_init(struct measurement *measurement, struct profile *profile, struct graph *graph,
		      size_t group_count, size_t threads)
{
	bool made = true;

	*measurement =
		(struct measurement){ profile, group_count, threads,
				      .sampled_places = TABLE_OF(struct sampled_place, samples) };
	for (size_t i = 0; i < COUNTS_LISTS; i++)
		if (i < (group_count == 2 ? 1 : group_count) || i >= MAX_GROUPS)
			made &= tallies_init(&measurement->tallies[i], graph, threads);
	return made;
}

void measurement_free(struct measurement *measurement)
{
	for (size_t i = 0; i < COUNTS_LISTS; i++) {
		tallies_free(&measurement->tallies[i]);
		counts_free(&measurement->counts[i]);
	}
	table_free(&measurement->sampled_places);
}

/*
 * Neighbours go to different groups, so that a program's phases fall on all alike, as they do on
 * the samples. The order changes from round to round, or threads that take turns would each get a
 * group of their own.
 */
static uint32_t group_of(const struct measurement *measurement, uint64_t stretch, uint64_t number)
{
	uint64_t round = hash_mix(hash_mix(stretch, number / measurement->group_count), 0);

	return (uint32_t)(((round >> 40) + number) % measurement->group_count);
}

static void add_to_group(struct measurement *measurement, const struct observation *observation,
			 size_t worker)
{
	uint32_t group = group_of(measurement, observation->stretch, observation->number);
	struct tally_user user = { &measurement->tallies[group], &worker };
	const struct decoded *decoded = observation->decoded;
	struct tally *tally;

	measurement->grouped++;
	if (decoded && observation->weighted) {
		measurement->seen += decoded->instructions;
		measurement->weighed += decoded->instructions * observation->weight / COUNT_ONE;
	}
	if (!user.tallies->all)
		return;
	if (!decoded) {
		history_count(observation->branches, observation->branch_count, user,
			      observation->weight);
		return;
	}
	tally = tally_borrow(user);
	for (size_t i = decoded->first_piece; i < decoded->end_piece; i++)
		if (!observation->flow->pieces.items[i].hidden)
			tally_add_piece(tally, observation->flow,
					&observation->flow->pieces.items[i], observation->weight);
	tally_return(tally);
}

/* The instructions from the cursor to the next cycle count. */
static uint64_t cycles_until_mark(const struct cycle_cursor *cursor)
{
	const struct cycle_mark *mark = cursor->next;

	if (mark == cursor->end)
		return UINT64_MAX;
	mark -= mark[-1].instructions > cursor->position;
	return mark->instructions - MIN(mark->instructions, cursor->position);
}

static inline uint32_t step_length(const struct graph *graph, const uint32_t *step)
{
	uint32_t instructions = 0;

	for (struct sequence runs = graph_runs_of(graph, step); runs.begin < runs.end; runs.begin++)
		instructions += graph->links[*runs.begin].form == FORM_WIDE
					? graph_run(graph, *runs.begin).instructions
					: graph->links[*runs.begin].instructions;
	return instructions;
}

/* Takes the steps from one cycle count to the next at once. */
static void add_piece_cycles(struct tally *cycles, struct tally *timed,
			     const struct observation *observation, const struct piece *piece,
			     struct cycle_cursor *cursor)
{
	const struct flow *flow = observation->flow;

	for (struct piece part = { .end_step = piece->first_step };
	     part.end_step < piece->end_step;) {
		uint64_t length = 0, until = cycles_until_mark(cursor);
		struct timed spent;
		double each;

		part.first_step = part.end_step;
		do
			length += step_length(flow->graph, &flow->steps.items[part.end_step++]);
		while (length < until && part.end_step < piece->end_step);
		spent = cycles_advance(cursor, length);
		if (!spent.instructions)
			continue;
		each = (double)observation->weight / (double)length;
		tally_add_piece(cycles, flow, &part,
				(uint64_t)MIN(each * spent.cycles + 0.5, 0x1p62));
		tally_add_piece(timed, flow, &part,
				(uint64_t)(each * (double)spent.instructions + 0.5));
	}
}

static void add_cycles(struct measurement *measurement, const struct observation *observation,
		       struct cycle_cursor cursor, size_t worker)
{
	struct tally *cycles = tally_borrow(
		(struct tally_user){ &measurement->tallies[COUNTS_OF_CYCLES], &worker });
	struct tally *timed = tally_borrow(
		(struct tally_user){ &measurement->tallies[COUNTS_OF_TIMED], &worker });

	for (size_t i = observation->decoded->first_piece; i < observation->decoded->end_piece;
	     i++) {
		const struct piece *piece = &observation->flow->pieces.items[i];

		if (piece->hidden)
			cycles_advance(&cursor, piece->instructions);
		else
			add_piece_cycles(cycles, timed, observation, piece, &cursor);
	}
	tally_return(timed);
	tally_return(cycles);
}

void measurement_observe(struct measurement *measurement, const struct observation *observation,
			 size_t worker)
{
	struct cycle_cursor cursor = { 0 };

	if (observation->sampled)
		add_to_group(measurement, observation, worker);
	if (observation->decoded)
		cursor = flow_cycles(observation->flow, observation->decoded);
	if (cursor.next != cursor.end)
		add_cycles(measurement, observation, cursor, worker);
}

bool measurement_add_sample(struct measurement *measurement, const struct sample *sample)
{
	struct sampled_place *sampled = table_intern(
		&measurement->sampled_places,
		&(struct sampled_place){ sample->leaf.place, sample->event->index,
					 group_of(measurement, 0, measurement->samples++), 0, 0 });

	if (!sampled)
		return false;
	sampled->samples++;
	sampled->value =
		MIN(sampled->value + MIN(MAX(sample->period, 1), PERIOD_MAX), PERIOD_MAX << 8);
	return true;
}

static const struct event *most_sampled(struct measurement *measurement)
{
	const struct profile *profile = measurement->profile;
	uint64_t *samples = calloc(profile->events.count, sizeof(*samples));
	size_t best = 0;

	if (!samples)
		return NULL;
	for (size_t i = 0; i < measurement->sampled_places.count; i++) {
		const struct sampled_place *sampled = table_at(&measurement->sampled_places, i);

		samples[sampled->event] += sampled->samples;
	}
	for (size_t i = 0; i < profile->events.count; i++)
		best = samples[i] > samples[best] ? i : best;
	measurement->grouped = samples[best];
	free(samples);
	return profile->events.items[best];
}

/* Each IP becomes a range of one instruction. */
static bool count_samples(struct measurement *measurement)
{
	struct counts *all = &measurement->profile->counts;

	measurement->measure = MEASURE_SAMPLES;
	measurement->event = most_sampled(measurement);
	for (size_t i = 0; i < measurement->group_count; i++)
		counts_free(&measurement->counts[i]);
	for (size_t i = 0; measurement->event && i < measurement->sampled_places.count; i++) {
		const struct sampled_place *sampled = table_at(&measurement->sampled_places, i);
		struct range_count range = { sampled->place, sampled->place,
					     .count = sampled->value * COUNT_ONE };

		if (sampled->event == measurement->event->index &&
		    (sampled->place || !measurement->one_binary) &&
		    !(array_push(&all->ranges, range) &&
		      array_push(&measurement->counts[sampled->group].ranges, range)))
			return false;
	}
	all->overflowed = !counts_sort_ranges(all);
	for (size_t i = 0; i < measurement->group_count; i++)
		counts_sort_ranges(&measurement->counts[i]);
	return measurement->event != NULL;
}

static void collect(void *context, size_t index)
{
	struct measurement *measurement = context;

	if (measurement->tallies[index].all)
		tallies_collect(&measurement->tallies[index], &measurement->counts[index], 1);
}

bool measurement_complete(struct measurement *measurement)
{
	struct error *error = measurement->error;
	const struct profile *profile = measurement->profile;
	bool overflowed = false;

	parallel_for(measurement->threads, COUNTS_LISTS, collect, measurement);
	for (size_t i = 0; i < COUNTS_LISTS; i++) {
		if (measurement->counts[i].failed)
			return fail_memory(error);
		overflowed |= measurement->counts[i].overflowed;
	}
	measurement->event = profile->counted_event;
	measurement->measure = profile->basis == BASIS_WEIGHTED ? MEASURE_WEIGHTED
			       : profile->counted_event		? MEASURE_RAW
								: MEASURE_EXACT;
	if (!profile->counts.ranges.count && measurement->samples && !count_samples(measurement))
		return fail_memory(error);
	return !(overflowed || profile->counts.overflowed) ||
	       fail(error, ERROR_INPUT,
		    "a count is larger than the limit of 2^51; give fewer inputs");
}

double measurement_unseen(const struct measurement *measurement)
{
	/* The weights of other events have nothing to do with the length of the run. */
	if (measurement->measure != MEASURE_WEIGHTED || !measurement->weighed ||
	    measurement->event->unit == UNIT_OTHER)
		return measurement->measure != MEASURE_EXACT;
	/* Even whole windows lack half a period at the end, which adds this much variance. */
	return MAX(1 - (double)measurement->seen / (double)measurement->weighed,
		   0.25 / (double)measurement->grouped);
}

uint64_t measurement_windows(const struct measurement *measurement, uint32_t image)
{
	const struct profile *profile = measurement->profile;
	uint64_t samples = 0;

	if (measurement->measure != MEASURE_SAMPLES)
		return image < profile->binary_windows.count &&
				       !profile->binary_windows.items[image].incomplete
			       ? profile->binary_windows.items[image].count
			       : 0;
	for (size_t i = 0; i < measurement->sampled_places.count; i++) {
		const struct sampled_place *sampled = table_at(&measurement->sampled_places, i);

		if (sampled->event == measurement->event->index &&
		    place_image(sampled->place) == image)
			samples += sampled->samples;
	}
	return samples;
}
