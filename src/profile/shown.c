/* Which of a profile's events a viewer or a report shows. Time comes first. */
#include "profile/profile.h"

enum rank {
	RANK_ABSENT,
	RANK_OUTDONE, /* the trace covers more inputs, or counts the same thing better */
	RANK_TRACED_INSTRUCTIONS,
	RANK_TRACED_TIME,
	RANK_CHOSEN, /* the user chose to sample it */
	RANK_CHOSEN_TIME,
};

bool event_covers_inputs(const struct profile *profile, const struct event *event)
{
	return event->source != SOURCE_TIMER ||
	       !(profile->evidence.flags &
		 (event->unit == UNIT_CYCLES ? EVIDENCE_NO_CYCLE_COUNTS : EVIDENCE_NO_TIMESTAMPS));
}

bool event_is_selected(const struct profile *profile, const struct event *event)
{
	array_each(spelling, &profile->events.spellings)
		if ((*spelling)->index == event->index &&
		    filter_selects(profile->filter, *spelling))
			return event_covers_inputs(profile, event);
	return false;
}

struct event_amount *amounts_in_stacks(const struct profile *profile)
{
	struct event_amount *amounts = calloc(profile->events.count + 1, sizeof(*amounts));

	for (size_t i = 0; amounts && i < profile->stacks.entries.count; i++) {
		const struct stack_entry *entry = table_at(&profile->stacks.entries, i);

		amounts[entry->event].present |= entry->value || entry->samples;
		amounts[entry->event].samples += entry->samples;
	}
	for (size_t i = 0; amounts && i < profile->events.count; i++)
		amounts[i].present &= event_is_selected(profile, profile->events.items[i]);
	return amounts;
}

static bool is_traced(const struct event *event, const struct event_amount *amount)
{
	return event->source == SOURCE_TIMER || (event->source == SOURCE_TRACE && !amount->samples);
}

const struct event *event_shown(const struct profile *profile, const struct event_amount *amounts)
{
	bool has_trace = false, chose_instructions = false;
	const struct event *best = NULL;
	enum rank best_rank = RANK_ABSENT;

	array_each(event, &profile->events) {
		const struct event_amount *amount = &amounts[(*event)->index];

		has_trace |= amount->present && is_traced(*event, amount);
		chose_instructions |= amount->present && !is_traced(*event, amount) &&
				      (*event)->unit == UNIT_INSTRUCTIONS;
	}
	array_each(listed, &profile->events) {
		const struct event *event = *listed;
		const struct event_amount *amount = &amounts[event->index];
		enum rank rank = event_is_time(event) ? RANK_CHOSEN_TIME : RANK_CHOSEN;

		if (event->source == SOURCE_TIMER)
			rank = RANK_TRACED_TIME;
		else if (is_traced(event, amount))
			rank = chose_instructions ? RANK_CHOSEN : RANK_TRACED_INSTRUCTIONS;
		else if (has_trace && ((amount->samples && event->unit == UNIT_INSTRUCTIONS) ||
				       profile->evidence.flags & EVIDENCE_NO_SAMPLES))
			rank = RANK_OUTDONE;
		if (amount->present &&
		    (!best || rank > best_rank ||
		     (rank == best_rank && amount->samples > amounts[best->index].samples))) {
			best = event;
			best_rank = rank;
		}
	}
	return best;
}
