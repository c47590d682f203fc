#include "profile/stack/outer_callers.h"

#include "code/blocks.h"
#include "symbol/symbols.h"

void outer_callers_begin(struct outer_callers *outer)
{
	outer->found.count = outer->open.count = 0;
	outer->reach_start = false;
}

/* A signal handler and a coroutine return to code that never called them. */
static bool follows_call(struct images *images, place_t place)
{
	struct image *image = images_at(images, place_image(place));
	const struct isa *isa = image ? image_isa(image) : NULL;

	if (!isa || !isa->branch_kind || !image_code(image, place_offset(place)).size)
		return image != NULL;
	return place_offset(place) >= isa->size &&
	       branch_is_call(isa->branch_kind(instruction_at(images, place - isa->size)));
}

bool outer_callers_follow(struct outer_callers *outer, struct call_effect effect,
			  struct images *images)
{
	if (effect.action == CALL_NONE || effect.action == CALL_NONLOCAL)
		return true;
	if (effect.action < CALL_RETURN) {
		outer->failed |= !array_push(&outer->open, effect.place);
		return !outer->failed;
	}
	if (effect.action != CALL_RETURN)
		return false;
	if (outer->open.count)
		return outer->open.items[--outer->open.count] == effect.place;
	if (outer->found.count == MAX_STACK_DEPTH / 2 || !follows_call(images, effect.place))
		return false;
	outer->failed |= !array_push(&outer->found, (struct address){ 0, effect.place });
	return !outer->failed;
}

bool outer_callers_add_callchain(struct outer_callers *outer, const struct sample *sample,
				 place_t end, struct images *images)
{
	place_t leaf = sample->leaf.place;
	size_t next = 0;

	/* The callchain has the kernel's frames and the interrupted address before the user's. */
	while (next < sample->caller_count && place_in_kernel(images, leaf) &&
	       !place_in_kernel(images, end))
		leaf = sample->callers[next++].place;
	if (!end || !places_share_function(images, end, leaf))
		return true;
	for (size_t i = outer->open.count; i-- > 0;) {
		bool same = next < sample->caller_count &&
			    sample->callers[next].place == outer->open.items[i];

		/* Frame pointers miss the caller of a function that has no frame. */
		if (!same && i + 1 < outer->open.count)
			return next == sample->caller_count && !sample->whole_stack;
		next += same;
	}
	for (; next < sample->caller_count; next++)
		outer->failed |= !array_push(&outer->found, sample->callers[next]);
	outer->reach_start = sample->whole_stack;
	return true;
}

void outer_callers_push(const struct outer_callers *outer, struct call_stack *stack)
{
	stack->failed |= outer->failed;
	if (!outer->found.count && !outer->reach_start)
		return;
	stack->frames.count = 0;
	stack->others.complete = false;
	if (outer->reach_start)
		call_stack_push(stack, (struct address){ 0 }, FRAME_ROOT);
	for (size_t i = outer->found.count; i-- > 0;)
		call_stack_push(stack, outer->found.items[i], FRAME_CALL);
}

void outer_callers_free(struct outer_callers *outer)
{
	array_free(&outer->found);
	array_free(&outer->open);
}
