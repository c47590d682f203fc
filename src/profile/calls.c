#include "profile/calls.h"

#include "decode/blocks.h"
#include "image/symbols.h"

static enum call_action jump_action(struct images *images, const struct run *run)
{
	const struct function *function;
	struct image *image;

	if (run->exit != BRANCH_INDIRECT || !run->target)
		return CALL_NONE;
	if (a64_jumps_to_link_register(instruction_at(images, run->end)))
		return CALL_RETURN;
	image = images_at(images, place_image(run->target));
	function = image_function(image, place_offset(run->target));
	if (!function || function->start == place_offset(run->target))
		return CALL_NONE;
	return place_image(run->end) == place_image(run->target) &&
			       place_offset(run->end) - function->start <
				       function->end - function->start
		       ? CALL_NONE
		       : CALL_LEAP;
}

static bool add_step(struct calls *calls, struct step step)
{
	size_t first = calls->effects.count;

	for (uint32_t i = 0; i < step.count; i++) {
		struct call_effect effect = call_effect_of(calls, step_run(calls->steps, step, i));
		const struct call_effect *last =
			calls->effects.count > first ? array_last(&calls->effects) : NULL;

		/* A call and its return cancel out. */
		if (effect.action == CALL_RETURN && last && last->action == CALL_ENTER &&
		    last->place == effect.place)
			calls->effects.count--;
		else if (effect.action != CALL_NONE && !array_push(&calls->effects, effect))
			return false;
	}
	return array_push(
		&calls->by_step,
		(struct step){ (uint32_t)first, (uint32_t)(calls->effects.count - first) });
}

bool calls_update(struct calls *calls)
{
	const struct steps *steps = calls->steps;

	while (calls->jump_actions.count < steps->runs.count) {
		uint8_t action = jump_action(calls->images,
					     table_at(&steps->runs, calls->jump_actions.count));

		if (!array_push(&calls->jump_actions, action))
			return false;
	}
	while (calls->by_step.count < steps->list.count)
		if (!add_step(calls, steps->list.items[calls->by_step.count]))
			return false;
	return true;
}

void calls_clear(struct calls *calls)
{
	calls->jump_actions.count = calls->by_step.count = calls->effects.count = 0;
}

void calls_free(struct calls *calls)
{
	array_free(&calls->jump_actions);
	array_free(&calls->by_step);
	array_free(&calls->effects);
}
