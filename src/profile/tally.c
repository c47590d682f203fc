#include "profile/tally.h"

bool tally_add(struct tally *tally, const struct flow *flow, const struct steps *steps,
	       const struct piece *piece, uint64_t weight)
{
	const uint32_t *step = flow->steps.items + piece->first_step,
		       *end = flow->steps.items + piece->end_step;
	uint64_t *by_step;

	if (!array_reserve(&tally->by_step, steps->list.count - tally->by_step.count))
		return false;
	by_step = tally->by_step.items;
	while (tally->by_step.count < steps->list.count)
		by_step[tally->by_step.count++] = 0;
	while (step < end)
		by_step[*step++] += weight;
	return true;
}

void tally_flush(struct tally *tally, const struct steps *steps, struct counts *counts)
{
	const struct known_run *runs = steps->runs.entries;
	uint64_t *by_step = tally->by_step.items;

	/* Down to the steps of one run first, so that each run is looked up once. */
	for (size_t i = 0; i < tally->by_step.count; i++) {
		struct step step = steps->list.items[i];

		for (uint32_t member = 0; by_step[i] && step.count > 1 && member < step.count;
		     member++)
			by_step[runs[steps->members.items[step.first + member]].step] += by_step[i];
	}
	for (size_t i = 0; i < tally->by_step.count; i++)
		if (by_step[i] && steps->list.items[i].count == 1)
			counts_add_run(counts, step_run(steps, steps->list.items[i], 0),
				       by_step[i]);
	tally->by_step.count = 0;
}
