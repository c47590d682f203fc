#include "analysis/stacks/rows_internal.h"

struct numbered_place {
	place_t place;
	uint32_t number;
};

bool function_numbers_init(struct function_numbers *numbers, struct stack_rows *rows)
{
	*numbers = (struct function_numbers){ rows,
					      TABLE_OF(struct numbered_place, number),
					      SET_OF(place_t),
					      calloc(rows->profile->stacks.nodes.count + 1,
						     sizeof(uint32_t)),
					      0,
					      FUNCTION_NONE };
	return numbers->of_nodes != NULL;
}

void function_numbers_free(struct function_numbers *numbers)
{
	table_free(&numbers->places);
	table_free(&numbers->functions);
	free(numbers->of_nodes);
}

static uint32_t number_at(struct function_numbers *numbers, place_t place)
{
	const struct function *function = function_at_place(numbers->rows->profile->images, place);
	const place_t *start =
		function ? table_add(&numbers->functions,
				     &(place_t){ place_of(place_image(place), function->start) },
				     &numbers->rows->failed)
			 : NULL;

	return FUNCTION_NONE + (start ? table_index(&numbers->functions, start) + 1 : 0);
}

/* Neighbouring rows mostly have one leaf. */
uint32_t function_of_leaf(struct function_numbers *numbers, place_t leaf)
{
	if (leaf != numbers->latest_place)
		numbers->latest_number = number_at(numbers, numbers->latest_place = leaf);
	return numbers->latest_number;
}

uint32_t function_of_new_node(struct function_numbers *numbers, uint32_t node)
{
	struct profile *profile = numbers->rows->profile;
	struct numbered_place *known =
		table_add(&numbers->places, &stacks_node(&profile->stacks, node)->return_place,
			  &numbers->rows->failed);

	if (known && !known->number)
		known->number = number_at(numbers, place_of_call(profile->images, known->place, 0));
	return numbers->of_nodes[node] = known ? known->number : FUNCTION_NONE;
}
