/*
 * A walk through a large graph waits for memory at every step, since each step gives the next. But
 * an address packet tells where the flow is, whatever came before. So the scout walks many parts of
 * the trace in turn, and their waits overlap. It only warms the cache for traverse.c: it checks
 * nothing and changes nothing, and a wrong turn costs only time.
 */
#include "decode/native/native_internal.h"

enum {
	LANES = 48,
	LEGS_PER_LANE = 12,
	MOST_LEGS = LANES * LEGS_PER_LANE, /* what they touch must fit in the L2 cache */
	MOST_BYTES = 16 * MOST_LEGS
};

/* An address packet, and the atoms up to the next. */
struct leg {
	place_t start;
	uint64_t taken;
};

struct lane {
	const struct leg *leg, *end;
	uint64_t taken; /* the leg's atoms after `run` */
	uint32_t run;
	struct probe probe;
};

/* Lanes are queued by what they wait for, so that each loop's branches are predictable. */
enum wait {
	FOR_LINK,
	FOR_EDGE,
	FOR_ROW,
	FOR_TARGET, /* of a run that is not linked yet */
	WAITS
};

struct lane_round {
	struct lane *lanes[WAITS][LANES];
	size_t count[WAITS];
	uint8_t variant;
};

/* Returns how many legs there are. The one after them has only its start. */
static size_t read_legs(const struct native *native, size_t *offset, struct leg *legs)
{
	const struct view *view = &native->builder->locator.view;
	const uint64_t *history = native->parser.addresses;
	uint64_t newest = history[0], second = history[1], third = history[2], taken = 0;
	const uint8_t *at = native->bytes + *offset;
	const uint8_t *end = at + MIN(native->size - *offset - LONGEST_PACKET, MOST_BYTES);
	size_t count = 0;

	for (unsigned atoms = 0; at < end && count <= MOST_LEGS;) {
		uint64_t address;
		size_t size;

		if (*at >= FIRST_ATOM_HEADER) {
			struct atoms packet = packet_atoms(*at++);

			taken |= (uint64_t)packet.taken << atoms % 64;
			atoms += packet.count;
		} else if ((size = read_address(at, newest, second, third, &address))) {
			legs[count - (count > 0)].taken = taken;
			legs[count++].start = address + view->bias;
			__builtin_prefetch(habits_row_guess(native->habits, address));
			third = second;
			second = newest;
			newest = address;
			taken = atoms = 0;
			at += size;
		} else if (*at == TIMESTAMP_HEADER) {
			at = skip_timestamp(at);
		} else {
			break;
		}
	}
	*offset = (size_t)(at - native->bytes);
	return count - (count > 0);
}

IN_LOOP void enqueue(struct lane_round *next, enum wait wait, struct lane *lane, const void *wanted)
{
	__builtin_prefetch(wanted);
	next->lanes[wait][next->count[wait]++] = lane;
}

/* Looks for a row by its address alone. */
IN_LOOP void seek_row(const struct graph *graph, struct lane_round *next, struct lane *lane,
		      place_t start, bool after_return)
{
	struct run run = { .start = start, .after_return = after_return };

	lane->probe = graph_row_probe(graph, &run, next->variant);
	enqueue(next, FOR_ROW, lane, &graph->slots[lane->probe.slot]);
}

/* With nothing known of what led there. Most indirect branches are returns. */
IN_LOOP void start_leg(const struct graph *graph, struct lane_round *next, struct lane *lane)
{
	lane->taken = lane->leg->taken;
	seek_row(graph, next, lane, lane->leg->start, true);
}

/* To the next taken branch, or to the next leg if the graph does not know the way yet. */
IN_LOOP void advance(const struct graph *graph, struct lane_round *next, struct lane *lane,
		     row_t row)
{
	uint32_t index = (uint32_t)__builtin_ctzll(lane->taken | UINT64_C(1) << MAX_ROW_LENGTH);

	if (LIKELY(index < row_length(row))) {
		lane->taken >>= index + 1;
		lane->run = (row >> ROW_LENGTH_BITS) + index;
		enqueue(next, FOR_LINK, lane, &graph->links[lane->run]);
	} else if (++lane->leg < lane->end) {
		start_leg(graph, next, lane);
	}
}

IN_LOOP void follow_link(const struct graph *graph, struct lane_round *next, struct lane *lane)
{
	row_t row = atomic_load_explicit(&graph->links[lane->run].next, memory_order_acquire);

	if (UNLIKELY(row == ROW_UNKNOWN)) {
		enqueue(next, FOR_TARGET, lane, &graph->places[lane->run]);
	} else if (lane->taken) {
		advance(graph, next, lane, row);
	} else {
		lane->probe = graph_probe(graph, lane->run, (++lane->leg)->start);
		enqueue(next, FOR_EDGE, lane, &graph->slots[lane->probe.slot]);
	}
}

/* The decoder will check what the slot holds against the run's places. */
IN_LOOP uint64_t read_slot(const struct graph *graph, struct lane *lane)
{
	uint64_t held = graph_search(graph, &lane->probe);

	__builtin_prefetch(&graph->places[slot_run(held)]);
	return held;
}

IN_LOOP void follow_edge(const struct graph *graph, struct lane_round *next, struct lane *lane)
{
	uint64_t held = read_slot(graph, lane);

	if (lane->leg == lane->end)
		return;
	lane->taken = lane->leg->taken;
	if (LIKELY(held)) {
		advance(graph, next, lane, (row_t)held);
		return;
	}
	__builtin_prefetch(&graph->places[lane->run]);
	seek_row(graph, next, lane, lane->leg->start,
		 graph->links[lane->run].exit == BRANCH_RETURN);
}

IN_LOOP void follow_row(const struct graph *graph, struct lane_round *next, struct lane *lane)
{
	advance(graph, next, lane, (row_t)read_slot(graph, lane));
}

IN_LOOP void follow_target(const struct graph *graph, struct lane_round *next, struct lane *lane)
{
	seek_row(graph, next, lane, graph->places[lane->run].target, false);
}

/* False if no lane was waiting. */
static bool take_turns(const struct graph *graph, const struct lane_round *now,
		       struct lane_round *next)
{
	memset(next->count, 0, sizeof(next->count));
	for (size_t i = 0; i < now->count[FOR_LINK]; i++)
		follow_link(graph, next, now->lanes[FOR_LINK][i]);
	for (size_t i = 0; i < now->count[FOR_EDGE]; i++)
		follow_edge(graph, next, now->lanes[FOR_EDGE][i]);
	for (size_t i = 0; i < now->count[FOR_ROW]; i++)
		follow_row(graph, next, now->lanes[FOR_ROW][i]);
	for (size_t i = 0; i < now->count[FOR_TARGET]; i++)
		follow_target(graph, next, now->lanes[FOR_TARGET][i]);
	return now->count[FOR_LINK] + now->count[FOR_EDGE] + now->count[FOR_ROW] +
	       now->count[FOR_TARGET];
}

static void walk_legs(const struct learner *learner, const struct leg *legs, size_t count)
{
	const struct graph *graph = learner->graph;
	size_t share = count / LANES + 1;
	struct lane_round rounds[2] = { { .variant = learner->variant },
					{ .variant = learner->variant } };
	struct lane lanes[LANES];

	for (size_t i = 0; i * share < count; i++) {
		lanes[i] = (struct lane){ .leg = legs + i * share,
					  .end = legs + MIN((i + 1) * share, count) };
		start_leg(graph, &rounds[0], &lanes[i]);
	}
	for (unsigned now = 0; take_turns(graph, &rounds[now], &rounds[!now]);)
		now = !now;
}

size_t native_scout(const struct native *native, size_t from)
{
	struct leg legs[MOST_LEGS + 1];
	size_t to = from, count;

	if (native->size - from <= LONGEST_PACKET)
		return native->size;
	count = read_legs(native, &to, legs);
	walk_legs(&native->builder->learner, legs, count);
	return MAX(to, from + 1);
}
