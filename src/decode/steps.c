#include "decode/steps.h"

bool steps_init(struct steps *steps)
{
	*steps = (struct steps){ .runs = TABLE_OF(struct known_run, step) };
	return array_push(&steps->list, (struct step){ 0 });
}

bool steps_single(struct steps *steps, const struct run *run, uint32_t *step)
{
	struct known_run *known = table_intern(&steps->runs, run);

	if (!known)
		return false;
	if (!known->step) {
		if (!array_push(&steps->members, table_index(&steps->runs, known)) ||
		    !array_push(&steps->list,
				(struct step){ (uint32_t)steps->members.count - 1, 1 }))
			return false;
		known->step = (uint32_t)steps->list.count - 1;
	}
	*step = known->step;
	return true;
}

bool steps_join(struct steps *steps, const uint32_t *parts, size_t count, uint32_t *step)
{
	struct step joined = { (uint32_t)steps->members.count, 0 };

	if (count <= 1) {
		*step = count ? parts[0] : 0;
		return true;
	}
	for (size_t i = 0; i < count; i++) {
		struct step part = steps->list.items[parts[i]];

		if (!array_reserve(&steps->members, part.count))
			return false;
		for (uint32_t member = 0; member < part.count; member++)
			steps->members.items[steps->members.count++] =
				steps->members.items[part.first + member];
		joined.count += part.count;
	}
	*step = (uint32_t)steps->list.count;
	return array_push(&steps->list, joined);
}

void steps_clear(struct steps *steps)
{
	table_clear(&steps->runs);
	steps->list.count = 1;
	steps->members.count = 0;
}

void steps_free(struct steps *steps)
{
	table_free(&steps->runs);
	array_free(&steps->list);
	array_free(&steps->members);
}
