#include "profile/counts/pace.h"

#include "profile/counts/counts.h"

enum {
	/* Timestamps that are further apart cannot tell a function from its callers. */
	CLOSE_TIMESTAMPS = 512
};

/* Instructions of a window, and the time of each. */
struct timed_part {
	uint64_t from, to;
	double each;
};

/* The clock's readings, one after the other. */
struct readings {
	ARRAY(struct timed_part) parts;
	uint64_t position; /* of the latest */
	uint64_t time;	   /* since the latest part ended */
	bool started;
	bool failed;
};

static void add_reading(struct readings *readings, uint64_t position, uint64_t time)
{
	uint64_t from = readings->position;

	readings->time = readings->started ? readings->time + time : 0;
	readings->position = MAX(position, from);
	if (readings->started && position > from) {
		readings->failed |= !array_push(
			&readings->parts,
			(struct timed_part){ from, position,
					     (double)readings->time / (double)(position - from) });
		readings->time = 0;
	}
	readings->started = true;
}

/* Between two pieces, the clock also counts what was not traced. */
static void read_cycle_counts(struct readings *readings, const struct flow *flow,
			      const struct decoded *decoded)
{
	size_t next = decoded->first_cycle;
	uint64_t end = 0;

	for (size_t i = decoded->first_piece; i < decoded->end_piece; i++) {
		end += flow->pieces.items[i].instructions;
		readings->started = false;
		for (; next < decoded->end_cycle && flow->cycles.items[next].instructions <= end;
		     next++)
			add_reading(readings, flow->cycles.items[next].instructions,
				    flow->cycles.items[next].cycles);
	}
}

/* A timestamp dates the branch that ends the run at hand, unless it is the first of its piece. */
static void read_timestamps(struct readings *readings, const struct flow *flow,
			    const struct piece *piece, uint64_t position,
			    const struct perf_clock *clock)
{
	size_t step = piece->first_step;
	uint64_t latest = 0;

	readings->started = false;
	for (size_t i = piece->first_time; i < piece->end_time; i++) {
		const struct time_mark *mark = &flow->times.items[i];
		uint64_t time = perf_clock_time(clock, mark->ticks);

		for (; step < MIN(mark->step + (i > piece->first_time), piece->end_step); step++)
			position += graph_run(flow->graph, flow->steps.items[step]).instructions;
		add_reading(readings, position, time - MIN(latest, time));
		latest = MAX(latest, time);
	}
}

static void read_clock(struct readings *readings, const struct flow *flow,
		       const struct decoded *decoded, const struct window *window,
		       enum trace_timer timer)
{
	uint64_t position = 0;

	if (timer == TIMER_CYCLE_COUNTS) {
		/* Flow that was taken back has left its counts behind. */
		for (size_t i = decoded->first_loss; i < decoded->end_loss; i++)
			if (loss_is_damage(&flow->losses.items[i]))
				return;
		read_cycle_counts(readings, flow, decoded);
	}
	for (size_t i = decoded->first_piece;
	     timer == TIMER_TIMESTAMPS && window->perf_clock && i < decoded->end_piece; i++) {
		read_timestamps(readings, flow, &flow->pieces.items[i], position, &window->clock);
		position += flow->pieces.items[i].instructions;
	}
}

/* A part also stands for what follows it up to the next, and the first for what comes before. */
static double time_of(const struct timed_part **part, const struct timed_part *last, uint64_t from,
		      uint64_t to)
{
	double time = 0;

	for (; *part < last && (*part)[1].from < to; ++*part) {
		uint64_t end = MAX((*part)[1].from, from);

		time += (*part)->each * (double)(end - from);
		from = end;
	}
	return time + (*part)->each * (double)(to - from);
}

bool paces_add(struct flow *flow, const struct decoded *decoded, const struct window *window,
	       enum trace_timer timer, uint64_t *measured)
{
	struct readings readings = { 0 };
	const struct timed_part *part;
	uint64_t position = 0;

	read_clock(&readings, flow, decoded, window, timer);
	array_each(timed, &readings.parts)
		if (timer == TIMER_CYCLE_COUNTS || timed->to - timed->from <= CLOSE_TIMESTAMPS)
			*measured += timed->to - timed->from;
	flow->paces.count = 0;
	readings.failed |= !array_reserve(&flow->paces, flow->steps.count + 1) ||
			   (!readings.parts.count &&
			    !array_push(&readings.parts, (struct timed_part){ .each = 1 }));
	part = readings.parts.items;
	for (size_t i = decoded->first_piece; !readings.failed && i < decoded->end_piece; i++) {
		const struct piece *piece = &flow->pieces.items[i];

		for (size_t step = piece->first_step; step < piece->end_step; step++) {
			uint32_t length =
				graph_run(flow->graph, flow->steps.items[step]).instructions;
			double time = time_of(&part, array_last(&readings.parts), position,
					      position + length);

			flow->paces.items[step] =
				(uint32_t)MIN(time * COUNT_ONE / MAX(length, 1) + 0.5, UINT32_MAX);
			position += length;
		}
	}
	flow->paces.count = readings.failed ? 0 : flow->steps.count;
	array_free(&readings.parts);
	return !readings.failed;
}

uint64_t paces_sum(const struct flow *flow, const struct piece *piece)
{
	uint64_t time = 0;

	for (size_t step = piece->first_step; flow->paces.count && step < piece->end_step; step++)
		time += (uint64_t)flow->paces.items[step] *
			graph_run(flow->graph, flow->steps.items[step]).instructions;
	return time;
}
