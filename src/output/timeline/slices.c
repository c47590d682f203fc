/* Decides which calls become slices, and hands them to the encoder in the order that it needs. */
#include "output/timeline/timeline_internal.h"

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
	pending->state = SLICE_DRAWN;
	if (pending->slice.start != stack->begin.time)
		begin(slices, stack, pending);
}

/* False if there is no limit, so that it is to be drawn now. */
static bool defer(const struct slices *slices, const struct slice_stack *stack,
		  enum stroke_kind kind, struct stroke stroke, uint64_t length)
{
	if (!slices->limit)
		return false;
	stroke.kind = (unsigned)kind & 7;
	stroke.track = stack->track.number & 0x7ffffff;
	slice_limit_add(slices->limit, stroke, length);
	return true;
}

void slices_instant(struct slices *slices, const struct slice_stack *stack, struct instant instant)
{
	if (!defer(slices, stack, STROKE_INSTANT,
		   (struct stroke){ { instant.time, 0 },
				    instant.label,
				    .detail = (unsigned)instant.kind & 3 },
		   0))
		slices->encoder->instant(slices->state, &stack->track, &instant);
}

void slices_sample(struct slices *slices, const struct slice_stack *stack,
		   const struct sample *sample, uint32_t label, uint64_t time)
{
	if (defer(slices, stack, STROKE_SAMPLE, (struct stroke){ { time, 0 }, .label = label }, 0))
		slice_limit_add_sample(slices->limit, sample);
	else
		slices->encoder->sample(slices->state, &stack->track, sample, label, time);
}

void slices_open(struct slices *slices, struct slice_stack *stack, uint32_t label,
		 struct track_point start, enum slice_timing timing)
{
	if (!array_push(&stack->open, (struct pending_slice){ { start.time, 0, label, timing, 0 },
							      start.instructions,
							      SLICE_UNDECIDED }))
		slices->failed = true;
	else if (!defer(slices, stack, STROKE_OPEN,
			(struct stroke){ start, label, .detail = (unsigned)timing & 3 }, 0) &&
		 !slices->shortest)
		decide(slices, stack, array_last(&stack->open));
}

static void draw(struct slices *slices, const struct slice_stack *stack,
		 struct pending_slice *pending)
{
	begin(slices, stack, pending);
	slices->has_estimates |= pending->slice.timing == TIMING_ESTIMATED;
	slices->encoder->end(slices->state, &stack->track, &pending->slice);
}

void slices_begin(struct slices *slices, struct slice_stack *stack, struct track_point point)
{
	defer(slices, stack, STROKE_BEGIN, (struct stroke){ .point = point }, 0);
	while (stack->held.count)
		draw(slices, stack, &stack->held.items[--stack->held.count]);
	stack->begin = point;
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

	if (defer(slices, stack, STROKE_CLOSE, (struct stroke){ .point = end },
		  length < slices->shortest ? UINT64_MAX : length) ||
	    length < slices->shortest) {
		slices->too_short += length < slices->shortest;
		return;
	}
	if (pending->state == SLICE_UNDECIDED)
		decide_with_callers(slices, stack, pending);
	pending->slice.end = end.time;
	pending->slice.instructions = end.instructions - start.instructions;
	if (start.time == stack->begin.time ||
	    (stack->open.count && array_last(&stack->open)->slice.start == start.time)) {
		slices->failed |= !array_push(&stack->held, *pending);
		return;
	}
	draw(slices, stack, pending);
	while (stack->held.count && array_last(&stack->held)->slice.start == start.time)
		draw(slices, stack, &stack->held.items[--stack->held.count]);
}
