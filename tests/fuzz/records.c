/* The perf.data reader: all that a record points to is readable, and stamps never go back. */
#include "fuzz.h"
#include "perf/file.h"

static void require_inside(struct reader part, struct reader body)
{
	require(!part.left || range_fits((uint64_t)(part.at - body.at), part.left, body.left));
}

static void check(struct perf_file *file, const struct perf_record *record)
{
	uint8_t last;

	if (record->type == RECORD_SAMPLE) {
		require_inside(record->sample.callchain, record->body);
		require_inside(record->sample.branches, record->body);
		require_inside(record->sample.aux, record->body);
		require(*record->event->name);
	} else if (record->type == RECORD_MMAP || record->type == RECORD_MMAP2) {
		require_inside(reader_of(record->mmap.path, strlen(record->mmap.path) + 1),
			       record->body);
	} else if (record->type == RECORD_COMM) {
		require_inside(reader_of(record->task.comm, strlen(record->task.comm) + 1),
			       record->body);
	} else if (record->type == RECORD_AUXTRACE && record->auxtrace.size) {
		require(perf_file_read(file, record->part,
				       record->position + record->auxtrace.size - 1, &last, 1));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct error error = { 0 };
	struct notes notes = { 0 };
	struct perf_record record;
	struct perf_file *file;
	struct source source;

	require(source_open(&source, fuzz_file(bytes, size), (struct wait_check){ 0 }, &error));
	file = perf_file_open(&source, NULL, &notes, &error);
	require(file || *error.message);
	for (uint64_t stamp = 0; file && perf_file_next(file, &record); stamp = record.stamp) {
		require(record.stamp >= stamp);
		check(file, &record);
	}
	require(error.kind == ERROR_NONE || error.kind == ERROR_INPUT);
	perf_file_close(file);
	notes_free(&notes);
	return 0;
}
