/* Unbroken control flow of one thread, run by run, for writers that draw time. */
#pragma once

#include "profile/sample/sample.h"

/* How a passage follows the thread's previous one. */
enum passage_link {
	LINK_START,    /* the first of a thread, a sample's window or another stack: depths start
			  afresh */
	LINK_CONTINUE, /* nothing is missing, unless it is an untraced trip into the kernel */
	LINK_UNTRACED, /* code ran that was not traced or has no binary; the depths still hold */
	LINK_GAP,      /* trace was lost or damaged: depths start afresh */
};

struct passage_time {
	size_t run; /* the clock was read during this run; `run_count` means after the last */
	uint64_t nanoseconds;
};

struct passage {
	struct thread_name thread;
	int32_t cpu;
	enum passage_link link;
	const struct run *runs;
	/*
	 * The call depth at which each run executes, with longjmp and exceptions unwound. It falls
	 * below 0 on a return from a frame that began before the trace. A tail call keeps the
	 * depth.
	 */
	const int32_t *depths;
	size_t run_count;		  /* may be 0 */
	const struct passage_time *times; /* none if the trace has no usable timestamps */
	size_t time_count;
	bool perf_clock; /* `times` are on the clock of the records; else only differences count */
	/* The sample whose window this is, or NULL in full trace. It is written after its passages.
	 */
	const struct sample *owner;
	uint64_t instructions_left; /* from this passage's start to the end of its window */
	/* In full trace: the time of the record that closed this stretch of it, or 0. */
	uint64_t closing_time;
};
