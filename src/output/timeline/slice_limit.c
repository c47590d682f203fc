/*
 * Keeps a timeline within its limit by leaving out the shortest calls of the whole span. How short
 * is known only at the end, so everything waits in a spool. That length only ever grows, and so
 * most calls that will prove too short never get there.
 */
#include "base/reader.h"
#include "output/spool.h"
#include "output/timeline/timeline_internal.h"

#include <inttypes.h>

enum {
	STEP_BITS = 6, /* lengths are told apart by so many bits after their first */
	LENGTH_CLASSES = (64 - STEP_BITS + 1) << STEP_BITS,
	SPOOLED_IN_MEMORY = 8 << 20,
};

struct slice_limit {
	uint64_t most_slices, most_instants;
	uint64_t by_class[LENGTH_CLASSES];
	size_t least_class; /* that is kept */
	uint64_t kept, left_out, instants, samples;
	size_t sample_end; /* in the text of the strokes: what lies before cannot be taken back */
	struct spool spool;
	struct spool_stream strokes;
};

struct replay {
	struct slices *slices;
	struct slice_stack *(*stack_of)(void *context, uint32_t track);
	void *context;
	uint64_t instants, instant_step, samples, sample_step;
	ARRAY(struct address) callers;
	struct error *error;
};

static size_t class_of(uint64_t length)
{
	unsigned shift = 63 - STEP_BITS - (unsigned)__builtin_clzll(length | 1 << STEP_BITS);

	return (size_t)((length >> shift) + ((uint64_t)shift << STEP_BITS));
}

static uint64_t least_length_in(size_t class)
{
	size_t shift = MAX(class >> STEP_BITS, 1) - 1;

	return class < LENGTH_CLASSES ? (uint64_t)(class - (shift << STEP_BITS)) << shift
				      : UINT64_MAX;
}

struct slice_limit *slice_limit_new(uint64_t slices, uint64_t instants)
{
	struct slice_limit *limit = calloc(1, sizeof(*limit));

	if (!limit)
		return NULL;
	limit->most_slices = slices;
	limit->most_instants = instants;
	limit->spool.file.memory_limit = SPOOLED_IN_MEMORY;
	return limit;
}

void slice_limit_free(struct slice_limit *limit)
{
	if (!limit)
		return;
	spool_stream_free(&limit->strokes);
	spool_close(&limit->spool);
	free(limit);
}

/* False if it is already known to be too short. */
static bool count_slice(struct slice_limit *limit, uint64_t length)
{
	size_t class = class_of(length);

	if (class < limit->least_class) {
		limit->left_out++;
		return false;
	}
	limit->by_class[class]++;
	for (limit->kept++; limit->kept > limit->most_slices; limit->least_class++) {
		limit->kept -= limit->by_class[limit->least_class];
		limit->left_out += limit->by_class[limit->least_class];
	}
	return true;
}

static bool take_back_opening(struct slice_limit *limit, const struct stroke *closing)
{
	struct text *spooled = &limit->strokes.text;
	struct stroke last;

	if (spooled->count < limit->sample_end + sizeof(last))
		return false;
	memcpy(&last, spooled->items + spooled->count - sizeof(last), sizeof(last));
	if (last.kind != STROKE_OPEN || last.track != closing->track)
		return false;
	spooled->count -= sizeof(last);
	return true;
}

void slice_limit_add(struct slice_limit *limit, struct stroke stroke, uint64_t length)
{
	limit->instants += stroke.kind == STROKE_INSTANT;
	if (stroke.kind != STROKE_CLOSE || (length != UINT64_MAX && count_slice(limit, length)) ||
	    !take_back_opening(limit, &stroke))
		text_add_bytes(&limit->strokes.text, &stroke, sizeof(stroke));
}

void slice_limit_add_sample(struct slice_limit *limit, const struct sample *sample)
{
	struct text *spooled = &limit->strokes.text;

	text_add_bytes(spooled, sample, sizeof(*sample));
	if (sample->caller_count)
		text_add_bytes(spooled, sample->callers,
			       sample->caller_count * sizeof(*sample->callers));
	limit->sample_end = spooled->count;
	limit->samples++;
}

bool slice_limit_drain(struct slice_limit *limit, struct error *error)
{
	bool drained = spool_drain(&limit->spool, &limit->strokes, error);

	limit->sample_end = MIN(limit->sample_end, limit->strokes.text.count);
	return drained;
}

static void draw_sample(struct replay *replay, const struct slice_stack *stack,
			const struct stroke *stroke, struct reader *reader)
{
	struct sample sample;
	const uint8_t *callers;
	size_t size;

	memcpy(&sample, read_bytes(reader, sizeof(sample)), sizeof(sample));
	size = sample.caller_count * sizeof(*sample.callers);
	callers = read_bytes(reader, size);
	replay->slices->failed |= !array_reserve(&replay->callers, sample.caller_count + 1);
	if (replay->slices->failed || replay->samples++ % replay->sample_step)
		return;
	sample.callers = memcpy(replay->callers.items, callers, size);
	sample.branch_count = 0;
	slices_sample(replay->slices, stack, &sample, stroke->label, stroke->point.time);
}

static bool draw_strokes(void *context, const char *bytes, size_t size)
{
	struct reader reader = reader_of(bytes, size);
	struct replay *replay = context;
	struct slices *slices = replay->slices;
	const uint8_t *stored;
	struct stroke stroke;

	while (!slices->failed && (stored = read_bytes(&reader, sizeof(stroke)))) {
		struct slice_stack *stack;

		memcpy(&stroke, stored, sizeof(stroke));
		stack = replay->stack_of(replay->context, stroke.track);
		if (stroke.kind == STROKE_OPEN)
			slices_open(slices, stack, stroke.label, stroke.point, stroke.detail);
		else if (stroke.kind == STROKE_CLOSE)
			slices_close(slices, stack, stroke.point);
		else if (stroke.kind == STROKE_BEGIN)
			slices_begin(slices, stack, stroke.point);
		else if (stroke.kind == STROKE_SAMPLE)
			draw_sample(replay, stack, &stroke, &reader);
		else if (replay->instants++ % replay->instant_step == 0)
			slices_instant(
				slices, stack,
				(struct instant){ stroke.point.time, stroke.detail, stroke.label });
	}
	return slices->failed ? fail_memory(replay->error) : slices->encoder->drain(slices->state);
}

/* One in how many of them is marked. */
static uint64_t thin_out(const struct slice_limit *limit, uint64_t count, const char *what,
			 struct notes *notes)
{
	uint64_t step = (MAX(count, 1) - 1) / limit->most_instants + 1;

	if (step > 1)
		notes_add(notes, NOTE_WARNING, "slice-limit",
			  "of %" PRIu64 " %s, one in %" PRIu64
			  " is marked; --max-slices 0 marks all",
			  count, what, step);
	return step;
}

bool slice_limit_draw(struct slice_limit *limit, struct slices *slices,
		      struct slice_stack *(*stack_of)(void *context, uint32_t track), void *context,
		      const struct output *output)
{
	struct slices drawn = *slices;
	struct replay replay = { &drawn,
				 stack_of,
				 context,
				 .instant_step =
					 thin_out(limit, limit->instants, "gaps", output->notes),
				 .sample_step =
					 thin_out(limit, limit->samples, "samples", output->notes),
				 .error = output->error };
	bool replayed;

	drawn.limit = slices->limit = NULL;
	drawn.shortest = MAX(drawn.shortest, least_length_in(limit->least_class));
	if (limit->left_out)
		notes_add(output->notes, NOTE_WARNING, "slice-limit",
			  "the %" PRIu64
			  " shortest calls were left out, as by --min-duration %" PRIu64
			  "%s, to keep the timeline within %" PRIu64
			  " slices; --max-slices 0 keeps "
			  "every call, and --time or --tid selects a part",
			  limit->left_out, drawn.shortest, slices->by_instructions ? "i" : "ns",
			  limit->most_slices);
	replayed =
		spool_replay(&limit->spool, &limit->strokes, draw_strokes, &replay, output->error);
	slices->has_estimates = drawn.has_estimates;
	array_free(&replay.callers);
	return replayed;
}
