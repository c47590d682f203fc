/* Decides which calls become slices, and hands them to the encoder in the order that it needs. */
#include "output/timeline/timeline_internal.h"

#include <inttypes.h>

static void begin(struct slices *slices, const struct slice_stack *stack,
		  struct pending_slice *pending)
{
	if (pending->state == SLICE_DRAWN && slices->encoder->begin)
		slices->encoder->begin(slices->state, &stack->track, &pending->slice);
	pending->state = SLICE_BEGUN;
}

/* The slice is long enough, and those around it have been decided. */
static void decide(struct slices *slices, const struct slice_stack *stack,
		   struct pending_slice *pending)
{
	pending->state = budget_spend(&slices->budget) ? SLICE_DRAWN : SLICE_LEFT_OUT;
	if (pending->state == SLICE_LEFT_OUT && slices->budget.left_out == 1)
		slices->encoder->instant(slices->state, &stack->track, INSTANT_LIMIT,
					 MAX(pending->slice.start, stack->begin.time));
	if (pending->state == SLICE_DRAWN && pending->slice.start != stack->begin.time)
		begin(slices, stack, pending);
}

void slices_open(struct slices *slices, struct slice_stack *stack, uint32_t label,
		 struct track_point start, enum slice_timing timing)
{
	if (!array_push(&stack->open, (struct pending_slice){ { start.time, 0, label, timing },
							      start.instructions,
							      SLICE_UNDECIDED }))
		slices->failed = true;
	else if (!slices->shortest)
		decide(slices, stack, array_last(&stack->open));
}

static void draw(struct slices *slices, const struct slice_stack *stack,
		 struct pending_slice *pending)
{
	begin(slices, stack, pending);
	slices->has_estimates |= pending->slice.timing == TIMING_ESTIMATED;
	slices->encoder->end(slices->state, &stack->track, &pending->slice);
}

void slices_release(struct slices *slices, struct slice_stack *stack)
{
	while (stack->held.count)
		draw(slices, stack, &stack->held.items[--stack->held.count]);
}

/* Whatever is around a slice that is long enough is longer still. */
static void decide_with_callers(struct slices *slices, const struct slice_stack *stack,
				struct pending_slice *pending)
{
	struct pending_slice *outer = pending;

	while (outer > stack->open.items && outer[-1].state == SLICE_UNDECIDED)
		outer--;
	for (; outer <= pending; outer++)
		decide(slices, stack, outer);
}

void slices_close(struct slices *slices, struct slice_stack *stack, struct track_point end)
{
	struct pending_slice *pending = &stack->open.items[--stack->open.count];
	struct track_point start = { pending->slice.start, pending->first_instruction };
	uint64_t length = slices_length(slices, start, end);

	if (length < slices->shortest) {
		slices->too_short++;
		return;
	}
	slices->lengths[length ? 64 - __builtin_clzll(length) : 0]++;
	if (pending->state == SLICE_UNDECIDED)
		decide_with_callers(slices, stack, pending);
	if (pending->state == SLICE_LEFT_OUT)
		return;
	pending->slice.end = end.time;
	if (start.time == stack->begin.time ||
	    (stack->open.count && array_last(&stack->open)->slice.start == start.time)) {
		slices->failed |= !array_push(&stack->held, *pending);
		return;
	}
	draw(slices, stack, pending);
	while (stack->held.count && array_last(&stack->held)->slice.start == start.time)
		draw(slices, stack, &stack->held.items[--stack->held.count]);
}

/* The least power of two that would keep the whole span within the limit. */
static uint64_t length_that_fits(const struct slices *slices)
{
	uint64_t longer = slices->lengths[64];
	unsigned bits = 63;

	while (bits > 0 && longer + slices->lengths[bits] <= slices->limit)
		longer += slices->lengths[bits--];
	return UINT64_C(1) << bits;
}

void slices_add_notes(const struct slices *slices, struct notes *notes)
{
	const char *unit = slices->by_instructions ? "i" : "ns";

	if (slices->budget.left_out)
		notes_add(notes, NOTE_WARNING, "slice-limit",
			  "the last %" PRIu64 " slices were left out, to keep the timeline within "
			  "%" PRIu64 "; --min-duration %" PRIu64
			  "%s keeps the whole span without its "
			  "short calls, --max-slices 0 keeps every call, and --time or --tid "
			  "selects another part",
			  slices->budget.left_out, slices->limit, length_that_fits(slices), unit);
	if (slices->too_short)
		notes_add(notes, NOTE_HINT, "short-calls",
			  "%" PRIu64 " calls were left out, since they are shorter than "
			  "--min-duration %" PRIu64 "%s",
			  slices->too_short, slices->shortest, unit);
}
