/* A record's bytes to its fields, which depend on the events in the header. */
#include "perf/perf_internal.h"

#include <sys/sysmacros.h>

enum {
	MISC_MODE = 7,
	MISC_FLAG = 1 << 13, /* data mapping, exec, switch out or synthesized fork, by the type */
	MISC_MMAP_BUILD_ID = 1 << 14,
	PROTECTION_EXECUTE = 4,
	PROTECTION_JIT_SYMBOLS = 0x4000, /* simpleperf's, for the code of Android's JIT */
	FLAG_HUGETLB = 0x40000,
	REGISTERS_64_BIT = 2,
};

enum {
	BRANCH_HW_INDEX = 1 << 17,
	BRANCH_COUNTERS = 1 << 19
};

#define TRAILER_FIELDS                                                                             \
	(SAMPLE_TID | SAMPLE_TIME | SAMPLE_ID | SAMPLE_STREAM_ID | SAMPLE_CPU | SAMPLE_IDENTIFIER)

/* The size of the 8-byte fields that `mask` selects. */
static uint64_t size_of_fields(uint64_t mask)
{
	return 8 * (uint64_t)__builtin_popcountll(mask);
}

/* Events may differ in their fields, but they all keep their ID in the same position. */
static const struct perf_event *find_event(const struct perf_header *header,
					   const struct perf_record *record)
{
	const struct perf_event *first = header->events.items, *event;
	uint64_t type = first->sample_type, id;
	struct reader body = record->body;

	if (header->events.count == 1 || !(type & (SAMPLE_IDENTIFIER | SAMPLE_ID)))
		return first;
	if (record->type == RECORD_SAMPLE) {
		if (!(type & SAMPLE_IDENTIFIER))
			read_bytes(&body, size_of_fields(type & (SAMPLE_IP | SAMPLE_TID |
								 SAMPLE_TIME | SAMPLE_ADDR)));
	} else if (type & SAMPLE_IDENTIFIER) {
		read_bytes(&body, body.left - 8);
	} else {
		read_bytes(&body, body.left - size_of_fields(type & (SAMPLE_ID | SAMPLE_STREAM_ID |
								     SAMPLE_CPU)));
	}
	id = read_u64(&body);
	event = perf_header_event(header, id);
	/* The records that perf makes up have no ID, and the first event's layout. */
	return event ? event : id == 0 || record->type != RECORD_SAMPLE ? first : NULL;
}

/* The fields that a sample shares with the trailer of any other record. */
static void read_identity(struct reader *reader, uint64_t type, struct perf_record *record)
{
	if (type & SAMPLE_TID) {
		record->pid = read_i32(reader);
		record->tid = read_i32(reader);
	}
	if (type & SAMPLE_TIME) {
		record->time = read_u64(reader);
		record->has_time = true;
	}
	read_bytes(reader, size_of_fields(type & (SAMPLE_ADDR | SAMPLE_ID | SAMPLE_STREAM_ID)));
	if (type & SAMPLE_CPU)
		record->cpu = (int32_t)read_u64(reader);
}

static const char *identify(const struct perf_header *header, const uint8_t *bytes, size_t size,
			    struct perf_record *record, struct reader *rest)
{
	struct reader reader = reader_of(bytes, size);
	uint64_t type;

	*record =
		(struct perf_record){ .type = read_u32(&reader), .pid = -1, .tid = -1, .cpu = -1 };
	record->misc = read_u16(&reader);
	record->mode = record->misc & MISC_MODE;
	read_u16(&reader);
	*rest = record->body = reader;
	if (record->type >= RECORD_ATTR)
		return NULL;
	record->event = header->events.count ? find_event(header, record) : NULL;
	if (!record->event)
		return "belongs to no event";
	type = record->event->sample_type;
	if (record->type == RECORD_SAMPLE) {
		read_bytes(&reader, size_of_fields(type & SAMPLE_IDENTIFIER));
		record->sample.ip = type & SAMPLE_IP ? read_u64(&reader) : 0;
		read_identity(&reader, type, record);
		*rest = reader;
	} else if (record->event->sample_id_all) {
		/* The body keeps the trailer, since perf leaves it out of some records of its own.
		 */
		read_bytes(&reader, reader.left - size_of_fields(type & TRAILER_FIELDS));
		read_identity(&reader, type & TRAILER_FIELDS, record);
	}
	return reader.overrun ? "is too short for its fields" : NULL;
}

const char *perf_record_identify(const struct perf_header *header, const uint8_t *bytes,
				 size_t size, struct perf_record *record)
{
	struct reader rest;

	return identify(header, bytes, size, record, &rest);
}

static struct reader read_list(struct reader *reader, uint64_t count, uint64_t item_size)
{
	const uint8_t *items = read_items(reader, count, item_size);

	return reader_of(items, items ? (size_t)(count * item_size) : 0);
}

static struct reader read_counters(struct reader *reader, uint64_t format)
{
	uint64_t count = format & READ_GROUP ? read_u64(reader) : 1;
	struct reader counters;

	read_bytes(reader, size_of_fields(format & (READ_TIME_ENABLED | READ_TIME_RUNNING)));
	counters = read_list(reader, count, 8 + size_of_fields(format & (READ_ID | READ_LOST)));
	return format & READ_GROUP ? counters : reader_of(NULL, 0);
}

static struct reader read_registers(struct reader *reader, uint64_t mask)
{
	uint64_t abi = read_u64(reader);
	struct reader values = read_list(reader, abi ? size_of_fields(mask) : 0, 1);

	return abi == REGISTERS_64_BIT ? values : reader_of(NULL, 0);
}

static void parse_sample(struct reader *reader, const struct perf_event *event,
			 struct perf_sample *sample)
{
	uint64_t type = event->sample_type;

	sample->period = type & SAMPLE_PERIOD ? read_u64(reader)
			 : event->frequency   ? 1
					      : event->period;
	sample->counters =
		type & SAMPLE_READ ? read_counters(reader, event->read_format) : reader_of(NULL, 0);
	sample->callchain = read_list(reader, type & SAMPLE_CALLCHAIN ? read_u64(reader) : 0, 8);
	if (type & SAMPLE_RAW)
		read_bytes(reader, read_u32(reader));
	sample->branches = sample->aux = sample->registers = sample->stack = reader_of(NULL, 0);
	sample->has_stack = false;
	if (type & SAMPLE_BRANCH_STACK) {
		uint64_t count = read_u64(reader);

		read_bytes(reader, size_of_fields(event->branch_sample_type & BRANCH_HW_INDEX));
		sample->branches = read_list(reader, count, 24);
		read_items(reader, count,
			   size_of_fields(event->branch_sample_type & BRANCH_COUNTERS));
	}
	if (type & SAMPLE_REGS_USER)
		sample->registers = read_registers(reader, event->regs_user);
	if (type & SAMPLE_STACK_USER) {
		uint64_t size = read_u64(reader), filled;

		sample->stack = read_list(reader, size, 1);
		filled = size ? read_u64(reader) : 0;
		sample->stack.left = (size_t)MIN(filled, sample->stack.left);
		sample->has_stack = size > 0;
	}
	read_bytes(reader, type & (SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT) ? 8 : 0);
	read_bytes(reader, size_of_fields(type & (SAMPLE_DATA_SRC | SAMPLE_TRANSACTION)));
	if (type & SAMPLE_REGS_INTR)
		read_registers(reader, event->regs_intr);
	read_bytes(reader, size_of_fields(type & (SAMPLE_PHYS_ADDR | SAMPLE_CGROUP |
						  SAMPLE_DATA_PAGE_SIZE | SAMPLE_CODE_PAGE_SIZE)));
	if (type & SAMPLE_AUX)
		sample->aux = read_list(reader, read_u64(reader), 1);
}

static void parse_mmap(struct reader *reader, struct perf_record *record)
{
	struct perf_mmap *mmap = &record->mmap;

	*mmap = (struct perf_mmap){ .pid = read_i32(reader),
				    .executable = !(record->misc & MISC_FLAG) };
	mmap->tid = read_i32(reader);
	mmap->start = read_u64(reader);
	mmap->size = read_u64(reader);
	mmap->offset = read_u64(reader);
	if (record->type == RECORD_MMAP2) {
		struct reader file = read_part(reader, 4 + BUILD_ID_MAX);
		uint32_t first = read_u32(&file), protection = read_u32(reader);

		if (record->misc & MISC_MMAP_BUILD_ID) {
			mmap->build_id =
				build_id_of(read_bytes(&file, BUILD_ID_MAX), (uint8_t)first);
		} else {
			mmap->device = makedev(first, read_u32(&file));
			mmap->inode = read_u64(&file);
			mmap->generation = read_u64(&file);
		}
		/* perf leaves the protection out of its kernel mappings. */
		if (protection)
			mmap->executable =
				protection & (PROTECTION_EXECUTE | PROTECTION_JIT_SYMBOLS);
		mmap->huge_pages = read_u32(reader) & FLAG_HUGETLB;
	}
	mmap->path = read_string(reader);
}

static void parse_task(struct reader *reader, struct perf_record *record)
{
	struct perf_task *task = &record->task;
	bool flag = record->misc & MISC_FLAG;

	*task = (struct perf_task){
		.pid = record->pid, .tid = record->tid, .other_pid = -1, .other_tid = -1
	};
	switch (record->type) {
	case RECORD_FORK:
	case RECORD_EXIT:
		task->pid = read_i32(reader);
		task->other_pid = read_i32(reader);
		task->tid = read_i32(reader);
		task->other_tid = read_i32(reader);
		task->synthesized = flag;
		break;
	case RECORD_SWITCH_CPU_WIDE:
		task->other_pid = read_i32(reader);
		task->other_tid = read_i32(reader);
		/* fall through */
	case RECORD_SWITCH:
		task->switch_out = flag;
		break;
	default:
		task->pid = read_i32(reader);
		task->tid = read_i32(reader);
		task->exec = flag;
		if (record->type == RECORD_COMM)
			task->comm = read_string(reader);
	}
}

static void parse_auxtrace(struct reader *reader, struct perf_auxtrace *auxtrace)
{
	auxtrace->size = read_u64(reader);
	auxtrace->offset = read_u64(reader);
	read_u64(reader);
	auxtrace->buffer = read_u32(reader);
	auxtrace->tid = read_i32(reader);
	auxtrace->cpu = read_i32(reader);
}

const char *perf_record_parse(const struct perf_header *header, const uint8_t *bytes, size_t size,
			      struct perf_record *record)
{
	struct reader reader;
	const char *fault = identify(header, bytes, size, record, &reader);

	if (fault)
		return fault;
	switch (record->type) {
	case RECORD_SAMPLE:
		parse_sample(&reader, record->event, &record->sample);
		break;
	case RECORD_MMAP:
	case RECORD_MMAP2:
		parse_mmap(&reader, record);
		break;
	case RECORD_COMM:
	case RECORD_FORK:
	case RECORD_EXIT:
	case RECORD_ITRACE_START:
	case RECORD_SWITCH:
	case RECORD_SWITCH_CPU_WIDE:
		parse_task(&reader, record);
		break;
	case RECORD_CALLCHAIN_DEFERRED:
		record->deferred.cookie = read_u64(&reader);
		record->deferred.callchain = read_list(&reader, read_u64(&reader), 8);
		break;
	case RECORD_AUX:
		record->aux.offset = read_u64(&reader);
		record->aux.size = read_u64(&reader);
		record->aux.flags = read_u64(&reader);
		break;
	case RECORD_AUXTRACE:
		parse_auxtrace(&reader, &record->auxtrace);
		break;
	case RECORD_LOST:
		read_u64(&reader);
		/* fall through */
	case RECORD_LOST_SAMPLES:
		record->lost = read_u64(&reader);
		break;
	case RECORD_AUX_OUTPUT_HW_ID:
		record->hardware_id = read_u64(&reader);
		break;
	default:
		break;
	}
	return reader.overrun ? "is too short for its fields" : NULL;
}
