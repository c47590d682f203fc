/* What a decoder makes of windows: pieces of unbroken control flow, and an account of the rest. */
#pragma once

#include "code/graph.h"
#include "process/tasks.h"

enum {
	UNPACKED_RUNS = 1024
};

enum piece_end {
	END_EXCEPTION,
	END_EXCEPTION_RETURN,
	END_CONTEXT,  /* another thread took over */
	END_HANDOVER, /* the next window goes on from here */
	END_DETOUR,   /* the next piece goes on, after a few branches that are not known */
	END_UNTRACED, /* tracing stopped: a filter, a pause, the end of the window */
	END_NO_CODE,  /* the binary is missing, or differs from what ran */
	END_LOST,     /* overflow or damage: the flow of any thread may be missing */
};

/* What the code at the start of a piece says of the calls that are open there. */
enum piece_start {
	START_ANYWHERE,
	START_AFTER_SYSTEM_CALL, /* as a new thread does */
	START_AT_ENTRY,		 /* of a program or its loader */
};

/* A mapping as a piece sees it. */
struct view {
	uint64_t start, size;
	uint64_t bias; /* from an address to its place */
	struct image *image;
	uint32_t memory; /* the ID of the anonymous memory that some of it was moved to, or 0 */
	bool has_code;
	bool whole; /* it has all of its segment, so blocks in it need no bounds check */
};

/* Flow of one thread at one exception level, with nothing missing inside. It may have no steps. */
struct piece {
	size_t first_step, end_step;
	size_t first_view, end_view;
	size_t first_time, end_time;
	struct task task;
	uint64_t start_address;
	uint64_t end_address;	   /* where execution was to go on, or 0 */
	struct image *start_image; /* NULL where there is no code */
	place_t start_place, end_place;
	uint64_t instructions, branches;
	enum piece_end end;
	int8_t resume_offset; /* from `end_address` to where else an exception may return */
	uint8_t start;	      /* enum piece_start */
	bool skips;	      /* nothing is decoded from its end up to the next sync point */
	bool kernel;
	bool hidden;	 /* by a filter */
	bool ends_burst; /* any amount of the thread's run may lie before its next piece */
	uint8_t group;	 /* for estimating noise */
};

struct time_mark {
	size_t step; /* how many had been completed */
	uint64_t ticks;
};

struct cycle_mark {
	uint64_t instructions; /* of the window, so far */
	uint64_t cycles;       /* since the mark before; the first one's are of no use */
};

enum loss_cause {
	LOSS_MISSING_CODE,
	LOSS_UNMAPPED,
	LOSS_AMBIGUOUS, /* an address or a CPU changed hands, and there is no time to say when */
	LOSS_DISAGREEMENT,
	LOSS_DAMAGE,
	LOSS_OVERFLOW,
	LOSS_UNSUPPORTED, /* neither decoder can be trusted with it */
	LOSS_UNDECIDED,	  /* the trace does not show how a kernel has patched or linked its code */
	LOSS_CAUSE_COUNT,
};

struct loss {
	enum loss_cause cause;
	uint32_t image; /* its ID, or 0 */
	size_t offset, bytes;
	uint64_t address;
	bool is_detour;
};

/* Whether the trace, or the code, is not what it should be. */
static inline bool loss_is_damage(const struct loss *loss)
{
	return loss->cause == LOSS_DAMAGE || loss->cause == LOSS_DISAGREEMENT ||
	       loss->cause == LOSS_UNSUPPORTED;
}

/* The flow of several windows, one after the other. */
struct flow {
	struct graph *graph;
	ARRAY(uint32_t) steps; /* the graph's numbers for its runs, or for sequences of them */
	ARRAY(struct piece) pieces;
	ARRAY(struct view) views;
	ARRAY(struct time_mark) times;
	ARRAY(struct cycle_mark) cycles;
	ARRAY(struct loss) losses;
	ARRAY(uint32_t)
	paces; /* none, or by step: the time of each instruction, in units of COUNT_ONE */
};

/* One window's share of a flow. */
struct decoded {
	size_t first_piece, end_piece;
	size_t first_loss, end_loss;
	size_t first_cycle, end_cycle;
	size_t padding, unsynced; /* bytes before the first sync point */
	uint64_t instructions, branches;
	uint64_t cycles, timed_instructions;
	bool blank, synced;
	bool by_opencsd, verified;
	bool over_work_limit;	 /* OpenCSD was stopped for reading too much code */
	const char *opencsd_bug; /* why the linked OpenCSD cannot decode a part, or NULL */
};

/* Whether a sample's window holds all the trace since its buffer was restarted. */
static inline bool decoded_is_whole(const struct decoded *decoded)
{
	return decoded->synced && decoded->padding && !decoded->unsynced;
}

void flow_clear(struct flow *flow);
void flow_free(struct flow *flow);
/* The run-time address of a place in the piece, or 0. */
uint64_t flow_address(const struct flow *flow, const struct piece *piece, place_t place);

/* Keeps only the first and last step of each of the window's pieces, which are the flow's last. */
void flow_keep_ends(struct flow *flow, const struct decoded *decoded);

/* Steps through the runs of a piece, in one direction or the other. */
struct run_cursor {
	const struct graph *graph;
	struct sequence steps, runs;
	uint32_t number; /* of `run` */
	struct run run;
};

static inline struct run_cursor runs_of(const struct flow *flow, const struct piece *piece)
{
	return (struct run_cursor){ .graph = flow->graph,
				    .steps = { flow->steps.items + piece->first_step,
					       flow->steps.items + piece->end_step } };
}

/* These return NULL when no run is left. A run lasts until the next call. */
static inline const struct run *next_run(struct run_cursor *cursor)
{
	while (cursor->runs.begin == cursor->runs.end) {
		if (cursor->steps.begin == cursor->steps.end)
			return NULL;
		cursor->runs = graph_runs_of(cursor->graph, cursor->steps.begin++);
	}
	cursor->number = *cursor->runs.begin++;
	cursor->run = graph_run(cursor->graph, cursor->number);
	return &cursor->run;
}

static inline const struct run *previous_run(struct run_cursor *cursor)
{
	while (cursor->runs.begin == cursor->runs.end) {
		if (cursor->steps.begin == cursor->steps.end)
			return NULL;
		cursor->runs = graph_runs_of(cursor->graph, --cursor->steps.end);
	}
	cursor->number = *--cursor->runs.end;
	cursor->run = graph_run(cursor->graph, cursor->number);
	return &cursor->run;
}

/* Takes as many steps as fit in `runs`, and returns how many runs they have. */
size_t flow_unpack(const struct graph *graph, struct sequence *steps,
		   uint32_t runs[static UNPACKED_RUNS]);
