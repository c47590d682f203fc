#include "profile/sample/events.h"

#include "base/text.h"

#include <inttypes.h>

const struct event traced_instructions = { "instructions", UNIT_INSTRUCTIONS, .config = 1,
					   .source = SOURCE_TRACE };
const struct event traced_cycles = { "cycles", UNIT_CYCLES, .source = SOURCE_TIMER };
const struct event traced_nanoseconds = { "time", UNIT_NANOSECONDS, .type = EVENT_SOFTWARE,
					  .source = SOURCE_TIMER };

static bool is_spelled_alike(const struct event *a, const struct event *b)
{
	return a->type == b->type && a->config == b->config && a->source == b->source &&
	       a->has_twin == b->has_twin && a->unidentified == b->unidentified &&
	       strcmp(a->name, b->name) == 0;
}

const char *event_name_on_core(const char *name)
{
	static const char *const cores[] = { "armv7_", "armv8_",    "armv9_",
					     "apple_", "cpu_core/", "cpu_atom/" };
	const char *slash = strchr(name, '/');

	for (size_t i = 0; slash && i < COUNT_OF(cores); i++)
		if (strncmp(name, cores[i], strlen(cores[i])) == 0)
			return slash + 1;
	return NULL;
}

/* A generic event has its type of core in the upper half. */
static uint64_t config_on_any_core(const struct event *event)
{
	return event->type == EVENT_HARDWARE || event->type == EVENT_CACHE ? (uint32_t)event->config
									   : event->config;
}

static bool differ_only_in_core(const struct event *a, const struct event *b)
{
	const char *a_name = event_name_on_core(a->name), *b_name = event_name_on_core(b->name);

	return a_name && b_name && strcmp(a_name, b_name) == 0 &&
	       config_on_any_core(a) == config_on_any_core(b);
}

/* A name without its modifiers and terms, but with the event of "pmu/event/". */
static size_t stem_length(const char *name)
{
	size_t first = strcspn(name, ":/"), second;

	if (name[first] != '/')
		return first;
	second = strcspn(name + first + 1, ",/");
	if (!memchr(name + first + 1, '=', second) || strncmp(name + first, "/event=", 7) == 0 ||
	    strncmp(name + first, "/config=", 8) == 0)
		return second ? first + 1 + second : first;
	return first;
}

static bool have_one_stem(const struct event *a, const struct event *b)
{
	size_t length = stem_length(a->name);

	return length == stem_length(b->name) && memcmp(a->name, b->name, length) == 0;
}

static bool is_same(const struct event *a, const struct event *b)
{
	bool same_name = strcmp(a->name, b->name) == 0;

	if ((a->source == SOURCE_TRACE) != (b->source == SOURCE_TRACE) ||
	    (a->source == SOURCE_TIMER) != (b->source == SOURCE_TIMER))
		return false;
	if (differ_only_in_core(a, b))
		return true;
	if (a->has_twin || b->has_twin || a->source != SOURCE_SAMPLES ||
	    b->source != SOURCE_SAMPLES)
		return same_name && (a->source == b->source || a->unidentified || b->unidentified);
	if (a->unidentified || b->unidentified)
		return have_one_stem(a, b) ||
		       (a->unit == b->unit &&
			(a->unit == UNIT_INSTRUCTIONS || a->unit == UNIT_CYCLES));
	if (a->type >= EVENT_FIRST_DYNAMIC && b->type >= EVENT_FIRST_DYNAMIC && have_one_stem(a, b))
		return a->config == b->config;
	return a->type == b->type && config_on_any_core(a) == config_on_any_core(b);
}

static struct event *copy_of(const struct event *model)
{
	struct event *event = malloc(sizeof(*event));

	if (event)
		*event = *model;
	return event;
}

/* What the listed event says does not depend on the order of its spellings. */
static void take_spelling(struct event *listed, const struct event *spelling)
{
	if (strcmp(spelling->name, listed->name) < 0)
		listed->name = spelling->name;
	listed->has_twin |= spelling->has_twin;
	if (spelling->unidentified ||
	    (!listed->unidentified &&
	     (listed->type != spelling->type ? listed->type < spelling->type
					     : listed->config <= spelling->config)))
		return;
	listed->type = spelling->type;
	listed->config = spelling->config;
	listed->source = spelling->source;
	listed->unidentified = false;
}

const struct event *events_add(struct events *events, const struct event *model)
{
	struct event *spelling, *listed = NULL;

	array_each(known, &events->spellings)
		if (is_spelled_alike(*known, model))
			return *known;
	if (!array_reserve(&events->spellings, 1) || !array_reserve(events, 1) ||
	    !(spelling = copy_of(model)))
		return NULL;
	array_each(known, events)
		if (is_same(*known, model) && (!listed || strcmp((*known)->name, model->name) == 0))
			listed = *known;
	spelling->name = names_intern(&events->names, model->name);
	spelling->index = listed ? listed->index : (uint32_t)events->count;
	if (spelling->name && listed)
		take_spelling(listed, spelling);
	else if (spelling->name && (listed = copy_of(spelling)))
		events->items[events->count++] = listed;
	if (!spelling->name || !listed) {
		free(spelling);
		return NULL;
	}
	return events->spellings.items[events->spellings.count++] = spelling;
}

static bool qualify(struct events *events, struct event *event)
{
	struct text name = { 0 };
	const char *kept;

	if (event->source == SOURCE_SAMPLES)
		text_printf(&name, "%s/type=%" PRIu32 ",config=%#" PRIx64 "/", event->name,
			    event->type, event->config);
	else
		text_printf(&name, "%s-%s", event->source == SOURCE_SPE ? "spe" : "traced",
			    event->name);
	kept = name.failed ? NULL : names_intern(&events->names, text_string(&name));
	event->name = kept ? kept : event->name;
	text_free(&name);
	return kept != NULL;
}

/* "cycles/P" becomes "cycles:P". Its samples are not those of one type of core. */
static bool drop_core(struct events *events, struct event *event)
{
	const char *own = event_name_on_core(event->name), *kept;
	struct text name = { 0 };
	bool several = false;
	size_t length;

	array_each(spelling, &events->spellings)
		several |=
			own && (*spelling)->index == event->index &&
			strncmp((*spelling)->name, event->name, (size_t)(own - event->name)) != 0;
	if (!several)
		return true;
	length = strcspn(own, "/");
	text_add_bytes(&name, own, length);
	if (own[length] && own[length + 1])
		text_printf(&name, ":%s", own + length + 1);
	kept = names_intern(&events->names, text_string(&name));
	event->name = kept && !name.failed ? kept : event->name;
	text_free(&name);
	return event->name == kept;
}

bool events_tell_apart(struct events *events)
{
	array_each(event, events)
		if (!drop_core(events, *event))
			return false;
	array_each(first, events) {
		for (struct event **second = first + 1; second < events->items + events->count;
		     second++)
			if ((*first)->name == (*second)->name &&
			    !qualify(events,
				     (*first)->source > (*second)->source ? *first : *second))
				return false;
	}
	return true;
}

void events_free(struct events *events)
{
	array_each(event, events)
		free(*event);
	array_each(spelling, &events->spellings)
		free(*spelling);
	array_free(events);
	array_free(&events->spellings);
	names_free(&events->names);
}
