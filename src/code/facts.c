#include "code/facts.h"

static size_t index_of(const struct facts *facts, fact_t fact)
{
	size_t first = 0, count = facts->list.count;

	/* Written without branches, which would be mispredicted at every step. */
	for (; count > 1; count -= count / 2)
		first += facts->list.items[first + count / 2 - 1].fact < fact ? count / 2 : 0;
	return first + (count && facts->list.items[first].fact < fact);
}

enum fact_value facts_get(const struct facts *facts, fact_t fact)
{
	size_t at = index_of(facts, fact);

	return at < facts->list.count && facts->list.items[at].fact == fact
		       ? facts->list.items[at].value
		       : FACT_UNKNOWN;
}

bool facts_set(struct facts *facts, fact_t fact, enum fact_value value)
{
	size_t at = index_of(facts, fact), stays = value != FACT_UNKNOWN,
	       was = at < facts->list.count && facts->list.items[at].fact == fact;

	if (!array_reserve(&facts->list, 1))
		return false;
	memmove(facts->list.items + at + stays, facts->list.items + at + was,
		(facts->list.count - at - was) * sizeof(*facts->list.items));
	facts->list.count += stays - was;
	if (stays)
		facts->list.items[at] = (struct known_fact){ fact, value };
	return true;
}

bool facts_copy(struct facts *to, const struct facts *from)
{
	to->list.count = 0;
	array_each(known, &from->list)
		if (!array_push(&to->list, *known))
			return false;
	return true;
}

bool facts_include(const struct facts *all, const struct facts *part)
{
	array_each(known, &part->list)
		if (facts_get(all, known->fact) != known->value)
			return false;
	return true;
}

void facts_free(struct facts *facts)
{
	array_free(&facts->list);
}
