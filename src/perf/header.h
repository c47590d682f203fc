/* What a recording says about itself: its events, build IDs and origin. */
#pragma once

#include "base/names.h"
#include "base/notes.h"
#include "perf/input/source.h"
#include "perf/record.h"

enum {
	MAX_EVENTS = 4096,
	MAX_SECTION_SIZE = 256 << 20
};

enum perf_feature {
	FEATURE_BUILD_ID = 2,
	FEATURE_HOSTNAME = 3,
	FEATURE_OS_RELEASE = 4,
	FEATURE_VERSION = 5,
	FEATURE_ARCH = 6,
	FEATURE_COMMAND = 11,
	FEATURE_EVENT_DESC = 12,
	FEATURE_DIRECTORY = 24,
	FEATURE_CLOCK_DATA = 29,
	FEATURE_SIMPLEPERF_OLD_FILES = 128,
	FEATURE_SIMPLEPERF_META = 129,
	FEATURE_SIMPLEPERF_FILES = 132,
	FEATURE_SIMPLEPERF_BRANCH_LIST = 133,
	FEATURE_SIMPLEPERF_FIRST_MAPS = 134,
};

/* What the address of a symbol that simpleperf has stored is counted from. */
enum symbol_origin {
	ORIGIN_RUN_TIME,
	ORIGIN_MAPPING,
	ORIGIN_FILE
};

/* What the features say about a mapped file. */
struct perf_binary {
	const char *path; /* in `names` */
	struct build_id build_id;
	uint64_t module_text_offset;
	bool mapped_without_id;
	size_t first_symbol, end_symbol;
	enum symbol_origin origin;
	bool is_bytecode; /* it is mapped as data, and still has addresses in callchains */
};

/* What simpleperf kept of a process's perf-PID.map, for code that no record maps. */
struct perf_jit_names {
	int64_t pid;
	size_t first_symbol, end_symbol;
};

struct perf_header {

	ARRAY(struct perf_event) events;
	struct table event_ids;
	struct names names;
	struct table binaries;	/* of struct perf_binary */
	struct table jit_names; /* of struct perf_jit_names */
	ARRAY(struct perf_symbol) symbols;

	bool has_build_ids;
	uint64_t first_maps_start, first_maps_end;   /* records that come before all others */
	uint64_t branch_list_start, branch_list_end; /* which stands for all its records */
	uint64_t data_start, data_end;
	bool piped, directory, simpleperf, cut_short;
	bool timed; /* some event records the time */
	/* NULL when not recorded. */
	const char *version, *architecture, *hostname, *os_release, *command;
	uint64_t wall_clock, wall_clock_time; /* one moment in both clocks, or 0 */
};

/* Reads all but the records. What is damaged but optional goes to `notes`. */
bool perf_header_read(struct perf_header *header, struct source *source, struct notes *notes,
		      struct error *error);
void perf_header_free(struct perf_header *header);
/* Takes in a record that stands for a part of the header in pipe mode, and ignores any other. */
bool perf_header_add_record(struct perf_header *header, const struct perf_record *record,
			    const char *name, struct notes *notes, struct error *error);
/* Names the events that no feature has named. */
bool perf_header_finish(struct perf_header *header, const char *name, struct error *error);
/* NULL if no event has that ID. */
struct perf_event *perf_header_event(const struct perf_header *header, uint64_t id);

/* In features.c. Such as EM_AARCH64, or 0 if the recording does not say. */
unsigned perf_header_machine(const struct perf_header *header);
/* These return false only when memory runs out; damage shows in the reader. */
bool perf_feature_is_used(uint64_t feature);
bool perf_feature_parse(struct perf_header *header, uint64_t feature, struct reader *reader);
bool perf_feature_parse_build_id(struct perf_header *header, uint16_t misc, struct reader *body);
/* Adds the build ID and module offset of the mapping's file. */
bool perf_feature_describe(struct perf_header *header, struct perf_mmap *mmap);
/* The entry of a mapped file, which is made if it is new. NULL when memory runs out. */
struct perf_binary *perf_feature_binary(struct perf_header *header, const char *path);

/* In simpleperf.c. They parse its own features. */
bool simpleperf_parse_meta(struct perf_header *header, struct reader *reader);
bool simpleperf_parse_old_files(struct perf_header *header, struct reader *reader);
bool simpleperf_parse_files(struct perf_header *header, struct reader *reader);
