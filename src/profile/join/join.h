/*
 * Joins each thread's pieces of flow, within a window and from one to the next: it says how a piece
 * follows the last, carries the call stack over, and mends ranges that an interruption has cut.
 */
#pragma once

#include "profile/counts/tally.h"
#include "profile/join/passage.h"
#include "profile/stack/call_stack.h"

/* A run that was interrupted. If it has no instructions, only the way it was entered is known. */
struct cut {
	struct run run;
	uint64_t address; /* where it would go on, or 0 if there is no cut */
	bool emulated;	  /* it may also go on one instruction later */
};

/* For samples that are made from full trace, or recorded beside it. */
struct sampling {
	struct branch *ring;   /* the thread's last branches */
	uint64_t count;	       /* since the last gap */
	uint64_t instructions; /* since the last sample */
	uint64_t next_time;    /* of the next sample; between pieces, how long until then */
	bool interrupted;
};

struct joined_thread {
	int64_t tid;
	bool started;
	uint64_t program, epoch;
	int32_t cpu;
	enum piece_end end;
	struct address end_address;
	int8_t resume_offset;
	bool ended_burst;
	bool skipped;	    /* its last piece was followed by trace that could not be decoded */
	size_t held;	    /* its pieces that wait for their turn by time */
	uint64_t last_time; /* of those that have had it */
	struct cut cuts[2]; /* of user code and of the kernel */
	struct call_stack stack;
	struct sampling sampling;
};

/* State that lasts as long as a join, with a second join in it. */
struct join_extension {
	struct join *join;
	void (*free)(struct join_extension *extension);
};

/* What it means that a thread goes on somewhere else than where its last piece ended. */
enum gaps {
	GAPS_IN_SAMPLES,     /* callers are lost. No window is known to begin with its thread */
	GAPS_BETWEEN_BURSTS, /* any amount of the run may lie in between */
	GAPS_BRIDGED,	     /* code ran that is filtered out or missing, and callers are kept */
};

struct join {
	struct table threads;
	struct join_extension *extension; /* or NULL */
	uint64_t epoch; /* counts the losses, any of which may have hidden any thread's flow */
	enum gaps gaps;
	struct step_effect *effects; /* see call_stack_follow() */
	bool failed;		     /* memory ran out */
};

void join_init(struct join *join, enum gaps gaps);
void join_free(struct join *join);
/* Nothing that follows is joined to anything before. */
void join_mark_gap(struct join *join);
/* Frees the state of the threads that `tasks` no longer knows. */
void join_drop_exited(struct join *join, struct tasks *tasks);
/* Frees the state of every thread. */
void join_clear(struct join *join);
/* NULL when memory runs out. It lasts until the next call. */
struct joined_thread *join_thread(struct join *join, int32_t tid);
/* Readies the thread's stack for the piece. `ordered` is false if CPUs can be out of order. */
enum passage_link join_begin(struct join *join, struct joined_thread *thread,
			     const struct piece *piece, int32_t cpu, bool ordered);
/*
 * If the piece's first run completes a cut one, counts the whole instead of the two parts. Returns
 * the place of an instruction in between that the kernel has emulated, or 0.
 */
place_t join_mend(struct joined_thread *thread, const struct flow *flow, const struct piece *piece,
		  struct tally *tally, uint64_t weight);
void join_end(struct join *join, struct joined_thread *thread, const struct piece *piece);
