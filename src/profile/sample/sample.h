/* A sample with its history, as the writers see it. */
#pragma once

#include "code/run.h"
#include "decode/spe/spe.h"

/* Types and configs of perf_event_attr. */
enum {
	EVENT_HARDWARE,
	EVENT_SOFTWARE,
	EVENT_CACHE = 3,
	EVENT_RAW,
	EVENT_FIRST_DYNAMIC = 6, /* from here on, each boot numbers the types anew */
	SOFTWARE_DUMMY = 9
};

enum event_unit {
	UNIT_INSTRUCTIONS,
	UNIT_CYCLES,
	UNIT_NANOSECONDS,
	UNIT_OTHER,
};

enum event_source {
	SOURCE_SAMPLES, /* perf's own */
	SOURCE_TRACE,	/* full trace, or samples made from it */
	SOURCE_SPE,
	SOURCE_TIMER, /* the cycle counts or timestamps in trace */
};

/* A profile has one of these for each way in which its inputs spell an event. */
struct event {
	const char *name;
	enum event_unit unit;
	uint32_t index; /* in the profile's list, which spellings of one event share */
	uint32_t type;	/* of its perf_event_attr, as is `config` */
	uint64_t config;
	enum event_source source;
	bool has_twin;	   /* its recording has another of that type and config: the name decides */
	bool unidentified; /* the type and config are not known */
};

static inline bool event_is_time(const struct event *event)
{
	return event->unit == UNIT_CYCLES || event->unit == UNIT_NANOSECONDS;
}

/* Its strings last for the whole conversion. */
struct thread_name {
	int32_t pid, tid; /* -1 when unknown, as is a CPU */
	const char *comm, *process_comm;
};

struct address {
	uint64_t runtime;
	place_t place;
};

struct branch {
	struct address from, to;
	enum branch_kind kind;
	bool mispredicted;
	bool interrupted;	 /* an exception lies between the branch before it and this one */
	uint64_t recorded_flags; /* the third word of a recorded branch stack's entry */
};

/* What SPE tells of the sampled instruction besides. An address that was not recorded is 0. */
struct operation {
	uint64_t data_address, physical_address, previous_target;
	uint32_t latencies[SPE_LATENCY_COUNT];
	uint8_t has_latencies;
};

struct sample {
	struct thread_name thread;
	int32_t cpu;
	bool has_time, kernel;
	uint64_t time;
	const struct event *event;
	uint64_t period;
	struct address ip;
	struct address leaf; /* the IP or, when that is 0, the last address of the history */
	const struct address *callers; /* return addresses, innermost first */
	size_t caller_count;
	const struct branch *branches; /* newest first */
	size_t branch_count;
	struct operation operation;
	bool recorded_callers, recorded_branches; /* they come from the file, not from trace */
	bool in_window_stacks; /* its window is in the profile's stacks, and stands for it */
	bool whole_stack;      /* its callers reach the start of its thread */
	uint64_t weight; /* what each of its branches adds to a count, in units of COUNT_ONE */
};
