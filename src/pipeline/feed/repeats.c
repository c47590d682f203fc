/* Takes each recording once: finds out which one an input is, before anything of it is counted. */
#include "pipeline/feed/feed_internal.h"

#include "base/sort.h"

#include <ctype.h>

/* Lists that mean the same have the same hash, however they are spelled. */
static bool hash_ranges(uint64_t *hash, const struct id_list *list)
{
	struct id_range *sorted = calloc(list->count + 1, sizeof(*sorted));

	if (!sorted)
		return false;
	for (size_t i = 0; i < list->count; i++)
		sorted[i] = list->items[i];
	sort_records(sorted, list->count, 2, 2);
	for (size_t i = 0; i < list->count;) {
		uint64_t joined[2] = { sorted[i].first, sorted[i].last };

		for (; i < list->count && sorted[i].first - !!sorted[i].first <= joined[1]; i++)
			joined[1] = MAX(joined[1], sorted[i].last);
		*hash = XXH3_64bits_withSeed(joined, sizeof(joined), *hash);
	}
	*hash = XXH3_64bits_withSeed("", 0, *hash);
	free(sorted);
	return true;
}

static uint64_t hash_names(uint64_t seed, const struct names *names, bool ignores_case)
{
	uint64_t sum = XXH3_64bits_withSeed("", 0, seed);

	for (size_t i = 0; i < names_count(names); i++) {
		uint64_t hash = seed;

		for (const char *at = names_at(names, i); *at; at++)
			hash = XXH3_64bits_withSeed(
				&(char){ (char)(ignores_case ? tolower((unsigned char)*at) : *at) },
				1, hash);
		sum += hash;
	}
	return sum;
}

/* Counts files store the result, so it must never change. */
static bool hash_filter(const struct filter *filter, uint64_t *selection)
{
	uint64_t hash = hash_names(hash_names(0, &filter->comms, false), &filter->events, true);
	bool hashed = hash_ranges(&hash, &filter->pids) && hash_ranges(&hash, &filter->tids) &&
		      hash_ranges(&hash, &filter->cpus) && hash_ranges(&hash, &filter->times);

	*selection = filter_is_set(filter) ? (hash | 1) << 32 : 0;
	return hashed;
}

/*
 * What holds most comes first, so that the rest is found to be held. A recording holds more than
 * a counts file that has only parts of recordings.
 */
static struct path_rank rank_of(const char *path, size_t index)
{
	struct counts_survey survey = path_survey(path).counts;
	uint64_t whole = survey.recordings - survey.parts;

	return (struct path_rank){ ~(whole ? whole + 1 : !survey.parts), ~survey.recordings,
				   index };
}

bool repeats_begin_target(struct pipeline *pipeline, struct error *error)
{
	struct pipeline_reader *reader = &pipeline->reader;
	const struct target *target = reader->target;
	struct counts_use use = sink_counts_use(&pipeline->sink);
	bool sorts = target->path_count > 1 && (use.counts || use.stacks) &&
		     !target->store.ledger.takes_repeats;

	reader->order.count = 0;
	if (!array_reserve(&reader->order, target->path_count) ||
	    !hash_filter(&pipeline->settings->filter, &reader->selection))
		return fail_memory(error);
	for (size_t i = 0; i < target->path_count; i++)
		reader->order.items[reader->order.count++] =
			sorts ? rank_of(target->paths[i], i) : (struct path_rank){ .index = i };
	sort_records(reader->order.items, reader->order.count, sizeof(struct path_rank) / 8,
		     sizeof(struct path_rank) / 8);
	return true;
}

static bool offer(struct input *input, const struct pipeline *pipeline)
{
	struct recording_id id = { hasher_fingerprint(&input->reading.hasher),
				   pipeline->reader.selection };

	hasher_free(&input->reading.hasher);
	return ledger_offer(&input->target->store.ledger, &id, &input->reading.error);
}

/* A lone recording cannot repeat anything, so it is hashed only for a counts file to list it. */
static bool needs_identity(const struct input *input, const struct pipeline *pipeline)
{
	return !input->target->store.ledger.takes_repeats &&
	       (input->target->path_count > 1 || members_is_in_tar(&pipeline->reader.members) ||
		sink_counts_use(&pipeline->sink).merges);
}

bool input_is_new(struct input *input, struct source *source, const char *directory,
		  const struct pipeline *pipeline)
{
	struct ledger *ledger = &input->target->store.ledger;
	struct input_reading *reading = &input->reading;
	struct error *error = &reading->error;

	if (!needs_identity(input, pipeline))
		return true;
	if (!ledger_begin(ledger, input->name, error) || !hasher_init(&reading->hasher, error) ||
	    (ledger->holdings.count && !source_await(source, FINGERPRINT_BEGINNING, error)) ||
	    !source_hash(source, &reading->hasher, error))
		return false;
	reading->ledger_number = (uint32_t)ledger->inputs.count;
	if (source->stream && !source->stream->ended) {
		if (!ledger_may_hold(ledger, reading->hasher.beginning))
			return true;
		if (!source_spool(source, error))
			return false;
	}
	if ((directory &&
	     !members_hash_parts(&pipeline->reader.members, &reading->hasher, error)) ||
	    !offer(input, pipeline))
		return false;
	reading->stats.inputs_repeated = ledger_is_repeat(ledger);
	return !reading->stats.inputs_repeated;
}

void input_enter_in_ledger(struct input *input, struct pipeline *pipeline)
{
	struct ledger *ledger = &input->target->store.ledger;
	struct input_reading *reading = &input->reading;
	/* What came before an error stays counted. */
	bool is_counted = !reading->stats.inputs_repeated &&
			  (reading->error.kind == ERROR_NONE || reading->stats.records);
	const char *damage = members_end_use(&pipeline->reader.members, is_counted);

	if (damage)
		error_set(&ledger->failure, ERROR_INPUT,
			  "%s; some of it had been counted by then, so nothing is written", damage);
	if (reading->ledger_number && is_counted &&
	    (!reading->hasher.state || offer(input, pipeline)))
		ledger_accept(ledger);
}
