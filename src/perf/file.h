/* A recording as typed records in time order: a file, a pipe or the directory of `--threads`. */
#pragma once

#include "perf/branch_list.h"
#include "perf/header.h"

struct perf_file;

struct perf_totals {
	uint64_t size, position; /* in bytes, over all its files */
	uint64_t records, unknown_records;
	uint64_t damaged_records; /* skipped */
	uint64_t late_records;	  /* delivered after a record with a later time */
	bool compressed;
	bool streamed; /* its size grows as it is read */
};

/* One more than the highest N of a directory's files data.N. */
bool perf_directory_parts(const char *directory, unsigned *count, struct error *error);
/*
 * Takes over `source`, which is the file at `path` or, for a directory, its file "data".
 * `notes` and `error` must outlive the result.
 */
struct perf_file *perf_file_open(struct source *source, const char *directory, struct notes *notes,
				 struct error *error);
/* Gives up its descriptors when no more is to be read. The header and totals stay. */
void perf_file_end_reading(struct perf_file *file);
void perf_file_close(struct perf_file *file);
/*
 * False at the end, or on an error. The tool's own records come as soon as they are read, so they
 * can be ahead of the kernel's. For AUXTRACE, `position` is that of the trace bytes.
 */
bool perf_file_next(struct perf_file *file, struct perf_record *record);
/*
 * A stream holds on to its bytes until a sweep. Before each one, the caller names the trace that it
 * has yet to read.
 */
bool perf_file_wants_sweep(const struct perf_file *file);
void perf_file_keep(struct perf_file *file, uint64_t position, uint64_t size);
void perf_file_sweep(struct perf_file *file);
/*
 * Goes through all the MMAP2 records of user code, apart from the reading; in a stream, through
 * none. False if `visit` was, or on an error.
 */
bool perf_file_each_mapping(struct perf_file *file,
			    bool (*visit)(void *context, const struct perf_mmap *mmap),
			    void *context);
/* Reads trace bytes. */
bool perf_file_read(struct perf_file *file, uint32_t part, uint64_t position, void *bytes,
		    size_t size);
/* The one that its header says it has. */
bool perf_file_read_branch_list(struct perf_file *file, struct branch_list *list);
const struct perf_header *perf_file_header(const struct perf_file *file);
const struct perf_totals *perf_file_totals(const struct perf_file *file);
