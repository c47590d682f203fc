/* The records of a perf.data file, typed. Pointers in a record last until the next one is read. */
#pragma once

#include "base/build_id.h"
#include "base/reader.h"

enum perf_record_type {
	RECORD_MMAP = 1,
	RECORD_LOST = 2,
	RECORD_COMM = 3,
	RECORD_EXIT = 4,
	RECORD_FORK = 7,
	RECORD_SAMPLE = 9,
	RECORD_MMAP2 = 10,
	RECORD_AUX = 11,
	RECORD_ITRACE_START = 12,
	RECORD_LOST_SAMPLES = 13,
	RECORD_SWITCH = 14,
	RECORD_SWITCH_CPU_WIDE = 15,
	RECORD_AUX_OUTPUT_HW_ID = 21,
	RECORD_CALLCHAIN_DEFERRED = 22,
	/* The rest are written by the tool, not the kernel, and have no time. */
	RECORD_ATTR = 64,
	RECORD_TRACING_DATA = 66,
	RECORD_BUILD_ID = 67,
	RECORD_FINISHED_ROUND = 68,
	RECORD_ID_INDEX = 69,
	RECORD_AUXTRACE_INFO = 70,
	RECORD_AUXTRACE = 71,
	RECORD_EVENT_UPDATE = 78,
	RECORD_TIME_CONV = 79,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_COMPRESSED2 = 83,
	RECORD_SIMPLEPERF_EVENT_IDS = 32774,
};

enum perf_sample_field {
	SAMPLE_IP = 1 << 0,
	SAMPLE_TID = 1 << 1,
	SAMPLE_TIME = 1 << 2,
	SAMPLE_ADDR = 1 << 3,
	SAMPLE_READ = 1 << 4,
	SAMPLE_CALLCHAIN = 1 << 5,
	SAMPLE_ID = 1 << 6,
	SAMPLE_CPU = 1 << 7,
	SAMPLE_PERIOD = 1 << 8,
	SAMPLE_STREAM_ID = 1 << 9,
	SAMPLE_RAW = 1 << 10,
	SAMPLE_BRANCH_STACK = 1 << 11,
	SAMPLE_REGS_USER = 1 << 12,
	SAMPLE_STACK_USER = 1 << 13,
	SAMPLE_WEIGHT = 1 << 14,
	SAMPLE_DATA_SRC = 1 << 15,
	SAMPLE_IDENTIFIER = 1 << 16,
	SAMPLE_TRANSACTION = 1 << 17,
	SAMPLE_REGS_INTR = 1 << 18,
	SAMPLE_PHYS_ADDR = 1 << 19,
	SAMPLE_AUX = 1 << 20,
	SAMPLE_CGROUP = 1 << 21,
	SAMPLE_DATA_PAGE_SIZE = 1 << 22,
	SAMPLE_CODE_PAGE_SIZE = 1 << 23,
	SAMPLE_WEIGHT_STRUCT = 1 << 24,
};

/* The low bits of a record's `misc`. */
enum perf_mode {
	MODE_UNKNOWN,
	MODE_KERNEL,
	MODE_USER,
	MODE_HYPERVISOR,
	MODE_GUEST_KERNEL,
	MODE_GUEST_USER,
};

enum perf_aux_flag {
	AUX_TRUNCATED = 0x1,
	AUX_OVERWRITE = 0x2,
	AUX_RAW = 0x100,
};

/* Entries of a callchain from here up say whose addresses follow. */
#define CALLCHAIN_FIRST_MARKER ((uint64_t)-4095)
#define CALLCHAIN_USER ((uint64_t)-512)
/* A cookie follows, and the user's part comes in a later record that has the same. */
#define CALLCHAIN_USER_DEFERRED ((uint64_t)-640)

enum perf_read_field {
	READ_TIME_ENABLED = 1,
	READ_TIME_RUNNING = 2,
	READ_ID = 4,
	READ_GROUP = 8,
	READ_LOST = 16
};

/* What an event's branch stacks hold. */
enum branch_record {
	BRANCHES_ALL,
	BRANCHES_FILTERED, /* only some kinds, so what ran between two is not known */
	BRANCHES_OPEN_CALLS,
};

struct perf_event {
	const char *name;
	uint32_t type;
	uint64_t config, config2;
	uint64_t period; /* or the frequency */
	uint64_t sample_type, read_format, branch_sample_type;
	uint64_t regs_user, regs_intr;
	uint32_t aux_sample_size;
	uint16_t max_stack; /* of its callchains, or 0 */
	bool frequency, inherit, sample_id_all, exclude_user, exclude_kernel;
	bool aux_pause, aux_resume;
	bool copies_stack; /* in place of the user's part of its callchains */
	bool defers_callchains;
	enum branch_record branches;
	bool has_twin; /* another event samples the same type and config under another name */
};

struct perf_sample {
	uint64_t ip, period;
	struct reader counters;	 /* of its group: a value, an ID, and perhaps a count of losses */
	struct reader callchain; /* 8 bytes each */
	struct reader branches;	 /* 24 bytes each: from, to, flags */
	struct reader aux;
	struct reader registers; /* of 64-bit user code, 8 bytes each */
	struct reader stack;	 /* a copy of its top */
	bool has_stack;		 /* simpleperf removes the copy once it has unwound it */
};

/* As simpleperf stores them. */
struct perf_symbol {
	uint64_t address;
	uint32_t size;
	const char *name;
};

struct perf_mmap {
	int32_t pid, tid;
	uint64_t start, size, offset;
	const char *path;
	struct build_id build_id; /* from the record, or else from the file's table */
	uint64_t module_text_offset;
	const struct perf_symbol *symbols; /* they last as long as the header */
	size_t symbol_count;
	uint64_t symbol_bias;		    /* from their addresses to those of this mapping */
	uint64_t device, inode, generation; /* 0 where the record has a build ID instead */
	bool executable, huge_pages;
};

/* COMM, FORK, EXIT, ITRACE_START and the switches. */
struct perf_task {
	int32_t pid, tid;
	int32_t other_pid, other_tid; /* the parent, or the other side of a CPU-wide switch */
	const char *comm;
	bool exec, switch_out;
	bool synthesized; /* a FORK that describes a process which was already running */
};

struct perf_deferred {
	uint64_t cookie;
	struct reader callchain;
};

struct perf_aux {
	uint64_t offset, size, flags;
};

struct perf_auxtrace {
	uint64_t offset, size;
	uint32_t buffer;
	int32_t tid, cpu;
};

struct perf_record {
	uint32_t type;
	enum perf_mode mode;
	uint16_t misc;
	uint32_t part;	   /* which file of a directory holds it */
	uint64_t position; /* in that file */
	struct reader body;
	const struct perf_event *event; /* NULL for the tool's own records */
	int32_t pid, tid, cpu;		/* -1 when not recorded */
	bool has_time;
	uint64_t time;
	uint64_t sequence; /* counts the records as they are delivered, from 1 */
	uint64_t stamp;	   /* orders the kernel's records: the time or, with none, the sequence */
	union {
		struct perf_sample sample;
		struct perf_mmap mmap;
		struct perf_task task;
		struct perf_deferred deferred;
		struct perf_aux aux;
		struct perf_auxtrace auxtrace;
		uint64_t lost, hardware_id;
	};
};

enum {
	RECORD_HEADER_SIZE = 8
};

/* Points the record at a copy of its body. */
void perf_record_move(struct perf_record *record, const uint8_t *body);
/* Such as "MMAP2", or NULL for a type that is not known. */
const char *perf_record_name(uint32_t type);
