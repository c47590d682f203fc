#include "profile/sample/events.h"

#include "base/text.h"

#include <inttypes.h>

static bool is_spelled_alike(const struct event *a, const struct event *b)
{
	return a->type == b->type && a->config == b->config && a->source == b->source &&
	       a->has_twin == b->has_twin && a->unidentified == b->unidentified &&
	       strcmp(a->name, b->name) == 0;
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

	if ((a->source == SOURCE_TRACE) != (b->source == SOURCE_TRACE))
		return false;
	if (a->has_twin || b->has_twin || a->source != SOURCE_SAMPLES ||
	    b->source != SOURCE_SAMPLES)
		return same_name && (a->source == b->source || a->unidentified || b->unidentified);
	if (a->unidentified || b->unidentified)
		return have_one_stem(a, b) ||
		       (a->unit == b->unit &&
			(a->unit == UNIT_INSTRUCTIONS || a->unit == UNIT_CYCLES));
	if (a->type >= EVENT_FIRST_DYNAMIC && b->type >= EVENT_FIRST_DYNAMIC && have_one_stem(a, b))
		return a->config == b->config;
	return a->type == b->type && a->config == b->config;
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
	if (spelling->unidentified || (!listed->unidentified && listed->type <= spelling->type))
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
		text_printf(&name, "%s-%s", event->source == SOURCE_TRACE ? "traced" : "spe",
			    event->name);
	kept = name.failed ? NULL : names_intern(&events->names, text_string(&name));
	event->name = kept ? kept : event->name;
	text_free(&name);
	return kept != NULL;
}

bool events_tell_apart(struct events *events)
{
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
