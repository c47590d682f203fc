/* The table of output formats. A writer's functions are called one at a time, in input order. */
#pragma once

#include "base/io/outfile.h"
#include "output/timeline/duration.h"
#include "perf/record.h"
#include "profile/join/passage.h"
#include "profile/profile.h"

/* Which data the pipeline gathers for a format. */
enum format_needs {
	NEEDS_COUNTS = 1 << 0,	     /* profile.counts */
	NEEDS_TRACE_STACKS = 1 << 1, /* profile.stacks has full trace, and what counts files hold */
	NEEDS_CALLERS = 1 << 2,	     /* on samples */
	NEEDS_DEEP_CALLERS = 1 << 3, /* 127 by default, not 16 */
	NEEDS_BRANCHES = 1 << 4,     /* on samples */
	NEEDS_TRACE_SAMPLES = 1 << 5, /* full trace is of use only as samples made from it */
	NEEDS_STORE = 1 << 15,	      /* counts files are left in output.store, and not loaded */
	NEEDS_TIME_ORDER = 1 << 6,    /* also among samples made from different CPUs' trace */
	NEEDS_WINDOW_STACKS =
		1 << 7,		 /* every run of a sample's window is counted under its stack */
	NEEDS_CONTEXTS = 1 << 8, /* those and branch stacks go to profile.other_tree */
	NEEDS_TIME = 1 << 9,	 /* the time that trace measures, beside its instructions */
	NEEDS_VIEW = 1 << 10,	 /* it picks among the events itself, and has a budget of stacks */
	NEEDS_ONLY_BRANCHES = 1 << 11,	/* a sample without them is of no use */
	NEEDS_PLAIN_SAMPLES = 1 << 13,	/* only recordings without trace give it their samples */
	NEEDS_STORED_SAMPLES = 1 << 14, /* profile.stacks has what counts files hold */
};

struct encoder;
struct store;

/* It outlives the writer. */
struct output {
	const char *path; /* "-" is standard output */
	const struct format *format;
	struct outfile *file; /* open if the format has `one_file` */
	struct profile *profile;
	struct store *store;
	bool must_not_change;	      /* it is a total that would otherwise be lost */
	bool one_binary;	      /* --binary was given: see image_selected() */
	bool autofdo_first_load;      /* --autofdo-base=first-load */
	uint64_t max_slices;	      /* --max-slices: 0 is the default limit, UINT64_MAX is none */
	struct duration min_duration; /* --min-duration */
	uint64_t last_calls;	      /* --last, or 0 */
	uint64_t columns;	      /* of the terminal, or 0 */
	bool names;		      /* --names */
	bool contexts;		      /* --contexts */
	uint64_t gcov_version;	      /* --gcov-version, or 0 */
	bool trace_basis;	      /* --basis trace */
	size_t stack_budget;	      /* see settings_stack_budget() */
	size_t threads;		      /* that finishing may use */
	struct notes *notes;
	struct error *error;
};

/* Only `finish` is required. A function that fails sets `output->error`, as `open` does when
 * memory runs out. */
struct format {
	const char *name;
	const char *extension; /* of the files that it writes, with the dot */
	unsigned needs;
	bool per_binary;	      /* without --binary, `path` is a directory */
	bool is_binary;		      /* not for a terminal */
	bool read_in_gzip;	      /* though binary, it may have a name that ends in .gz */
	bool go_only;		      /* of use only for a program in Go */
	const struct format *variant; /* what --contexts or --basis trace makes of it */
	bool trace_only;	      /* neither samples nor branch stacks can stand in for trace */
	bool one_recording;	      /* it cannot merge several */
	bool one_file;		      /* it writes `output->file`, with these outfile_flags */
	unsigned file_flags;
	const struct encoder *encoder; /* of a timeline */
	size_t writer_size; /* it starts zeroed. If this is 0, the writer is the output itself */
	void (*open)(void *writer, const struct output *output);
	/* COMM, FORK, EXIT, MMAP and MMAP2. */
	bool (*record)(void *writer, const struct perf_record *record);
	bool (*sample)(void *writer, const struct sample *sample);
	bool (*passage)(void *writer, const struct passage *passage);
	/* Writes the rest and puts the output in place. Fails with ERROR_EMPTY if it would be
	 * empty. */
	bool (*finish)(void *writer);
	/* Frees what the writer holds, also if `open` failed. */
	void (*close)(void *writer);
};

/* Each row stands for a NAME_format in a file of its own. */
/* clang-format off */
#define FOR_EACH_FORMAT(X) \
	X(pprof) \
	X(chrome) \
	X(perfetto) \
	X(calls) \
	X(bolt) \
	X(clang) \
	X(gcc) \
	X(go) \
	X(callgraph) \
	X(lcov) \
	X(autofdo) \
	X(llvm) \
	X(perfscript) \
	X(perfdata) \
	X(folded) \
	X(jsonl) \
	X(counts)
/* clang-format on */

#define DECLARE_FORMAT(name) extern const struct format name##_format;
FOR_EACH_FORMAT(DECLARE_FORMAT)
DECLARE_FORMAT(clang_contexts)
DECLARE_FORMAT(pprof_trace)
DECLARE_FORMAT(folded_trace)

/* NULL-terminated.  */
extern const struct format *const formats[];

/* In any letter case. NULL if there is none. */
const struct format *format_by_name(const char *name);
/* Adds their names, with ", " between them. */
void formats_list(struct text *text);
