/*
 * Every run that the trace has shown, stored once for all workers and inputs, and known by its
 * number. Paths through a large program seldom repeat, but its code does.
 *
 * A row is the runs that start at one place: one for each branch, up to the first that is always
 * taken. So a number of untaken branches is an index into a row, and each run links to the row at
 * its target. An indirect branch has an edge for each of its targets, which is found by hash.
 *
 * A kernel's code depends on facts. Its runs belong to a variant, which is a set of them, and a row
 * stops at a site that its variant leaves open. Variant 0 has no facts.
 */
#pragma once

#include "code/blocks.h"
#include "code/paths.h"

#include <pthread.h>
#include <stdatomic.h>

/* The number of its first run, above its length. */
typedef uint32_t row_t;

enum {
	ROW_LENGTH_BITS = 5,
	MAX_ROW_LENGTH = (1 << ROW_LENGTH_BITS) - 1,
	MAX_SEQUENCE = 4 * MAX_ROW_LENGTH,
	MAX_RUNS = 1 << (32 - ROW_LENGTH_BITS),
	MAX_VARIANTS = 64,
	/* Links that are not rows have no length, so that one test finds every unusual case. */
	ROW_UNKNOWN = 0,		     /* not looked up yet */
	ROW_INDIRECT = 1 << ROW_LENGTH_BITS, /* the trace gives the target */
	ROW_OUTSIDE = 2 << ROW_LENGTH_BITS,  /* the target is not in the same segment */
};

enum run_form {
	FORM_UNUSED,
	FORM_ROW_START,
	FORM_IN_ROW,
	FORM_EDGE,
	FORM_LOOSE,    /* in no row: it was cut short, or comes from OpenCSD */
	FORM_WIDE,     /* loose, and T32 or very long: the next number holds the rest of it */
	FORM_SEQUENCE, /* not a run but several, of a path: their numbers take the room of its
			  places */
};

/* What a step through the graph reads of a run. */
struct run_link {
	_Atomic row_t next;
	uint16_t instructions;
	uint8_t exit : 3, after_return : 1, from_outside : 1, form : 3;
	_Atomic uint8_t note; /* 0 until the graph's user has something to remember */
};

struct run_places {
	place_t start; /* of an edge: the number of the run in a row that it completes */
	place_t target;
};

struct graph {
	struct images *images;
	/* These move when the graph grows, which waits until no thread is inside. */
	struct run_link *links;
	struct run_places *places;
	uint8_t *run_variants;
	_Atomic uint64_t *slots; /* a few bits of hash, a run's number, and the row that it starts
				    or leads to */
	unsigned slot_shift;
	uint32_t capacity;
	struct path_line *paths, *stack_paths; /* for trace without a return stack, and with one */

	struct facts variants[MAX_VARIANTS]; /* each is constant once it is counted */
	_Atomic unsigned variant_count;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	_Atomic uint32_t count; /* of the numbers given out */
	_Atomic size_t slots_promised;
	size_t threads_inside;
	atomic_bool growing;
};

/* One thread's means to add to the graph without a lock. Only `graph` and `blocks` need setting. */
struct learner {
	struct graph *graph;
	struct table blocks;
	uint32_t next, end; /* the numbers that it has been given */
	uint32_t slots_left;
	uint8_t variant; /* of what it adds and looks for */
};

/* False when memory runs out. Free it even so. */
bool graph_init(struct graph *graph, struct images *images);
void graph_free(struct graph *graph);
/* Frees what only decoding needs, once there is no more of it. */
void graph_end_decoding(struct graph *graph);
/* A thread uses the graph only between these two, and waits for no other meanwhile. */
void graph_enter(struct graph *graph);
void graph_leave(struct graph *graph);

/* Takes over the facts. They are dropped if there is no room, or they are a variant already. */
void graph_add_variant(struct graph *graph, struct facts *facts);
/* The one with the most facts, of those that have only these. Any of them gives the same flow. */
uint8_t graph_best_variant(const struct graph *graph, const struct facts *facts);

/* These may move the graph, and return 0 when memory runs out. */
uint32_t graph_add_run(struct learner *learner, const struct run *run);
uint32_t graph_add_sequence(struct learner *learner, const uint32_t *runs, uint32_t count);
/* The row at the target of a run, which is linked to it from then on. */
row_t graph_link(struct learner *learner, uint32_t run);
/* Returns what graph_find_edge() will. */
uint64_t graph_add_edge(struct learner *learner, uint32_t from, place_t target);

/* Lets another thread grow the graph, if one is waiting to. */
static inline void graph_yield(struct graph *graph)
{
	if (!atomic_load_explicit(&graph->growing, memory_order_relaxed))
		return;
	graph_leave(graph);
	graph_enter(graph);
}

static inline uint32_t row_length(row_t row)
{
	return row & MAX_ROW_LENGTH;
}

static inline uint32_t slot_run(uint64_t held)
{
	return (uint32_t)(held >> 32) % MAX_RUNS;
}

/* A search through the slots. The tag spares it a look at most runs that are not the one. */
struct probe {
	size_t slot;
	uint64_t tag;
};

static inline struct probe graph_probe(const struct graph *graph, uint64_t detail, place_t place)
{
	uint64_t hash = (place + (detail << 32)) * UINT64_C(0x9e3779b97f4a7c15);

	return (struct probe){ hash >> graph->slot_shift, hash >> 32 << (64 - ROW_LENGTH_BITS) };
}

/* Code is met a function at a time, so rows that start close together share a cache line. */
static inline struct probe graph_row_probe(const struct graph *graph, const struct run *run,
					   unsigned variant)
{
	uint64_t detail = 4U * variant + 2U * run->from_outside + run->after_return;
	size_t line = graph_probe(graph, variant, run->start / 64).slot / 8;

	return (struct probe){ line * 8 + run->start / 8 % 8,
			       graph_probe(graph, detail, run->start).tag };
}

/* What the next slot with the probe's tag holds, or 0 at a free one. The probe stays on it. */
static inline uint64_t graph_search(const struct graph *graph, struct probe *probe)
{
	for (;; probe->slot++) {
		uint64_t held;

		probe->slot &= UINT64_MAX >> graph->slot_shift;
		held = atomic_load_explicit(&graph->slots[probe->slot], memory_order_acquire);
		if (__builtin_expect(!((held ^ probe->tag) >> (64 - ROW_LENGTH_BITS)), 1) || !held)
			return held;
	}
}

static inline bool graph_is_edge(const struct graph *graph, uint64_t held, uint32_t from,
				 place_t target)
{
	const struct run_places *places = &graph->places[slot_run(held)];

	/* No other run starts in image 0. A sequence is in no slot. */
	return !((places->start ^ from) | (places->target ^ target));
}

/* What the edge's slot holds, or 0. */
static inline uint64_t graph_find_edge(const struct graph *graph, uint32_t from, place_t target)
{
	for (struct probe probe = graph_probe(graph, from, target);; probe.slot++) {
		uint64_t held = graph_search(graph, &probe);

		if (__builtin_expect(graph_is_edge(graph, held, from, target), 1) || !held)
			return held;
	}
}

static inline place_t graph_start(const struct graph *graph, uint32_t number)
{
	uint64_t own = graph->places[number].start;

	return graph->places[place_image(own) ? number : own].start;
}

static inline struct run graph_run(const struct graph *graph, uint32_t number)
{
	const struct run_link *link = &graph->links[number];
	struct run run = { .start = graph_start(graph, number),
			   .target = graph->places[number].target,
			   .instructions = link->instructions,
			   .exit = link->exit,
			   .end_size = 4,
			   .after_return = link->after_return,
			   .from_outside = link->from_outside };

	run.end = run.start + 4 * (uint64_t)(run.instructions - 1);
	if (__builtin_expect(link->form == FORM_WIDE, 0)) {
		const struct run_places *rest = &graph->places[number + 1];

		run.end = rest->start;
		run.instructions = (uint32_t)rest->target;
		run.end_size = (uint8_t)(rest->target >> 32);
	}
	return run;
}

struct sequence {
	const uint32_t *begin, *end;
};

static inline struct sequence graph_sequence(const struct graph *graph, uint32_t number)
{
	const uint32_t *runs = (const uint32_t *)&graph->places[number];

	return (struct sequence){ runs, runs + graph->links[number].instructions };
}

/* The runs of a step, which is the number of a run or of a sequence. */
static inline struct sequence graph_runs_of(const struct graph *graph, const uint32_t *step)
{
	return graph->links[*step].form == FORM_SEQUENCE ? graph_sequence(graph, *step)
							 : (struct sequence){ step, step + 1 };
}
