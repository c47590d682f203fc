/*
 * Gives times, in nanoseconds, to the marks of a batch. They follow the trace's timestamps where
 * it has any; otherwise an instruction takes a nanosecond, or less where there is no room.
 *
 * Readers add durations in floating point, and drop a slice that then overlaps another by the least
 * amount. So no slice ends at the moment that another one ends or starts.
 */
#include "output/timeline/timeline_internal.h"

/* Beyond the timestamps it is better to fall behind than to run into the next ones. */
static const double fastest_pace = 0.25, slowest_pace = 1;

static uint64_t scaled(uint64_t amount, double factor)
{
	double product = (double)amount * factor;

	return product < (double)TIME_LIMIT ? (uint64_t)product : TIME_LIMIT;
}

static uint64_t minus(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}

static uint64_t plus(uint64_t a, uint64_t b)
{
	return MIN(MIN(a, TIME_LIMIT) + MIN(b, TIME_LIMIT), TIME_LIMIT);
}

static double measured_pace(const struct timeline *timeline)
{
	uint64_t time = 0, instructions = 0;

	for (size_t i = 1; i < timeline->anchors.count; i++) {
		const struct anchor *anchor = &timeline->anchors.items[i];

		if (anchor->gaps != anchor[-1].gaps)
			continue;
		time += anchor->time - anchor[-1].time;
		instructions += anchor->position - anchor[-1].position;
	}
	return instructions ? MIN((double)time / (double)instructions, slowest_pace) : fastest_pace;
}

/* Whether the next anchor says more about the mark's time than this one does. */
static bool is_passed(const struct anchor *anchor, const struct mark *mark)
{
	return anchor[1].gaps <= mark->gaps &&
	       (anchor->gaps < mark->gaps || anchor[1].position <= mark->position);
}

/* Gives each mark its time from the anchors around it, and returns that of the batch's end. */
static uint64_t interpolate(struct timeline *timeline, const struct anchor *anchors, size_t count,
			    double pace)
{
	const struct anchor *before = anchors, *last = anchors + count - 1;

	array_each(mark, &timeline->marks) {
		uint64_t position = mark->position;
		double slope = pace;

		while (before < last && is_passed(before, mark))
			before++;
		if (position < before->position) {
			mark->time = minus(MIN(before->time, TIME_LIMIT),
					   scaled(before->position - position, pace));
			continue;
		}
		if (before < last && before[1].gaps == before->gaps)
			slope = (double)(before[1].time - before->time) /
				(double)(before[1].position - before->position);
		mark->time = plus(before->time, scaled(position - before->position, slope));
	}
	return plus(last->time, scaled(timeline->position - last->position, pace));
}

/* The least time from a mark to the next. */
static uint64_t tick_after(const struct mark *mark)
{
	return mark->kind == MARK_OPEN || mark->kind == MARK_CLOSE;
}

static void push_later(struct thread_clock *clock, struct timeline *timeline)
{
	array_each(mark, &timeline->marks) {
		mark->time = MAX(mark->time, clock->now);
		clock->now = mark->time + tick_after(mark);
	}
}

static void pull_earlier(struct timeline *timeline, uint64_t end)
{
	for (size_t i = timeline->marks.count; i-- > 0;) {
		struct mark *mark = &timeline->marks.items[i];

		if (i + 1 == timeline->marks.count)
			mark->time = end;
		else if (mark->position == timeline->position) /* the call was open at the sample */
			mark->time = minus(mark[1].time, tick_after(mark));
		else
			mark->time = MIN(mark->time, minus(mark[1].time, tick_after(mark)));
	}
}

uint64_t clock_time_sample(struct thread_clock *clock, const struct sample *sample)
{
	clock->sampled = sample->has_time ? MIN(sample->time, TIME_LIMIT)
					  : plus(clock->sampled, MAX(sample->period, 1));
	return clock->sampled;
}

/* Moves the marks so that `old_end` becomes `end`, and squeezes them if they would pass `start`. */
static void fit(struct timeline *timeline, uint64_t old_end, uint64_t start, uint64_t end)
{
	uint64_t length = minus(old_end, timeline->marks.items[0].time), room = minus(end, start);
	double factor = length > room ? (double)room / (double)length : 1;

	array_each(mark, &timeline->marks)
		mark->time = minus(end, scaled(minus(old_end, mark->time), factor));
}

uint64_t clock_time_window(struct thread_clock *clock, struct timeline *timeline,
			   const struct sample *sample, bool perf_clock)
{
	uint64_t end = clock_time_sample(clock, sample), own_end;

	if (!timeline->marks.count)
		return end;
	if (timeline->anchors.count)
		own_end = interpolate(timeline, timeline->anchors.items, timeline->anchors.count,
				      measured_pace(timeline));
	else
		own_end = interpolate(timeline, &(struct anchor){ 0 }, 1, slowest_pace);
	if (!sample->has_time)
		end = MAX(end, plus(clock->now, own_end - timeline->marks.items[0].time));
	else if (timeline->anchors.count && perf_clock && own_end < end)
		own_end = end;
	fit(timeline, own_end, clock->now, end);
	pull_earlier(timeline, end);
	push_later(clock, timeline);
	if (!sample->has_time)
		end = clock->sampled = array_last(&timeline->marks)->time;
	return end;
}

void clock_time_passage(struct thread_clock *clock, struct timeline *timeline,
			const struct passage *passage)
{
	struct anchor start = { .time = clock->now };
	double pace = clock->pace > 0 ? clock->pace : slowest_pace;
	uint64_t end;

	if (timeline->anchors.count) {
		clock->pace = measured_pace(timeline);
		end = interpolate(timeline, timeline->anchors.items, timeline->anchors.count,
				  clock->pace);
	} else {
		/* All that is known is when the trace was collected: it had ended by then. */
		if (clock->pace <= 0 && passage->closing_time > clock->now) {
			uint64_t closing = MIN(passage->closing_time, TIME_LIMIT);
			uint64_t room = minus(closing, clock->now);

			if (room < passage->instructions_left)
				pace = (double)room / (double)passage->instructions_left;
			else
				start.time = closing - passage->instructions_left;
		}
		end = interpolate(timeline, &start, 1, pace);
	}
	push_later(clock, timeline);
	clock->now = MAX(clock->now, end);
}
