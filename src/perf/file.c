#include "perf/file.h"

#include "base/io/unzstd.h"
#include "base/path.h"
#include "perf/packed_trace.h"
#include "perf/perf_internal.h"
#include "perf/queue.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

enum {
	MAX_PARTS = 4096,
	/* Each frame of packed trace is read as a part of its own. */
	FIRST_FRAME = 2 * MAX_PARTS,
	/* Past this much waiting data, large records are read twice instead of copied. */
	COPY_BUDGET = 2 << 20,
	SMALL_RECORD = 128,
	/* A file with no FINISHED_ROUND records would otherwise wait in memory whole. */
	QUEUE_BUDGET = 48 << 20,
	/* The same for the large records that wait in a stream's memory. */
	STREAM_BUDGET = 256 << 20,
	/* How far a stream is searched for build IDs before its mappings are used. */
	STREAM_LOOKAHEAD = 16 << 20,
};

struct file_part {
	struct scan scan;
	uint64_t latest_time;
	bool ended, comes_first;
};

struct perf_file {
	struct perf_header header;
	ARRAY(struct file_part) parts;
	struct record_queue queue;
	struct packed_trace packed_trace;
	/* Records up to `safe_time` can go: no later round holds an earlier one. */
	uint64_t safe_time, round_time, latest_time, delivered_time;
	uint8_t *delivered_copy;
	uint64_t header_end;	 /* the records before it have been added to the header */
	uint64_t uncopied_bytes; /* of those in the queue */
	uint8_t reread[UINT16_MAX];
	bool ended;
	struct perf_totals totals;
	struct notes *notes;
	struct error *error;
};

static bool add_to_header(struct perf_file *file, const struct scan *scan,
			  const struct raw_record *raw)
{
	struct perf_record record;

	if (raw->type < RECORD_ATTR)
		return true;
	perf_record_identify(&file->header, raw->bytes, raw->size, &record);
	record.position = raw->position;
	return perf_header_add_record(&file->header, &record, scan->source.name, file->notes,
				      file->error);
}

static bool has_looked_far_enough(const struct scan *scan)
{
	const struct stream *stream = scan->source.stream;

	return stream &&
	       (scan->position >= STREAM_LOOKAHEAD ||
		(stream->size - scan->position <= UINT16_MAX && !stream->ended &&
		 stream->inflow.is_stalled && stream->inflow.is_stalled(stream->inflow.context)));
}

/* In pipe mode the header is spread over records, and build IDs come after their mappings. */
static bool read_header_records(struct perf_file *file, struct scan *scan)
{
	struct notes reported_later = { 0 };
	bool has_data = false;
	struct raw_record raw;

	scan->outer_only = true;
	while (!(has_data && has_looked_far_enough(scan)) &&
	       scan_next(scan, &raw, &reported_later, file->error) &&
	       add_to_header(file, scan, &raw))
		has_data |= raw.type == RECORD_SAMPLE || raw.type == RECORD_FINISHED_ROUND ||
			    raw.type == RECORD_AUXTRACE || scan->position >= STREAM_LOOKAHEAD;
	notes_free(&reported_later);
	file->header_end = scan->position;
	scan->position = file->header.data_start;
	scan->outer_only = scan->cut_reported = scan->stopped = false;
	return file->error->kind == ERROR_NONE;
}

static struct scan *add_part(struct perf_file *file, struct source *source)
{
	if (!array_push(&file->parts,
			(struct file_part){ .scan = { .source = *source, .end = source->size } })) {
		source_close(source);
		(void)fail_memory(file->error);
		return NULL;
	}
	file->totals.size += source->size;
	*source = (struct source){ 0 };
	return &array_last(&file->parts)->scan;
}

bool perf_directory_parts(const char *directory, unsigned *count, struct error *error)
{
	DIR *listing = opendir(directory);

	*count = 0;
	if (!listing)
		return errno == ENOMEM ? fail_memory(error)
				       : fail(error, ERROR_INPUT, "%s: %m", directory);
	for (const struct dirent *entry; (entry = readdir(listing));) {
		const char *digits = entry->d_name + strlen("data.");
		unsigned long number;
		char *end;

		if (strncmp(entry->d_name, "data.", 5) != 0 || !isdigit((unsigned char)*digits))
			continue;
		number = strtoul(digits, &end, 10);
		if (!*end)
			*count = MAX(*count, (unsigned)MIN(number, MAX_PARTS) + 1);
	}
	closedir(listing);
	return *count <= MAX_PARTS ||
	       fail(error, ERROR_INPUT, "%s: has more data files than the limit of %d", directory,
		    MAX_PARTS);
}

/* The first is DIRECTORY/data, or ARCHIVE(DIRECTORY/data) if the directory is a copy in $TMPDIR. */
static bool name_like_first(struct perf_file *file, struct source *source, unsigned number)
{
	const char *first = file->parts.items[0].scan.source.name;
	struct text name = { 0 };
	bool named;

	if (!path_ends_with(first, ")"))
		return true;
	text_printf(&name, "%.*s.%u)", (int)strlen(first) - 1, first, number);
	named = name.failed ? fail_memory(file->error)
			    : source_rename(source, text_string(&name), file->error);
	text_free(&name);
	return named;
}

static bool add_thread_files(struct perf_file *file, const char *directory)
{
	unsigned count;

	perf_directory_parts(directory, &count, file->error);
	for (unsigned number = 0; number < count && file->error->kind == ERROR_NONE; number++) {
		struct source source = { 0 };
		char *path;

		if (asprintf(&path, "%s/data.%u", directory, number) < 0)
			return fail_memory(file->error);
		/* perf numbers its files without gaps. */
		if (access(path, F_OK) != 0)
			notes_add(file->notes, NOTE_LOSS, "truncated", "%s: data.%u is missing",
				  file->parts.items[0].scan.source.name, number);
		else if (source_open(&source, path, (struct wait_check){ 0 }, file->error) &&
			 name_like_first(file, &source, number))
			add_part(file, &source);
		source_close(&source);
		free(path);
	}
	return file->error->kind == ERROR_NONE;
}

static bool add_first_maps(struct perf_file *file)
{
	const struct source *whole = &file->parts.items[0].scan.source;
	struct source source = { .fd = fcntl(whole->fd, F_DUPFD_CLOEXEC, 0),
				 .size = whole->size,
				 .name = strdup(whole->name) };
	struct scan *scan;

	if (source.fd < 0 || !source.name) {
		close(source.fd);
		free(source.name);
		return errno == ENOMEM ? fail_memory(file->error)
				       : fail(file->error, ERROR_INPUT, "%s: %m", whole->name);
	}
	file->totals.size -= source.size;
	if (!(scan = add_part(file, &source)))
		return false;
	scan->position = file->header.first_maps_start;
	scan->end = file->header.first_maps_end;
	array_last(&file->parts)->comes_first = true;
	return true;
}

static bool open_parts(struct perf_file *file, struct source *source, const char *directory)
{
	struct perf_header *header = &file->header;
	struct scan *scan = add_part(file, source);

	if (!scan || !perf_header_read(header, &scan->source, file->notes, file->error))
		return false;
	file->totals.size = scan->source.size;
	file->totals.streamed = scan->source.stream != NULL;
	scan->position = header->data_start;
	scan->end = header->data_end;
	scan->cut_reported = header->cut_short;
	if (header->piped && !read_header_records(file, scan))
		return false;
	if (!perf_header_finish(header, scan->source.name, file->error))
		return false;
	if (header->directory && !directory)
		notes_add(file->notes, NOTE_LOSS, "part-of-directory",
			  "%s: was recorded as part of a directory, whose other files are not "
			  "beside it; name the directory to read all of it",
			  scan->source.name);
	if (header->first_maps_end && !add_first_maps(file))
		return false;
	return !directory || add_thread_files(file, directory);
}

struct perf_file *perf_file_open(struct source *source, const char *directory, struct notes *notes,
				 struct error *error)
{
	struct perf_file *file = calloc(1, sizeof(*file));

	if (!file) {
		source_close(source);
		(void)fail_memory(error);
		return NULL;
	}
	file->notes = notes;
	file->error = error;
	if (open_parts(file, source, directory))
		return file;
	perf_file_close(file);
	return NULL;
}

void perf_file_end_reading(struct perf_file *file)
{
	array_each(part, &file->parts)
		source_end_reading(&part->scan.source);
	packed_trace_free(&file->packed_trace);
}

static struct stream *stream_of(const struct perf_file *file)
{
	return file->parts.items[0].scan.source.stream;
}

bool perf_file_wants_sweep(const struct perf_file *file)
{
	return stream_of(file) && stream_wants_sweep(stream_of(file));
}

void perf_file_keep(struct perf_file *file, uint64_t position, uint64_t size)
{
	stream_keep(stream_of(file), position, size);
}

void perf_file_sweep(struct perf_file *file)
{
	const struct scan *scan = &file->parts.items[0].scan;

	perf_file_keep(file, scan->position, scan->end - scan->position);
	array_each(queued, &file->queue.heap)
		if (!queued->copy)
			perf_file_keep(file, queued->position, queued->size);
	stream_sweep(stream_of(file));
}

void perf_file_close(struct perf_file *file)
{
	if (!file)
		return;
	array_each(part, &file->parts)
		scan_close(&part->scan);
	array_free(&file->parts);
	queue_free(&file->queue);
	packed_trace_free(&file->packed_trace);
	perf_header_free(&file->header);
	free(file->delivered_copy);
	free(file);
}

static void skip_damaged(struct perf_file *file, uint32_t part, uint64_t position,
			 const char *fault)
{
	if (!file->totals.damaged_records++)
		notes_add(file->notes, NOTE_LOSS, "damaged-record",
			  "%s: the record at byte %" PRIu64
			  " %s; it is skipped, as is any other damaged one",
			  file->parts.items[part].scan.source.name, position, fault);
}

/* False if the record is damaged, or on an error. */
static bool deliver(struct perf_file *file, const struct queued_record *raw, const uint8_t *bytes,
		    struct perf_record *record)
{
	const char *fault = perf_record_parse(&file->header, bytes, raw->size, record);

	if (fault) {
		skip_damaged(file, raw->part, raw->position, fault);
		return false;
	}
	record->part = raw->part;
	record->position = raw->position;
	record->sequence = ++file->totals.records;
	file->totals.unknown_records += !perf_record_name(record->type);
	if (record->type == RECORD_SAMPLE)
		file->totals.late_records += raw->time < file->delivered_time;
	file->delivered_time = MAX(file->delivered_time, raw->time);
	record->stamp = file->header.timed ? file->delivered_time : record->sequence;
	if (record->type == RECORD_MMAP || record->type == RECORD_MMAP2)
		return perf_feature_describe(&file->header, &record->mmap) ||
		       fail_memory(file->error);
	return true;
}

static bool deliver_queued(struct perf_file *file, struct perf_record *record)
{
	struct queued_record queued = queue_pop(&file->queue);

	free(file->delivered_copy);
	file->delivered_copy = queued.copy;
	if (queued.copy)
		return deliver(file, &queued, queued.copy, record);
	file->uncopied_bytes -= queued.size;
	return perf_file_read(file, queued.part, queued.position, file->reread, queued.size) &&
	       deliver(file, &queued, file->reread, record);
}

static void enqueue(struct perf_file *file, struct queued_record queued,
		    const struct raw_record *raw)
{
	struct file_part *part = &file->parts.items[queued.part];
	bool copy =
		raw->compressed || raw->size <= SMALL_RECORD || file->queue.memory < COPY_BUDGET;
	struct perf_record record;
	const char *fault = perf_record_identify(&file->header, raw->bytes, raw->size, &record);

	if (fault) {
		skip_damaged(file, queued.part, queued.position, fault);
		return;
	}
	/* A record with no time stays behind the one before it. */
	queued.time =
		record.has_time && record.time != UINT64_MAX ? record.time : part->latest_time;
	part->latest_time = queued.time;
	file->latest_time = MAX(file->latest_time, queued.time);
	file->uncopied_bytes += copy ? 0 : queued.size;
	if (!queue_push(&file->queue, queued, copy ? raw->bytes : NULL))
		(void)fail_memory(file->error);
}

/* Reads on in the file that is furthest behind, which keeps the queue short. */
static struct file_part *choose_part(struct perf_file *file)
{
	struct file_part *best = NULL;

	array_each(part, &file->parts)
		if (!part->ended && (!best || part->comes_first ||
				     (!best->comes_first && part->latest_time < best->latest_time)))
			best = part;
	return best;
}

/* perf's own -z leaves trace as it is. A simpleperf that was killed has not said who it is. */
static bool has_packed_trace(struct perf_file *file, const struct perf_record *auxtrace)
{
	uint8_t start[4];

	if (!file->totals.compressed || stream_of(file) || auxtrace->part ||
	    auxtrace->auxtrace.size < sizeof(start))
		return false;
	return file->header.simpleperf ||
	       (perf_file_read(file, 0, auxtrace->position, start, sizeof(start)) &&
		is_zstd(reader_of(start, sizeof(start))));
}

static bool find_trace(struct perf_file *file, const struct raw_record *raw,
		       struct perf_record *record)
{
	record->position += raw->size;
	record->auxtrace.size = raw->payload;
	if (!has_packed_trace(file, record))
		return file->error->kind == ERROR_NONE;
	record->part = FIRST_FRAME + (uint32_t)file->packed_trace.frames.count;
	return packed_trace_add(&file->packed_trace, &file->parts.items[0].scan.source, record,
				file->notes, file->error);
}

/* Reads one record, and returns whether it is to be delivered at once. */
static bool read_ahead(struct perf_file *file, struct perf_record *record)
{
	struct file_part *part = choose_part(file);
	struct queued_record queued;
	struct raw_record raw;
	uint64_t before;

	file->ended = !part;
	if (!part)
		return false;
	before = part->scan.position;
	part->ended = !scan_next(&part->scan, &raw, file->notes, file->error);
	file->totals.position += part->scan.position - before;
	if (part->scan.source.stream)
		file->totals.size = part->scan.source.size;
	if (part->ended)
		return false;
	/* The events are in use by now, but new IDs can still serve the records to come. */
	if ((raw.type == RECORD_SIMPLEPERF_EVENT_IDS ||
	     (raw.type == RECORD_BUILD_ID && file->header.piped &&
	      raw.position >= file->header_end)) &&
	    !add_to_header(file, &part->scan, &raw))
		return false;
	file->totals.compressed |= raw.compressed;
	queued = (struct queued_record){ .position = raw.position,
					 .part = (uint32_t)(part - file->parts.items),
					 .size = (uint32_t)raw.size };
	if (raw.type < RECORD_ATTR && file->header.timed) {
		enqueue(file, queued, &raw);
		return false;
	}
	if (raw.type == RECORD_FINISHED_ROUND && file->parts.count == 1) {
		file->safe_time = file->round_time;
		file->round_time = file->latest_time;
	}
	return deliver(file, &queued, raw.bytes, record) &&
	       (raw.type != RECORD_AUXTRACE || find_trace(file, &raw, record));
}

bool perf_file_next(struct perf_file *file, struct perf_record *record)
{
	while (file->error->kind == ERROR_NONE) {
		const struct record_queue *queue = &file->queue;

		if (queue->heap.count &&
		    (file->ended || queue->memory > QUEUE_BUDGET ||
		     (stream_of(file) && file->uncopied_bytes > STREAM_BUDGET) ||
		     (file->safe_time && queue->heap.items->time <= file->safe_time))) {
			if (deliver_queued(file, record))
				return true;
		} else if (file->ended) {
			return false;
		} else if (read_ahead(file, record)) {
			return true;
		}
	}
	return false;
}

bool perf_file_each_mapping(struct perf_file *file,
			    bool (*visit)(void *context, const struct perf_mmap *mmap),
			    void *context)
{
	struct notes reported_later = { 0 };
	struct error error = { 0 };
	bool visited = true;

	for (size_t i = 0; visited && !stream_of(file) && i < file->parts.count; i++) {
		const struct scan *own = &file->parts.items[i].scan;
		struct scan scan = { .source = { .fd = own->source.fd,
						 .size = own->source.size,
						 .name = own->source.name },
				     .position = i ? 0 : file->header.data_start,
				     .end = file->parts.items[i].comes_first ? 0 : own->end };
		struct perf_record record;
		struct raw_record raw;

		while (visited && scan_next(&scan, &raw, &reported_later, &error))
			if (raw.type == RECORD_MMAP2 &&
			    !perf_record_parse(&file->header, raw.bytes, raw.size, &record) &&
			    record.mode == MODE_USER)
				visited = visit(context, &record.mmap);
		free(scan.source.buffer);
		scan.source = (struct source){ 0 };
		scan_close(&scan);
	}
	notes_free(&reported_later);
	/* The reading comes to any other fault in its turn. */
	return visited && error.kind != ERROR_MEMORY;
}

bool perf_file_read(struct perf_file *file, uint32_t part, uint64_t position, void *bytes,
		    size_t size)
{
	if (part >= FIRST_FRAME)
		return packed_trace_read(&file->packed_trace, &file->parts.items[0].scan.source,
					 part - FIRST_FRAME, position, bytes, size, file->error);
	return source_read(&file->parts.items[part].scan.source, position, bytes, size,
			   file->error);
}

bool perf_file_read_branch_list(struct perf_file *file, struct branch_list *list)
{
	return branch_list_read(list, &file->parts.items[0].scan.source,
				file->header.branch_list_start, file->header.branch_list_end,
				file->notes, file->error);
}

const struct perf_header *perf_file_header(const struct perf_file *file)
{
	return &file->header;
}

const struct perf_totals *perf_file_totals(const struct perf_file *file)
{
	return &file->totals;
}
