/*
 * libauxprof turns perf.data recordings of Arm CoreSight trace into profiles. See libauxprof(3).
 *
 * The library never prints, exits or aborts. Every type is opaque, and options and counters go by
 * name, so that later releases can add to them without breaking a caller.
 *
 * Any number of conversions may run at once. One set of options may serve them all, as long as no
 * thread changes it meanwhile.
 */
#ifndef AUXPROF_H
#define AUXPROF_H

#include <stddef.h>
#include <stdint.h>

/* Of this header. auxprof_version() gives that of the library that is running. */
#define AUXPROF_VERSION "0.3.0"
#define AUXPROF_VERSION_MAJOR 0
#define AUXPROF_VERSION_MINOR 3
#define AUXPROF_VERSION_PATCH 0

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* These are also the exit statuses of the command. */
enum auxprof_status {
	AUXPROF_OK = 0,
	AUXPROF_FAILED = 1,  /* nothing was written */
	AUXPROF_USAGE = 2,   /* an option is wrong */
	AUXPROF_PARTIAL = 3, /* written, but an input was skipped or "strict" saw a loss */
};

const char *auxprof_version(void);

/*
 * Makes a crash inside OpenCSD cost one window of trace instead of the process. It installs
 * handlers for SIGSEGV, SIGBUS, SIGFPE, SIGILL and C++'s std::terminate, which pass all else on to
 * the action that was in place. Call it before any conversion; there is no undoing it.
 */
void auxprof_contain_faults(void);

/*
 * For a process that has to end at once. It removes the unfinished files of all conversions, none
 * of which puts an output in place afterwards, and returns 1. But unless `even_if_written`, it does
 * nothing and returns 0 once any output is in place. Call it from a thread, not a signal handler.
 */
int auxprof_abandon_outputs(int even_if_written);

/* Options */

struct auxprof_options;

/* NULL when memory runs out. */
struct auxprof_options *auxprof_options_new(void);
void auxprof_options_free(struct auxprof_options *options);
/*
 * `name` is a long option of the command without its dashes, such as "format". The value is
 * copied; that of a flag is NULL.
 */
enum auxprof_status auxprof_options_set(struct auxprof_options *options, const char *name,
					const char *value);
/* A recording, a counts file, or "-" for standard input. */
enum auxprof_status auxprof_options_add_input(struct auxprof_options *options, const char *path);
/* Why the last of the two calls above failed. */
const char *auxprof_options_error(const struct auxprof_options *options);

/* The command's options, by an index from 0. The name is NULL past the last. */
const char *auxprof_option_name(size_t index);
/* The short form, or 0. */
char auxprof_option_letter(size_t index);
int auxprof_option_takes_value(size_t index);
/* Their part of the command's --help, to be freed with free(). NULL when memory runs out. */
char *auxprof_option_help(void);

/* Gets the bytes read so far and their total. It cancels the conversion by returning nonzero. */
typedef int auxprof_progress_fn(void *context, uint64_t done, uint64_t total);

/* The function is called often, from any of the conversion's threads, but from one at a time. */
void auxprof_options_set_progress(struct auxprof_options *options, auxprof_progress_fn *progress,
				  void *context);

/* Conversion. `report` may be NULL; else it gets a report to free, or NULL if memory ran out. */

struct auxprof_report;
struct auxprof_sample;
struct auxprof_count;
struct auxprof_location;

/* Writes the inputs as "format" to "output". */
enum auxprof_status auxprof_convert(const struct auxprof_options *options,
				    struct auxprof_report **report);
/* Describes the inputs in "output", by default standard output. */
enum auxprof_status auxprof_info(const struct auxprof_options *options,
				 struct auxprof_report **report);
/* Lists their records, packets and ranges there. */
enum auxprof_status auxprof_dump(const struct auxprof_options *options,
				 struct auxprof_report **report);

/* The command `report`: says there what is hot, as the options "by", "top" and "json" ask. */
enum auxprof_status auxprof_analyze(const struct auxprof_options *options,
				    struct auxprof_report **report);
/* Says there what changed from the first input to the second. */
enum auxprof_status auxprof_diff(const struct auxprof_options *options,
				 struct auxprof_report **report);

/* The sample lasts until it returns. It stops the reading, as a success, by returning nonzero. */
typedef int auxprof_sample_fn(void *context, const struct auxprof_sample *sample);

/* Calls the function for each sample in order: from any thread, but from one at a time. */
enum auxprof_status auxprof_read_samples(const struct auxprof_options *options,
					 auxprof_sample_fn *function, void *context,
					 struct auxprof_report **report);

/* The count lasts until it returns. It stops the listing, as a success, by returning nonzero. */
typedef int auxprof_count_fn(void *context, const struct auxprof_count *count);

/*
 * Merges the inputs, then calls the function on the calling thread for each range and then for each
 * taken branch, a binary at a time and in the order of their addresses. The option "binary" keeps
 * those with an end in that binary.
 */
enum auxprof_status auxprof_read_counts(const struct auxprof_options *options,
					auxprof_count_fn *function, void *context,
					struct auxprof_report **report);

/* Samples. An ID or a CPU that was not recorded is -1. Addresses are run-time addresses. */

const char *auxprof_sample_comm(const struct auxprof_sample *sample);
const char *auxprof_sample_event(const struct auxprof_sample *sample);
int32_t auxprof_sample_pid(const struct auxprof_sample *sample);
int32_t auxprof_sample_tid(const struct auxprof_sample *sample);
int32_t auxprof_sample_cpu(const struct auxprof_sample *sample);
/* Returns 0, and leaves `nanoseconds` alone, if the sample has no time. */
int auxprof_sample_time(const struct auxprof_sample *sample, uint64_t *nanoseconds);
uint64_t auxprof_sample_period(const struct auxprof_sample *sample);
uint64_t auxprof_sample_ip(const struct auxprof_sample *sample);
/* Return addresses, innermost first. An index past the end gives 0. */
size_t auxprof_sample_caller_count(const struct auxprof_sample *sample);
uint64_t auxprof_sample_caller(const struct auxprof_sample *sample, size_t index);
/* Taken branches, newest first. */
size_t auxprof_sample_branch_count(const struct auxprof_sample *sample);
uint64_t auxprof_sample_branch_from(const struct auxprof_sample *sample, size_t index);
uint64_t auxprof_sample_branch_to(const struct auxprof_sample *sample, size_t index);
/* Where those addresses lie. For a caller, that is its call instruction. NULL past the end. */
const struct auxprof_location *auxprof_sample_ip_location(const struct auxprof_sample *sample);
const struct auxprof_location *auxprof_sample_caller_location(const struct auxprof_sample *sample,
							      size_t index);
const struct auxprof_location *
auxprof_sample_branch_from_location(const struct auxprof_sample *sample, size_t index);
const struct auxprof_location *
auxprof_sample_branch_to_location(const struct auxprof_sample *sample, size_t index);

/* Counts */

/* Later releases may add kinds of branch. */
enum auxprof_count_kind {
	AUXPROF_COUNT_RANGE = 0, /* instructions in a straight line, with both ends included */
	AUXPROF_COUNT_JUMP = 1,
	AUXPROF_COUNT_CONDITIONAL = 2,
	AUXPROF_COUNT_INDIRECT_JUMP = 3,
	AUXPROF_COUNT_CALL = 4,
	AUXPROF_COUNT_INDIRECT_CALL = 5,
	AUXPROF_COUNT_RETURN = 6,
	AUXPROF_COUNT_OTHER_BRANCH = 7,
};

enum auxprof_count_kind auxprof_count_kind_of(const struct auxprof_count *count);
/* A range's first and last instruction, or a branch and its target. */
const struct auxprof_location *auxprof_count_from(const struct auxprof_count *count);
const struct auxprof_location *auxprof_count_to(const struct auxprof_count *count);
/* How often it ran: weighted as the option "counts" says, and rounded, but never to 0. */
uint64_t auxprof_count_times(const struct auxprof_count *count);

/*
 * Locations. One lasts as long as its sample or count, and is NULL for an address in no binary,
 * which these functions accept. What is not known is NULL or 0. Strings have the bytes that their
 * files have, and last until the reading ends.
 */

/* The path that was recorded. */
const char *auxprof_location_binary(const struct auxprof_location *location);
/* Copies at most `size` bytes of the binary's build ID, and returns its length: at most 20. */
size_t auxprof_location_build_id(const struct auxprof_location *location, uint8_t *bytes,
				 size_t size);
/* In the binary's file. */
uint64_t auxprof_location_offset(const struct auxprof_location *location);
/* The ELF virtual address. Returns 0, and leaves `address` alone, if the file is missing. */
int auxprof_location_address(const struct auxprof_location *location, uint64_t *address);
/* Frame 0 is the innermost inlined function, and the last is the real one. */
size_t auxprof_location_frame_count(const struct auxprof_location *location);
/* Demangled. */
const char *auxprof_location_function(const struct auxprof_location *location, size_t frame);
/* As the linker knows it. */
const char *auxprof_location_symbol(const struct auxprof_location *location, size_t frame);
/* In any frame but the first, these are where the inlined call is. */
const char *auxprof_location_file(const struct auxprof_location *location, size_t frame);
uint32_t auxprof_location_line(const struct auxprof_location *location, size_t frame);

/* Reports. Their strings are valid UTF-8, and last until the report is freed. */

enum auxprof_detail {
	AUXPROF_DETAIL_PROBLEMS = 0, /* errors and warnings */
	AUXPROF_DETAIL_NORMAL = 1,   /* and the totals and the next step */
	AUXPROF_DETAIL_FULL = 2,     /* and each input and binary */
};

/* Later releases may add kinds. */
enum auxprof_error_kind {
	AUXPROF_ERROR_NONE = 0,
	AUXPROF_ERROR_USAGE = 1,
	AUXPROF_ERROR_INPUT = 2,  /* it is missing, unreadable or damaged */
	AUXPROF_ERROR_OUTPUT = 3, /* it, or a scratch file, could not be written */
	AUXPROF_ERROR_MEMORY = 4,
	AUXPROF_ERROR_EMPTY = 5,     /* there was nothing to write */
	AUXPROF_ERROR_MISMATCH = 6,  /* the decoders differ, with "decoder" set to "verify" */
	AUXPROF_ERROR_CANCELLED = 7, /* by the function of progress */
};

enum auxprof_note_level {
	AUXPROF_NOTE_HINT = 0,	  /* advice, such as the next command to run */
	AUXPROF_NOTE_WARNING = 1, /* the result may not be what the user wants */
	AUXPROF_NOTE_LOSS = 2,	  /* data was dropped, which "strict" does not allow */
};

/* Why nothing was written, or NULL. */
const char *auxprof_report_error(const struct auxprof_report *report);
enum auxprof_error_kind auxprof_report_error_kind(const struct auxprof_report *report);
/* The notes of the closing summary, by an index from 0. Past the last, the strings are NULL. */
size_t auxprof_report_note_count(const struct auxprof_report *report);
enum auxprof_note_level auxprof_report_note_level(const struct auxprof_report *report,
						  size_t index);
/* Such as "missing-binary". Codes stay the same from release to release; messages may not. */
const char *auxprof_report_note_code(const struct auxprof_report *report, size_t index);
const char *auxprof_report_note_message(const struct auxprof_report *report, size_t index);
/* The closing summary, as lines of text. */
const char *auxprof_report_summary(const struct auxprof_report *report, enum auxprof_detail detail);
/* The same as JSON, as the option "stats" writes it. */
const char *auxprof_report_json(const struct auxprof_report *report);
/* A total by its name in that JSON, such as "samples"; 0 for a name that is not known. */
uint64_t auxprof_report_count(const struct auxprof_report *report, const char *name);
void auxprof_report_free(struct auxprof_report *report);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
