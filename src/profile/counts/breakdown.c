#include "profile/counts/breakdown.h"

#include "base/parallel.h"

#define PERIOD_MAX (UINT64_C(1) << 40)

enum {
	EVEN_INSTRUCTIONS = 1 << 16, /* that each snapshot is scaled to */
	FEWEST_INSTRUCTIONS = 256
};

bool breakdown_init(struct breakdown *breakdown, size_t group_count, struct graph *graph,
		    size_t workers)
{
	bool made = true;

	*breakdown =
		(struct breakdown){ group_count, .places = TABLE_OF(struct sampled_place, samples),
				    .threads = TABLE_OF(struct thread_part, value) };
	for (size_t group = 0; group < (group_count == 2 ? 1 : group_count); group++)
		for (size_t quantity = 0; quantity < QUANTITIES; quantity++)
			made &= tallies_init(&breakdown->tallies[quantity][group], graph, workers);
	return made &&
	       (group_count != 2 || tallies_init(&breakdown->evened_tallies, graph, workers));
}

void breakdown_free(struct breakdown *breakdown)
{
	for (size_t i = 0; i < (size_t)QUANTITIES * MAX_GROUPS; i++) {
		tallies_free(&breakdown->tallies[i / MAX_GROUPS][i % MAX_GROUPS]);
		counts_free(&breakdown->groups[i / MAX_GROUPS][i % MAX_GROUPS]);
	}
	tallies_free(&breakdown->evened_tallies);
	counts_free(&breakdown->evened);
	counts_free(&breakdown->time);
	table_free(&breakdown->places);
	table_free(&breakdown->threads);
}

/*
 * Neighbours go to different groups, so that a program's phases fall on all alike, as they do on
 * the windows. The order changes from round to round, or threads that take turns would each get a
 * group of their own.
 */
uint8_t breakdown_group(const struct breakdown *breakdown, uint64_t stretch, uint64_t number)
{
	uint64_t round = hash_mix(hash_mix(stretch, number / breakdown->group_count), 0);

	return (uint8_t)(((round >> 40) + number) % breakdown->group_count);
}

struct tallies *breakdown_tallies(struct breakdown *breakdown, enum quantity quantity,
				  unsigned group)
{
	struct tallies *own = &breakdown->tallies[quantity][group];

	return own->all ? own : quantity == QUANTITY_TIME ? breakdown->tallies[quantity] : NULL;
}

static void add_to(struct tallies *tallies, enum quantity quantity, const struct flow *flow,
		   const struct piece *piece, uint64_t weight, size_t usual)
{
	struct tally *tally;

	if (!tallies || (quantity == QUANTITY_TIME && !flow->paces.count))
		return;
	tally = tally_borrow((struct tally_user){ tallies, &usual });
	(quantity == QUANTITY_TIME ? tally_add_time : tally_add_piece)(tally, flow, piece, weight);
	tally_return(tally);
}

void breakdown_add_piece(struct breakdown *breakdown, const struct flow *flow,
			 const struct piece *piece, uint64_t weight, size_t usual)
{
	for (enum quantity i = 0; i < QUANTITIES; i++)
		add_to(breakdown_tallies(breakdown, i, piece->group), i, flow, piece, weight,
		       usual);
}

void breakdown_add_snapshot(struct breakdown *breakdown, const struct flow *flow,
			    const struct piece *piece, uint64_t instructions, size_t usual)
{
	uint64_t even = MAX((uint64_t)COUNT_ONE * EVEN_INSTRUCTIONS /
				    MAX(instructions, FEWEST_INSTRUCTIONS),
			    1);
	bool apart = breakdown->evened_tallies.all;

	add_to(breakdown_tallies(breakdown, QUANTITY_EXECUTIONS, piece->group), QUANTITY_EXECUTIONS,
	       flow, piece, apart ? COUNT_ONE : even, usual);
	add_to(breakdown_tallies(breakdown, QUANTITY_TIME, piece->group), QUANTITY_TIME, flow,
	       piece, COUNT_ONE, usual);
	add_to(apart ? &breakdown->evened_tallies : NULL, QUANTITY_EXECUTIONS, flow, piece, even,
	       usual);
}

void breakdown_add_to_thread(struct breakdown *breakdown, const struct thread_part *part)
{
	struct thread_part *total =
		part->value > 0 ? table_intern(&breakdown->threads, part) : NULL;

	breakdown->failed |= !total && part->value > 0;
	if (total)
		total->value += part->value;
}

void breakdown_add_to_place(struct breakdown *breakdown, const struct sampled_place *sampled)
{
	struct sampled_place *total = table_add(&breakdown->places, sampled, &breakdown->failed);

	if (!total)
		return;
	total->samples += MIN(sampled->samples, PERIOD_MAX);
	total->value = MIN(total->value + MIN(sampled->value, PERIOD_MAX << 8), PERIOD_MAX << 8);
}

void breakdown_add_sample(struct breakdown *breakdown, const struct sample *sample)
{
	uint32_t event = sample->event->index;
	uint32_t group = breakdown_group(breakdown, 0, breakdown->samples++);
	uint64_t period = MIN(MAX(sample->period, 1), PERIOD_MAX);

	breakdown_add_to_place(
		breakdown, &(struct sampled_place){ sample->leaf.place, event, group, 1, period });
	breakdown_add_to_thread(
		breakdown,
		&(struct thread_part){ sample->thread, QUANTITIES + event, group, (double)period });
}

static void collect(void *context, size_t index)
{
	struct breakdown *breakdown = context;
	struct tallies *tallies = &breakdown->tallies[index / MAX_GROUPS][index % MAX_GROUPS];

	if (tallies->all)
		tallies_collect(tallies, &breakdown->groups[index / MAX_GROUPS][index % MAX_GROUPS],
				1);
}

void breakdown_collect(struct breakdown *breakdown, size_t threads)
{
	struct counts *time = &breakdown->time;

	if (!breakdown->group_count)
		return;
	parallel_for(threads, (size_t)QUANTITIES * MAX_GROUPS, collect, breakdown);
	for (size_t i = 0; i < (size_t)QUANTITIES * MAX_GROUPS; i++) {
		const struct counts *group = &breakdown->groups[i / MAX_GROUPS][i % MAX_GROUPS];

		time->failed |= group->failed;
		time->overflowed |= group->overflowed;
		for (size_t j = 0; i / MAX_GROUPS == QUANTITY_TIME && j < group->ranges.count; j++)
			time->failed |= !array_push(&time->ranges, group->ranges.items[j]);
	}
	if (breakdown->evened_tallies.all && breakdown->inputs == INPUTS_OF_SNAPSHOTS)
		tallies_collect(&breakdown->evened_tallies, &breakdown->evened, threads);
	time->failed |= breakdown->failed || breakdown->evened.failed;
	time->overflowed |= !counts_sort_ranges(time);
}
