/* Opens an input, and takes in what its records say about the recording and its threads. */
#include "pipeline/feed/feed_internal.h"

#include "pipeline/pipeline.h"

#include <elf.h>
#include <inttypes.h>
#include <sys/stat.h>

static bool is_directory(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool keep_waiting(void *context)
{
	const struct pipeline *pipeline = context;

	return !pipeline->progress ||
	       pipeline->progress(pipeline->progress_context, pipeline->reader.finished_bytes);
}

void path_open(struct pipeline *pipeline, const char *path)
{
	members_open(&pipeline->reader.members, path,
		     (struct wait_check){ keep_waiting, pipeline });
}

bool input_open(struct input *input, struct pipeline *pipeline)
{
	struct input_reading *reading = &input->reading;
	struct members *members = &pipeline->reader.members;
	const char *directory = members->directory;
	struct source source = members->source;
	const struct perf_header *header;

	reading->error = members->error;
	members->source = (struct source){ 0 };
	members->error = (struct error){ 0 };
	if (directory && asprintf(&input->kcore_directory, "%s/kcore_dir", directory) < 0) {
		input->kcore_directory = NULL;
		(void)fail_memory(&reading->error);
	}
	if (reading->error.kind != ERROR_NONE) {
		source_close(&source);
		return false;
	}
	reading->stats.input_bytes = source.size;
	if (members->is_counts_file) {
		reading->counts_file = source;
		reading->plan = plan_make(pipeline->settings, &pipeline->sink, NULL, NULL);
		/* It is read when it is delivered, and by then an archive has gone on. */
		return !members->depth || source_spool(&reading->counts_file, &reading->error);
	}
	if (!input_is_new(input, &source, directory, pipeline)) {
		source_close(&source);
		return false;
	}
	if (branch_list_is_in(&source, &reading->error))
		return branch_list_open(input, &source, pipeline);
	reading->file = perf_file_open(&source, directory, &reading->notes, &reading->error);
	if (!reading->file)
		return false;
	if (perf_file_header(reading->file)->branch_list_end)
		return branch_list_open_recording(input, pipeline);
	input->tasks = tasks_new(
		pipeline->images, &pipeline->reader.comms,
		directory && is_directory(input->kcore_directory) ? input->kcore_directory : NULL);
	if (!input->tasks)
		return fail_memory(&reading->error);
	header = perf_file_header(reading->file);
	tasks_set_recording(input->tasks, reading->file, members->written);
	tasks_set_machine(input->tasks, perf_header_machine(header));
	reading->stretches.timed = header->timed;
	reading->cutter.file = reading->file;
	reading->cutter.stretches = &reading->stretches;
	reading->cutter.units = &reading->units;
	reading->cutter.error = &reading->error;
	reading->plan = plan_make(pipeline->settings, &pipeline->sink, header, &reading->units);
	return true;
}

/* The trace units complete the header, although they come in a record. */
static bool add_units(struct input *input, const struct perf_record *record,
		      const struct pipeline *pipeline)
{
	struct input_reading *reading = &input->reading;
	const struct perf_header *header = perf_file_header(reading->file);
	bool out_of_memory = false;
	const char *fault = trace_units_parse(&reading->units, record->body, &out_of_memory);

	if (out_of_memory)
		return fail_memory(&reading->error);
	if (fault)
		notes_add(&reading->notes, NOTE_LOSS, "damaged-record",
			  "%s: the AUXTRACE_INFO record at byte %" PRIu64
			  " %s; trace from any CPU that it leaves out is not decoded",
			  input->name, record->position, fault);
	if (reading->units.kind == TRACE_OTHER)
		notes_add(&reading->notes, NOTE_WARNING, "foreign-trace",
			  "%s: holds %s trace, which auxprof does not decode; only its samples are "
			  "converted",
			  input->name, reading->units.kind_name);
	else if (!perf_header_machine(header))
		tasks_set_machine(input->tasks, EM_AARCH64);
	reading->plan = plan_make(pipeline->settings, &pipeline->sink, header, &reading->units);
	return true;
}

bool input_apply(struct input *input, const struct perf_record *record,
		 const struct pipeline *pipeline)
{
	struct input_reading *reading = &input->reading;

	switch (record->type) {
	case RECORD_AUXTRACE_INFO:
		return reading->units.kind != TRACE_NONE || add_units(input, record, pipeline);
	case RECORD_AUX_OUTPUT_HW_ID:
		trace_units_set_id(&reading->units, record->cpu, record->hardware_id);
		return true;
	case RECORD_TIME_CONV:
		reading->clock = perf_clock_parse(record->body);
		return true;
	case RECORD_LOST:
		reading->stats.records_lost += record->lost;
		reading->samples_skipped = true;
		return true;
	case RECORD_LOST_SAMPLES:
		reading->stats.samples_lost += record->lost;
		reading->samples_skipped = true;
		return true;
	default:
		break;
	}
	if (record->has_time && record->time && record->time != UINT64_MAX) {
		reading->first_time =
			reading->first_time ? MIN(reading->first_time, record->time) : record->time;
		reading->last_time = MAX(reading->last_time, record->time);
	}
	/* With AUX samples, an AUX record says nothing about the windows. */
	if (reading->plan.source != WINDOWS_IN_SAMPLES && reading->units.kind != TRACE_OTHER &&
	    !stretches_add(&reading->stretches, record))
		return fail_memory(&reading->error);
	if (record->type == RECORD_MMAP || record->type == RECORD_MMAP2)
		return mapping_apply(input, record);
	return record->type == RECORD_SAMPLE ||
	       (tasks_apply(input->tasks, record, input->name, &reading->error) &&
		(record->type != RECORD_COMM || mapping_add_jit_names(input, record)));
}

uint64_t input_oldest_stamp(const struct input *input)
{
	const struct input_reading *reading = &input->reading;
	uint64_t oldest = MIN(stretches_oldest_stamp(&reading->stretches),
			      bursts_oldest_stamp(&reading->bursts));

	oldest = MIN(oldest, deferred_oldest_stamp(&reading->deferred));
	return reading->cutter.in_stretch || reading->cutter.draining
		       ? MIN(oldest, reading->cutter.stretch.moment.earliest)
		       : oldest;
}

/* A stream's mappings cannot wait for ever for their build IDs. */
static void check_late_build_ids(struct input *input, struct images *images)
{
	const struct perf_header *header = perf_file_header(input->reading.file);

	table_each(const struct perf_binary, binary, &header->binaries) {
		struct image *image =
			binary->mapped_without_id && binary->build_id.size
				? images_get(images,
					     &(struct image_request){
						     .path = binary->path,
						     .machine = perf_header_machine(header) })
				: NULL;
		struct build_id used = image ? image_build_id(image) : binary->build_id;

		if (build_id_compare(&used, &binary->build_id) == 0)
			continue;
		if (image_status(image).state == IMAGE_FOUND)
			error_set(&input->target->store.ledger.failure, ERROR_INPUT,
				  "%s: the build ID of %s came long after its mapping, and is not "
				  "that of %s, which was used, so nothing is written; supply the "
				  "right build, or save the stream to a file and convert that",
				  input->name, binary->path, image_status(image).path);
		else
			notes_add(&input->reading.notes, NOTE_LOSS, "late-build-id",
				  "%s: the build ID of %s came too long after its mapping to find "
				  "the file by; save the stream to a file, and convert that",
				  input->name, binary->path);
	}
}

void input_end(struct input *input, const struct pipeline *pipeline)
{
	struct input_reading *reading = &input->reading;
	const struct aux_totals *aux = &reading->stretches.totals;
	struct stats *stats = &reading->stats;
	const struct perf_totals *totals;

	bursts_free(&reading->bursts);
	if (members_damage(&pipeline->reader.members) && reading->error.kind == ERROR_NONE)
		notes_add(&reading->notes, NOTE_LOSS, "truncated", "%s",
			  members_damage(&pipeline->reader.members));
	if (!reading->file)
		return;
	check_late_build_ids(input, pipeline->images);
	if (reading->deferred.incomplete)
		notes_add(&reading->notes, NOTE_LOSS, "deferred-callchain",
			  "%s: %" PRIu64 " samples lack their callers in user code, since the "
			  "record that was to bring them is not in the file",
			  input->name, reading->deferred.incomplete);
	/* Its last batch may wait a while, and so may those of many other small inputs. */
	perf_file_end_reading(reading->file);
	totals = perf_file_totals(reading->file);
	stats->input_bytes = totals->size;
	stats->records = totals->records;
	stats->records_unknown = totals->unknown_records;
	stats->records_damaged = totals->damaged_records;
	stats->samples_late = totals->late_records;
	stats->buffers_truncated = aux->truncated;
	stats->bytes_not_in_file = aux->missing_bytes;
	stats->bytes_no_unit += reading->cutter.orphan_bytes;
	stats->bytes_unclaimed =
		(reading->plan.source == WINDOWS_TWICE ? 0 : reading->bursts.unclaimed_bytes) +
		reading->cutter.deframer.unowned;
	/* Snapshots repeat their bytes, and AUXTRACE records are padded. */
	if (!reading->units.snapshot)
		stats->bytes_unclaimed +=
			aux->bytes - MIN(aux->bytes, aux->used_bytes + 7 * aux->extents);
}
