/*
 * A perf.data whose samples carry branch stacks and callchains, as if recorded with LBR or BRBE.
 * Records are spooled with every field. Those that no sample used are left out at the end, since
 * readers go by what the events declare.
 */
#include "output/samples/samples_internal.h"
#include "output/spool.h"
#include "output/writer.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <sys/mman.h>

enum {
	ALWAYS_SAMPLED = SAMPLE_IDENTIFIER | SAMPLE_IP | SAMPLE_TID | SAMPLE_CPU | SAMPLE_PERIOD,
	RECORD_SIZE_MAX = UINT16_MAX & ~7,
	/* The header, six fields, two counts, and two context markers and the IP in the chain. */
	SAMPLE_FIXED_SIZE = 12 * 8,
	BRANCH_SIZE = 3 * 8,
	NAME_LENGTH_MAX = 4095,
	MISC_MMAP_BUILD_ID = 1 << 14,
	BRANCH_FLAG_PREDICTED = 2,
	BRANCH_TYPE_SHIFT = 20,
};

/* Where a 64-bit kernel lies. For a 32-bit one, its mappings tell. */
#define UPPER_HALF (UINT64_C(1) << 63)

struct held_exit {
	uint64_t tid;
	bool pending;
	struct perf_record record;
};

struct perfdata {
	const struct output *output;
	struct perfdata_header header;
	struct spool spool;
	struct spool_stream records;
	struct table exits;
	uint64_t latest_time, kernel_start, shortened;
};

static void close_writer(void *opaque)
{
	struct perfdata *writer = opaque;

	perfdata_header_free(&writer->header);
	spool_stream_free(&writer->records);
	spool_close(&writer->spool);
	table_free(&writer->exits);
}

static void open_writer(void *opaque, const struct output *output)
{
	struct perfdata *writer = opaque;

	writer->output = output;
	writer->header.sample_type = ALWAYS_SAMPLED;
	writer->exits = TABLE_OF(struct held_exit, pending);
	writer->kernel_start = UPPER_HALF;
}

static size_t begin_record(struct text *text, uint32_t type, unsigned misc)
{
	struct perf_event_header header = { .type = type, .misc = (uint16_t)misc };
	size_t start = text->count;

	text_add_bytes(text, &header, sizeof(header));
	return start;
}

static void end_record(struct text *text, size_t start)
{
	uint16_t size = (uint16_t)(text->count - start);

	if (!text->failed)
		memcpy(text->items + start + offsetof(struct perf_event_header, size), &size,
		       sizeof(size));
}

static void add_pair(struct text *text, int32_t first, int32_t second)
{
	add_u32(text, (uint32_t)first);
	add_u32(text, (uint32_t)second);
}

/* What has no time among records that have one must still sort after what came before it. */
static uint64_t time_in_order(struct perfdata *writer, bool has_time, uint64_t time)
{
	if (!has_time)
		return writer->latest_time;
	writer->latest_time = MAX(writer->latest_time, time);
	return time;
}

static bool end_side_band(struct perfdata *writer, const struct perf_record *record, size_t start)
{
	struct text *text = &writer->records.text;

	add_pair(text, record->pid, record->tid);
	add_u64(text, time_in_order(writer, record->has_time, record->time));
	add_pair(text, record->cpu, 0);
	add_u64(text, 1);
	end_record(text, start);
	return spool_drain(&writer->spool, &writer->records, writer->output->error);
}

/* The table of build IDs has one per path. Another build at that path is a `rival`. */
static bool list_binary(struct perfdata *writer, const struct perf_record *record, bool *rival)
{
	static const char kernel[] = "[kernel.kallsyms]";
	struct perfdata_header *header = &writer->header;
	const struct perf_mmap *map = &record->mmap;
	bool is_kernel = strncmp(map->path, kernel, strlen(kernel)) == 0;
	char *path = strndup(map->path, is_kernel ? strlen(kernel) : NAME_LENGTH_MAX);
	uint32_t index = 0;
	bool listed = path && names_index(&header->paths, path, &index) &&
		      (index < header->binaries.count ||
		       array_push(&header->binaries,
				  (struct perfdata_binary){ map->build_id, record->mode }));

	free(path);
	if (!listed)
		return fail_memory(writer->output->error);
	*rival = map->build_id.size &&
		 build_id_compare(&header->binaries.items[index].build_id, &map->build_id);
	return true;
}

static bool write_mapping(struct perfdata *writer, const struct perf_record *record)
{
	const struct perf_mmap *map = &record->mmap;
	struct text *text = &writer->records.text;
	bool rival, extended;
	size_t start;

	/* Data mappings hold no branch, and llvm-profgen can mistake one for the code's. */
	if (!map->executable)
		return true;
	if (!list_binary(writer, record, &rival))
		return false;
	if (record->mode == MODE_KERNEL && map->start)
		writer->kernel_start = MIN(writer->kernel_start, map->start);
	extended = rival || record->mode != MODE_KERNEL;
	start = begin_record(text, extended ? RECORD_MMAP2 : RECORD_MMAP,
			     record->mode | (rival ? MISC_MMAP_BUILD_ID : 0));
	add_pair(text, map->pid, map->tid);
	add_u64(text, map->start);
	add_u64(text, map->size);
	add_u64(text, map->offset);
	if (extended) {
		struct build_id id = rival ? map->build_id : (struct build_id){ 0 };

		add_u32(text, id.size);
		text_add_bytes(text, id.bytes, BUILD_ID_MAX);
		add_pair(text, PROT_READ | PROT_EXEC, MAP_PRIVATE);
	}
	add_padded(text, map->path, strnlen(map->path, NAME_LENGTH_MAX));
	return end_side_band(writer, record, start);
}

static bool write_task(struct perfdata *writer, const struct perf_record *record)
{
	const struct perf_task *task = &record->task;
	struct text *text = &writer->records.text;
	bool flagged = record->type == RECORD_COMM ? task->exec : task->synthesized;
	/* For a FORK, the same bit says not to copy the parent's mappings. */
	size_t start = begin_record(text, record->type,
				    record->mode | (flagged ? PERF_RECORD_MISC_COMM_EXEC : 0));

	if (record->type == RECORD_COMM) {
		add_pair(text, task->pid, task->tid);
		add_padded(text, task->comm, strnlen(task->comm, NAME_LENGTH_MAX));
	} else {
		add_pair(text, task->pid, task->other_pid);
		add_pair(text, task->tid, task->other_tid);
		add_u64(text, record->has_time ? record->time : 0);
	}
	return end_side_band(writer, record, start);
}

static bool release_exit(struct perfdata *writer, struct held_exit *held)
{
	if (!held || !held->pending)
		return true;
	held->pending = false;
	return write_task(writer, &held->record);
}

/*
 * Trace can arrive after its thread's EXIT, at which perf forgets the thread. So an EXIT waits
 * until the thread's ID is used again, or until the end.
 */
static bool write_record(void *opaque, const struct perf_record *record)
{
	struct perfdata *writer = opaque;
	struct held_exit *held;
	uint64_t tid;

	if (record->type == RECORD_MMAP || record->type == RECORD_MMAP2)
		return write_mapping(writer, record);
	tid = (uint32_t)record->task.tid;
	if (record->type == RECORD_FORK && !release_exit(writer, table_find(&writer->exits, &tid)))
		return false;
	if (record->type != RECORD_EXIT)
		return write_task(writer, record);
	held = table_intern(&writer->exits, &tid);
	if (!held)
		return fail_memory(writer->output->error);
	*held = (struct held_exit){ tid, true, *record };
	return true;
}

/* 0 when memory runs out. */
static uint64_t event_id(struct perfdata_header *header, const struct sample *sample)
{
	for (size_t i = 0; i < header->events.count; i++)
		if (header->events.items[i].event == sample->event)
			return i + 1;
	if (!array_push(&header->events, (struct perfdata_event){ sample->event, sample->period }))
		return 0;
	return header->events.count;
}

static void add_callchain(struct perfdata *writer, const struct sample *sample, size_t count)
{
	struct text *text = &writer->records.text;
	uint64_t kernel_start =
		sample->ip.runtime >= UPPER_HALF ? UPPER_HALF : writer->kernel_start;
	size_t in_kernel = 0;
	bool enters_user;

	while (sample->kernel && in_kernel < count &&
	       sample->callers[in_kernel].runtime >= kernel_start)
		in_kernel++;
	enters_user = sample->kernel && in_kernel < count;
	add_u64(text, 2 + count + enters_user);
	add_u64(text, sample->kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER);
	add_u64(text, sample->ip.runtime);
	for (size_t i = 0; i < count; i++) {
		if (enters_user && i == in_kernel)
			add_u64(text, PERF_CONTEXT_USER);
		add_u64(text, sample->callers[i].runtime);
	}
}

static void add_branch_stack(struct text *text, const struct sample *sample, size_t count)
{
	static const uint64_t types[BRANCH_UNKNOWN + 1] = {
		[BRANCH_JUMP] = PERF_BR_UNCOND,
		[BRANCH_CONDITIONAL] = PERF_BR_COND,
		[BRANCH_INDIRECT] = PERF_BR_IND,
		[BRANCH_CALL] = PERF_BR_CALL,
		[BRANCH_INDIRECT_CALL] = PERF_BR_IND_CALL,
		[BRANCH_RETURN] = PERF_BR_RET,
		[BRANCH_EXCEPTION_RETURN] = PERF_BR_SYSRET,
	};

	add_u64(text, count);
	for (size_t i = 0; i < count; i++) {
		const struct branch *branch = &sample->branches[i];
		uint64_t entry[] = { branch->from.runtime, branch->to.runtime,
				     branch->recorded_flags };

		/* Trace does not tell, and some readers reject a branch that is marked neither way.
		 */
		if (!sample->recorded_branches)
			entry[2] = types[branch->kind] << BRANCH_TYPE_SHIFT | BRANCH_FLAG_PREDICTED;
		text_add_bytes(text, entry, sizeof(entry));
	}
}

static void note_fields(struct perfdata *writer, const struct sample *sample)
{
	struct perfdata_header *header = &writer->header;

	header->sample_type |= (sample->has_time ? SAMPLE_TIME : 0U) |
			       (sample->caller_count ? SAMPLE_CALLCHAIN : 0U) |
			       (sample->branch_count ? SAMPLE_BRANCH_STACK : 0U);
	header->has_kernel |= sample->kernel;
	if (!header->machine && sample->leaf.place)
		header->machine = image_machine(images_at(writer->output->profile->images,
							  place_image(sample->leaf.place)));
}

static bool write_sample(void *opaque, const struct sample *sample)
{
	struct perfdata *writer = opaque;
	struct text *text = &writer->records.text;
	size_t room = RECORD_SIZE_MAX - SAMPLE_FIXED_SIZE;
	size_t callers = MIN(sample->caller_count, room / 8);
	size_t branches = MIN(sample->branch_count, (room - callers * 8) / BRANCH_SIZE);
	uint64_t id = event_id(&writer->header, sample);
	size_t start = begin_record(text, RECORD_SAMPLE, sample->kernel ? MODE_KERNEL : MODE_USER);

	if (!id)
		return fail_memory(writer->output->error);
	note_fields(writer, sample);
	writer->shortened += callers < sample->caller_count || branches < sample->branch_count;
	add_u64(text, id);
	add_u64(text, sample->ip.runtime);
	add_pair(text, sample->thread.pid, sample->thread.tid);
	add_u64(text, time_in_order(writer, sample->has_time, sample->time));
	add_pair(text, sample->cpu, 0);
	add_u64(text, sample->period);
	add_callchain(writer, sample, callers);
	add_branch_stack(text, sample, branches);
	end_record(text, start);
	return spool_drain(&writer->spool, &writer->records, writer->output->error);
}

static void copy_if(bool wanted, struct text *text, struct reader *body, size_t size)
{
	const uint8_t *bytes = read_bytes(body, size);

	if (wanted && bytes)
		text_add_bytes(text, bytes, size);
}

static void copy_record(struct text *text, struct perf_event_header header, struct reader body,
			uint64_t fields)
{
	size_t start = begin_record(text, header.type, header.misc);
	bool is_sample = header.type == RECORD_SAMPLE;

	/* The time is a sample's fourth word, and the third from the end of any other record. */
	copy_if(true, text, &body, is_sample ? 24 : body.left - 24);
	copy_if(fields & SAMPLE_TIME, text, &body, 8);
	copy_if(true, text, &body, 16);
	if (is_sample) {
		struct reader ahead = body;

		copy_if(fields & SAMPLE_CALLCHAIN, text, &body, 8 + 8 * (size_t)read_u64(&ahead));
		copy_if(fields & SAMPLE_BRANCH_STACK, text, &body, body.left);
	}
	end_record(text, start);
}

static bool copy_records(void *opaque, const char *bytes, size_t size)
{
	struct perfdata *writer = opaque;
	struct reader records = reader_of(bytes, size);
	struct perf_event_header header;

	while (records.left) {
		memcpy(&header, &(uint64_t){ read_u64(&records) }, sizeof(header));
		copy_record(outfile_text(writer->output->file), header,
			    read_part(&records, header.size - sizeof(header)),
			    writer->header.sample_type);
	}
	return outfile_drain(writer->output->file);
}

static bool finish(void *opaque)
{
	struct perfdata *writer = opaque;
	const struct output *output = writer->output;

	if (!writer->header.events.count)
		return fail(output->error, ERROR_EMPTY,
			    "there are no samples to write; for full trace, make some with "
			    "--itrace=i10000il64");
	for (size_t i = 0; i < writer->exits.count; i++)
		if (!release_exit(writer, table_at(&writer->exits, i)))
			return false;
	if (writer->shortened)
		notes_add(output->notes, NOTE_LOSS, "sample-too-large",
			  "%" PRIu64 " samples lost their oldest history, since a record holds "
			  "64 KiB; ask for at most 2500 branches with --itrace",
			  writer->shortened);
	perfdata_header_begin(&writer->header, writer->output->file);
	return spool_replay(&writer->spool, &writer->records, copy_records, writer,
			    output->error) &&
	       perfdata_header_end(&writer->header, writer->output->file) &&
	       outfile_commit(writer->output->file);
}

const struct format perfdata_format = {
	.name = "perfdata",
	.extension = ".data",
	.needs = NEEDS_CALLERS | NEEDS_BRANCHES | NEEDS_TRACE_SAMPLES,
	.is_binary = true,
	.one_recording = true,
	.writer_size = sizeof(struct perfdata),
	.one_file = true,
	.file_flags = OUTFILE_PATCHED,
	.open = open_writer,
	.record = write_record,
	.sample = write_sample,
	.finish = finish,
	.close = close_writer,
};
