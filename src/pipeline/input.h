/* One input while it is being converted, in parts by the stage that owns them. */
#pragma once

#include "decode/listed/listed_flow.h"
#include "decode/spe/spe.h"
#include "pipeline/feed/bursts.h"
#include "pipeline/feed/deferred.h"
#include "pipeline/kernel_facts.h"
#include "pipeline/plan.h"
#include "profile/join/join.h"
#include "profile/sample/beside.h"
#include "profile/sample/sorter.h"
#include "window/cutter.h"

/* The reader's, until it hands the input's last batch on. */
struct input_reading {
	struct plan plan;	/* each batch takes a copy */
	struct perf_file *file; /* NULL for a counts file or a list, or if it could not be opened */
	struct source counts_file;
	struct hasher hasher;	/* until the recording is offered to the ledger */
	uint32_t ledger_number; /* or 0 */
	struct error error;
	struct notes notes;
	struct stats stats;
	struct trace_units units;
	struct perf_clock clock;
	bool clock_matches; /* timestamps have been seen to fall between the right records */
	struct stretches stretches;
	struct cutter cutter;
	struct bursts bursts;
	struct deferred deferred;
	struct table counters; /* of struct group_counter */
	struct spe_parser spe;
	uint64_t spe_position;
	struct table last_samples;
	bool has_seen_times;   /* in its trace, on the clock of the records */
	size_t surveyed_bytes; /* of its trace, for the plan */
	size_t jit_mappings;
	bool warned_of_stacks, warned_of_branches;
	bool records_ended, samples_skipped;
	uint64_t first_time, last_time;
};

/* What tells how much of the run an input holds. */
struct input_amounts {
	uint64_t gaps;
	uint64_t sampled_windows, instructions_stood_for;
	uint64_t timed_instructions;	     /* see paces_add() */
	uint64_t cycles, cycle_counted;	     /* the second are the instructions that took them */
	uint64_t periods[UNIT_OTHER + 1][2]; /* by unit, of user code and of the kernel */
	bool has_skips;			     /* see struct piece */
};

struct input_delivery {
	struct stats stats;
	struct join join;
	struct beside beside;
	struct input_amounts amounts;
	uint64_t shortfalls[SHORTFALL_COUNT]; /* instructions, by what their stacks lack */
	struct pricing pricing;		      /* of its trace in buffers */
	struct sorter sorter;
};

struct input {
	/* Fixed once it is open. The tasks have a lock of their own. */
	char *name;
	struct target *target;
	size_t path_index; /* among the target's */
	bool is_total;
	struct tasks *tasks;
	char *kcore_directory;

	/* Of a branch list, which each stage has in turn. */
	struct listed_flow listed;
	const struct event *list_event;
	uint64_t list_number;

	struct kernel_facts kernel_facts;
	struct input_reading reading;
	struct input_delivery delivery;
};

struct group_counter {
	uint64_t id;
	int64_t tid; /* if each thread counts for itself, or else -1 */
	uint64_t value;
};

struct last_sample {
	int64_t cpu;
	uint64_t stamp;
};

/* NULL when memory runs out. */
struct input *input_new(const char *name, struct target *target);
void input_free(struct input *input);
