/* Goes through a piece run by run, for what needs the call stack at every instruction. */
#pragma once

#include "perf/clock.h"
#include "profile/sample/history.h"

/* What to make, set once. */
struct walk_plan {
	bool (*passage)(void *context, const struct passage *passage); /* or NULL */
	bool (*sample)(void *context, struct sample *sample);	       /* or NULL */
	void *context;
	uint64_t interval; /* between samples */
	bool interval_is_time;
	size_t caller_limit, branch_limit;
	uint64_t *shortfalls; /* instructions, by what the stacks of their samples lack */
};

/* Where a piece comes from. */
struct walk_origin {
	const struct event *event; /* of the samples */
	struct perf_clock clock;
	bool perf_clock;
	int32_t cpu;
	enum passage_link link;
	const struct sample *owner;
	uint64_t instructions_left;
	uint64_t closing_time;
};

/* Scratch space. A zeroed one is empty. */
struct walk {
	ARRAY(struct run) runs;
	ARRAY(int32_t) depths;
	ARRAY(struct passage_time) times;
	ARRAY(uint64_t) time_instructions; /* how many had run at each of `times` */
	ARRAY(struct branch) branches;
	ARRAY(struct address) callers;
	bool failed; /* memory ran out */
};

/* False when memory runs out or a callback fails. */
bool walk_piece(struct walk *walk, const struct walk_plan *plan, const struct walk_origin *origin,
		const struct flow *flow, const struct piece *piece, struct joined_thread *thread);
void walk_free(struct walk *walk);

static inline struct thread_name thread_name_of(const struct task *task)
{
	return (struct thread_name){ task->pid, task->tid, task->comm, task->process_comm };
}

/* These keep a thread's last `limit` branches. The first is false when memory runs out. */
bool ring_begin_piece(struct joined_thread *thread, const struct piece *piece,
		      enum passage_link link, size_t limit);
void ring_add(struct sampling *last, const struct flow *flow, const struct piece *piece,
	      const struct run *run, size_t limit);
/* Copies them, newest first, and returns their number. */
size_t ring_copy(const struct sampling *last, struct branch *branches, size_t limit);
