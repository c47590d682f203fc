/* Steps through the records of one file in the order they are stored, expanding compressed ones. */
#include "perf/perf_internal.h"

#include "perf/record.h"

#include <inttypes.h>
#include <zstd_errors.h>

enum {
	EXPANDED_CAPACITY = 256 << 10,
	/* A megabyte of zstd can stand for billions of records. */
	RECORDS_PER_BYTE = 16,
	FIRST_RECORDS = 1 << 22,
	FIRST_SIMPLEPERF_TYPE = 32768,
	LAST_SIMPLEPERF_TYPE = FIRST_SIMPLEPERF_TYPE + 63
};

/* Reads the type and returns the size, or 0 if the header is not all there. */
static size_t read_header(const uint8_t *bytes, size_t available, uint32_t *type)
{
	struct reader reader = reader_of(bytes, available);
	size_t misc, size;

	*type = read_u32(&reader);
	misc = read_u16(&reader);
	size = read_u16(&reader);
	/* simpleperf's own records use `misc` for the high half of their size. */
	return *type >= FIRST_SIMPLEPERF_TYPE && *type <= LAST_SIMPLEPERF_TYPE ? misc << 16 | size
									       : size;
}

static bool stop(struct scan *scan, struct notes *notes, uint64_t position, const char *cause)
{
	/* The rest of a stream is read for its size, and so that its writer does not fail. */
	if (scan->source.stream && !scan->outer_only) {
		struct reader rest = { 0 };

		while (source_next(&scan->source, scan->end, &rest, &(struct error){ 0 }) &&
		       rest.left)
			scan->end += rest.left;
	}
	scan->stopped = true;
	notes_add(notes, NOTE_LOSS, "damaged-record",
		  "%s: the record at byte %" PRIu64 " %s; the %" PRIu64
		  " bytes from there on are not used",
		  scan->source.name, position, cause, scan->end - position);
	scan->position = scan->end;
	scan->packed.pos = scan->packed.size;
	scan->expanded_start = scan->expanded_end;
	scan->stream_has_more = false;
	return false;
}

static void report_cut(struct scan *scan, struct notes *notes, uint64_t position)
{
	if (!scan->cut_reported)
		notes_add(notes, NOTE_LOSS, "truncated",
			  "%s: cut short: the records end at byte %" PRIu64
			  ", inside the one at byte %" PRIu64 "; what came before the cut is used",
			  scan->source.name, scan->end, position);
	scan->cut_reported = true;
	scan->position = scan->end;
}

/* The bytes that follow a record, which its own size leaves out. */
static uint64_t payload_size(const struct raw_record *record)
{
	struct reader body = reader_of(record->bytes, record->size);

	read_bytes(&body, RECORD_HEADER_SIZE);
	if (record->type == RECORD_AUXTRACE)
		return read_u64(&body);
	/* Older simpleperf has the data inside the record. */
	return record->type == RECORD_TRACING_DATA && body.left <= 8
		       ? ((uint64_t)read_u32(&body) + 7) & ~UINT64_C(7)
		       : 0;
}

/* A stream's end is not known until it comes. */
static bool await(struct scan *scan, uint64_t size, struct error *error)
{
	bool awaited;

	if (!scan->source.stream || scan->stopped)
		return true;
	awaited = source_await(&scan->source,
			       scan->position + MIN(size, UINT64_MAX - scan->position), error);
	scan->end = scan->source.size;
	return awaited;
}

static bool next_outer(struct scan *scan, struct raw_record *record, struct notes *notes,
		       struct error *error)
{
	size_t header_size;
	uint64_t payload;

	if (!await(scan, RECORD_HEADER_SIZE, error) || scan->position == scan->end)
		return false;
	header_size = (size_t)MIN(scan->end - scan->position, RECORD_HEADER_SIZE);
	*record = (struct raw_record){ .position = scan->position,
				       .bytes = source_view(&scan->source, scan->position,
							    header_size, error) };
	if (!record->bytes)
		return false;
	record->size = read_header(record->bytes, header_size, &record->type);
	if (header_size == RECORD_HEADER_SIZE &&
	    memcmp(record->bytes, "PERFILE2", header_size) == 0)
		return fail(error, ERROR_INPUT,
			    "%s: another recording follows at byte %" PRIu64
			    "; join recordings with tar, not cat",
			    scan->source.name, record->position);
	if (!await(scan, record->size, error))
		return false;
	if (header_size < RECORD_HEADER_SIZE || record->size > scan->end - scan->position) {
		report_cut(scan, notes, record->position);
		return false;
	}
	if (record->size < RECORD_HEADER_SIZE)
		return stop(scan, notes, record->position, "is smaller than its own header");

	scan->position += record->size;
	/* Nothing is needed from inside one of simpleperf's large records. */
	if (record->size > UINT16_MAX)
		record->size = RECORD_HEADER_SIZE;
	record->bytes = source_view(&scan->source, record->position, record->size, error);
	if (!record->bytes)
		return false;
	payload = payload_size(record);
	if (!await(scan, payload, error))
		return false;
	record->payload = MIN(payload, scan->end - scan->position);
	scan->position += record->payload;
	if (payload > record->payload)
		report_cut(scan, notes, record->position);
	return true;
}

static bool start_expanding(struct scan *scan, const struct raw_record *record, struct notes *notes,
			    struct error *error)
{
	struct reader body = reader_of(record->bytes, record->size);

	read_bytes(&body, RECORD_HEADER_SIZE);
	if (record->type == RECORD_COMPRESSED2)
		body = read_part(&body, read_u64(&body));
	if (body.overrun)
		return stop(scan, notes, record->position, "is smaller than its compressed data");
	if (!scan->stream) {
		scan->stream = ZSTD_createDStream();
		scan->expanded = malloc(EXPANDED_CAPACITY);
	}
	if (!scan->stream || !scan->expanded)
		return fail_memory(error);
	scan->packed = (ZSTD_inBuffer){ body.at, body.left, 0 };
	scan->packed_position = record->position;
	scan->expansion = 0;
	return true;
}

/* The compressed records are one stream, and a record inside it can span several of them. */
static bool expand(struct scan *scan, struct notes *notes, struct error *error)
{
	size_t kept = scan->expanded_end - scan->expanded_start;
	ZSTD_outBuffer out = { scan->expanded, EXPANDED_CAPACITY, kept };
	size_t result;

	memmove(scan->expanded, scan->expanded + scan->expanded_start, kept);
	result = ZSTD_decompressStream(scan->stream, &out, &scan->packed);
	if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
		return fail_memory(error);
	if (ZSTD_isError(result))
		return stop(scan, notes, scan->packed_position, "holds damaged zstd data");
	scan->expanded_start = 0;
	scan->expanded_end = out.pos;
	scan->stream_has_more = out.pos == out.size;
	scan->expansion += out.pos - kept;
	if (scan->expanded_records > FIRST_RECORDS + RECORDS_PER_BYTE * scan->position)
		return stop(scan, notes, scan->packed_position,
			    "expands past the limit of 16 records for each byte of the file");
	return scan->expansion <= MAX_EXPANSION ||
	       stop(scan, notes, scan->packed_position, "expands past the limit of 256 MiB");
}

bool scan_next(struct scan *scan, struct raw_record *record, struct notes *notes,
	       struct error *error)
{
	for (;;) {
		size_t available = scan->expanded_end - scan->expanded_start;

		if (available >= RECORD_HEADER_SIZE) {
			*record =
				(struct raw_record){ .bytes = scan->expanded + scan->expanded_start,
						     .position = scan->packed_position,
						     .compressed = true };
			record->size = read_header(record->bytes, available, &record->type);
			if (record->size < RECORD_HEADER_SIZE || record->size > UINT16_MAX)
				return stop(scan, notes, scan->packed_position,
					    "expands to a record with an impossible size");
			if (record->size <= available) {
				scan->expanded_start += record->size;
				scan->expanded_records++;
				return true;
			}
		}
		if (scan->packed.pos < scan->packed.size || scan->stream_has_more) {
			if (!expand(scan, notes, error))
				return false;
		} else if (!next_outer(scan, record, notes, error)) {
			if (scan->expanded_end > scan->expanded_start)
				report_cut(scan, notes, scan->packed_position);
			return false;
		} else if (scan->outer_only || (record->type != RECORD_COMPRESSED &&
						record->type != RECORD_COMPRESSED2)) {
			return true;
		} else if (!start_expanding(scan, record, notes, error)) {
			return false;
		}
	}
}

void scan_close(struct scan *scan)
{
	source_close(&scan->source);
	ZSTD_freeDStream(scan->stream);
	free(scan->expanded);
}
