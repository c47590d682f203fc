#include "profile/filter.h"

#include "profile/sample/events.h"

#include <ctype.h>
#include <strings.h>

static const char *skip_blanks(const char *at)
{
	return at + strspn(at, " \t\r\n");
}

/* At most `digits` of them, so that it cannot overflow. */
static bool take_digits(const char **at, uint64_t *value, int digits)
{
	const char *first = *at;

	for (*value = 0; isdigit((unsigned char)**at) && *at - first < digits; ++*at)
		*value = *value * 10 + (uint64_t)(**at - '0');
	return *at > first;
}

bool filter_add_ids(struct id_list *ids, const char *option, const char *list, struct error *error)
{
	for (const char *at = list;; at++) {
		struct id_range range;
		bool valid;

		at = skip_blanks(at);
		valid = take_digits(&at, &range.first, 10);
		range.last = range.first;
		if (*at == '-') {
			at++;
			valid &= take_digits(&at, &range.last, 10);
		}
		at = skip_blanks(at);
		if (!valid || range.last < range.first || (*at && *at != ','))
			return fail(error, ERROR_USAGE,
				    "--%s=%s: expected numbers or ranges with commas between them, "
				    "such as 0,2-3",
				    option, list);
		if (!array_push(ids, range))
			return fail_memory(error);
		if (!*at)
			return true;
	}
}

bool filter_add_names(struct names *names, const char *option, const char *list,
		      struct error *error)
{
	/* The terms of an event, between its slashes, have commas of their own. */
	bool has_terms = strcmp(option, "event") == 0;

	for (const char *at = skip_blanks(list);; at = skip_blanks(at + 1)) {
		const char *first = at;
		char *name;
		bool added;

		for (bool inside = false; *at && (inside || *at != ','); at++)
			inside ^= has_terms && *at == '/';
		if (at == first)
			return fail(error, ERROR_USAGE, "--%s=%s: a name is empty", option, list);
		name = strndup(first, (size_t)(at - first));
		added = name && names_intern(names, name);
		free(name);
		if (!added)
			return fail_memory(error);
		if (!*at)
			return true;
	}
}

/* Leaves `nanoseconds` alone if there is no number. */
static void take_seconds(const char **at, uint64_t *nanoseconds)
{
	uint64_t seconds, fraction = 0;
	const char *point;

	if (!take_digits(at, &seconds, 10))
		return;
	point = *at;
	if (*point == '.') {
		++*at;
		take_digits(at, &fraction, 9);
		for (ptrdiff_t digits = *at - point - 1; digits < 9; digits++)
			fraction *= 10;
	}
	*nanoseconds = seconds * 1000000000 + fraction;
}

bool filter_add_times(struct id_list *times, const char *list, struct error *error)
{
	const char *at = skip_blanks(list);

	do {
		struct id_range range = { 0, UINT64_MAX };
		const char *first = at;

		take_seconds(&at, &range.first);
		if (*at == ',') {
			at++;
			take_seconds(&at, &range.last);
		}
		if (at == first || range.last < range.first || (*at && at == skip_blanks(at)))
			return fail(error, ERROR_USAGE,
				    "--time=%s: expected START,STOP in seconds on the recording's "
				    "clock, such as 12.5,13",
				    list);
		if (!array_push(times, range))
			return fail_memory(error);
		at = skip_blanks(at);
	} while (*at);
	return true;
}

void filter_free(struct filter *filter)
{
	array_free(&filter->pids);
	array_free(&filter->tids);
	array_free(&filter->cpus);
	array_free(&filter->times);
	names_free(&filter->comms);
	names_free(&filter->events);
}

bool filter_is_set(const struct filter *filter)
{
	return filter_is_of_threads_or_times(filter) || names_count(&filter->events);
}

bool filter_is_of_threads_or_times(const struct filter *filter)
{
	return filter->pids.count || filter->tids.count || filter->cpus.count ||
	       filter->times.count || names_count(&filter->comms);
}

static bool overlaps(const struct id_list *ids, uint64_t first, uint64_t last)
{
	array_each(range, ids)
		if (first <= range->last && last >= range->first)
			return true;
	return !ids->count;
}

static bool holds(const struct id_list *ids, int32_t id)
{
	return overlaps(ids, (uint64_t)id, (uint64_t)id);
}

bool filter_passes_thread(const struct filter *filter, const struct thread_name *thread,
			  int32_t cpu)
{
	bool named = !names_count(&filter->comms);

	for (size_t i = 0; i < names_count(&filter->comms); i++)
		named |= strcmp(names_at(&filter->comms, i), thread->comm) == 0;
	return named && holds(&filter->pids, thread->pid) && holds(&filter->tids, thread->tid) &&
	       holds(&filter->cpus, cpu);
}

bool filter_passes_event(const struct filter *filter, const char *name)
{
	const char *on_core = event_name_on_core(name);

	for (size_t i = 0; i < names_count(&filter->events); i++) {
		const char *wanted = names_at(&filter->events, i);
		size_t length = strlen(wanted);

		if ((strncasecmp(wanted, name, length) == 0 && strchr(":/", name[length])) ||
		    (on_core && strncasecmp(wanted, on_core, length) == 0 &&
		     strchr(",/", on_core[length])))
			return true;
	}
	return !names_count(&filter->events);
}

bool filter_selects(const struct filter *filter, const struct event *event)
{
	return filter_passes_event(filter, event->name) ||
	       ((event->source == SOURCE_TRACE || event->source == SOURCE_TIMER) &&
		filter_passes_event(filter, "cs_etm"));
}

bool filter_passes_times(const struct filter *filter, uint64_t first, uint64_t last)
{
	return overlaps(&filter->times, first, last);
}
