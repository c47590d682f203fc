/* Finds the function that a user means by a name. */
#include "analysis/report/function/focus.h"

#include "symbol/clones.h"

#include <strings.h>

enum {
	NAMED_OTHERS = 3
};

enum likeness {
	LIKE_NOT,
	LIKE_PART,  /* good for a suggestion */
	LIKE_LOOSE, /* in any letter case, and without its scopes */
	LIKE_BARE,  /* without its parameters and template arguments */
	LIKE_EXACT,
};

struct candidate {
	struct image *image;
	const char *name;
	size_t length; /* without the suffixes of clones */
	enum likeness likeness;
};

static bool equals(const char *name, size_t length, const char *wanted)
{
	return strlen(wanted) == length && strncmp(name, wanted, length) == 0;
}

static enum likeness bare_likeness(const struct candidate *own, const char *wanted,
				   struct text *bare)
{
	const char *tail;

	bare->count = 0;
	text_add_bare_name(bare, own->name, own->length, false);
	if (strcmp(text_string(bare), wanted) == 0)
		return LIKE_BARE;
	tail = text_string(bare) + bare->count - MIN(strlen(wanted), bare->count);
	if (strcasecmp(tail, wanted) == 0 && (tail == bare->items || strchr(": .", tail[-1])))
		return LIKE_LOOSE;
	return strcasestr(own->name, wanted) ? LIKE_PART : LIKE_NOT;
}

static struct candidate candidate_at(struct images *images, place_t place, const char *wanted,
				     struct text *scratch)
{
	const struct function *function = function_at_place(images, place);
	struct candidate own = { images_at(images, place_image(place)), .name = "" };

	if (!function)
		return own;
	own.name = function_name(own.image, function);
	own.length = clone_base_length(function, own.name, CLONE_ANY);
	if (equals(own.name, own.length, wanted) || strcmp(own.name, wanted) == 0 ||
	    equals(own.name, clone_base_length(function, own.name, CLONE_MOVED_BLOCKS), wanted) ||
	    equals(function->symbol, clone_base_length(function, function->symbol, CLONE_ANY),
		   wanted))
		own.likeness = LIKE_EXACT;
	else
		own.likeness = bare_likeness(&own, wanted, scratch);
	return own;
}

static void name_other(struct text *text, size_t *count, const struct candidate *other,
		       const struct candidate *chosen)
{
	if (++*count > NAMED_OTHERS) {
		text_add(text, *count == NAMED_OTHERS + 1 ? ", and more" : "");
		return;
	}
	text_printf(text, "%s%s", *count > 1 ? ", " : "", other->name);
	if (other->image != chosen->image)
		text_printf(text, " in %s", image_short_name(other->image));
}

static bool add_member(struct focus *focus, const struct hot_row *row)
{
	focus->row.place = focus->members.count ? focus->row.place : row->place;
	focus->row.count += row->count;
	focus->row.executions += row->executions;
	focus->row.cost += row->cost;
	return table_intern(&focus->members, &row->place);
}

/* Of those that fit equally well, the hottest. */
static bool choose(struct focus *focus, const struct hot *hot, const char *name,
		   struct error *error)
{
	struct candidate best = { 0 }, own;
	struct text scratch = { 0 };
	bool found = true;
	size_t others = 0;

	array_each(row, &focus->all.list)
		if ((own = candidate_at(hot->images, row->place, name, &scratch)).likeness >
		    best.likeness)
			best = own;
	array_each(row, &focus->all.list) {
		if (!best.likeness ||
		    (own = candidate_at(hot->images, row->place, name, &scratch)).likeness !=
			    best.likeness)
			continue;
		if (best.likeness > LIKE_PART && own.image == best.image &&
		    own.length == best.length && strncmp(own.name, best.name, best.length) == 0)
			found &= add_member(focus, row);
		else
			name_other(&focus->namesakes, &others, &own, &best);
	}
	text_string(&focus->namesakes);
	found &= !scratch.failed && !focus->namesakes.failed;
	text_free(&scratch);
	if (!found)
		return fail_memory(error);
	return focus->members.count ||
	       fail(error, ERROR_EMPTY,
		    "--function=%s: no function of that name was seen to run%s%s", name,
		    others ? "; there is "
			   : "; if it is inlined, `auxprof report --by line` shows it",
		    text_string(&focus->namesakes));
}

bool focus_find(struct focus *focus, const struct hot *hot, const char *name, struct error *error)
{
	struct hot_rows *all = &focus->all;

	focus->members = SET_OF(place_t);
	if (!hot_find(hot, VIEW_FUNCTION, all))
		return fail_memory(error);
	return choose(focus, hot, name, error) &&
	       ((focus_find_calls(focus, hot) && focus_find_lines(focus, hot)) ||
		fail_memory(error));
}

void focus_free(struct focus *focus)
{
	table_free(&focus->members);
	array_free(&focus->all.list);
	array_free(&focus->callers);
	array_free(&focus->callees);
	array_free(&focus->lines);
	array_free(&focus->branches);
	text_free(&focus->namesakes);
}
