#include "perf/header.h"

#include <inttypes.h>

enum {
	PIPE_HEADER_SIZE = 16,
	OLD_HEADER_SIZE = 72,
	HEADER_SIZE = 104,
	FIRST_ATTR_SIZE = 64,
	SECTION_SIZE = 16
};

struct event_id {
	uint64_t id;
	size_t event;
};

struct file_section {
	uint64_t offset, size;
};

static struct file_section read_section(struct reader *reader)
{
	uint64_t offset = read_u64(reader);

	return (struct file_section){ offset, read_u64(reader) };
}

static enum branch_record branch_record_of(uint64_t type)
{
	enum {
		ANY = 1 << 3,
		CALL_STACK = 1 << 11,
		/* Calls, returns, transactions, conditional branches and indirect jumps. */
		SOME_KINDS = 0x7f << 4 | 3 << 12
	};

	return type & CALL_STACK		    ? BRANCHES_OPEN_CALLS
	       : type & SOME_KINDS && !(type & ANY) ? BRANCHES_FILTERED
						    : BRANCHES_ALL;
}

/* An attribute may be of any size: the fields that an old one lacks read as 0. */
static struct perf_event parse_attr(struct reader attr)
{
	struct perf_event event = { .type = read_u32(&attr) };
	uint64_t flags;
	uint32_t aux_action;

	read_u32(&attr);
	event.config = read_u64(&attr);
	event.period = read_u64(&attr);
	event.sample_type = read_u64(&attr);
	event.read_format = read_u64(&attr);
	flags = read_u64(&attr);
	event.inherit = flags >> 1 & 1;
	event.exclude_user = flags >> 4 & 1;
	event.exclude_kernel = flags >> 5 & 1;
	event.frequency = flags >> 10 & 1;
	event.sample_id_all = flags >> 18 & 1;
	event.copies_stack = flags >> 22 & 1 && event.sample_type & SAMPLE_STACK_USER;
	event.defers_callchains = flags >> 38 & 1;
	read_bytes(&attr, 16);
	event.config2 = read_u64(&attr);
	event.branch_sample_type = read_u64(&attr);
	event.branches = branch_record_of(event.branch_sample_type);
	event.regs_user = read_u64(&attr);
	read_u64(&attr);
	event.regs_intr = read_u64(&attr);
	event.max_stack = (uint16_t)(read_u64(&attr) >> 32);
	event.aux_sample_size = read_u32(&attr);
	aux_action = read_u32(&attr);
	event.aux_pause = aux_action >> 1 & 1;
	event.aux_resume = aux_action >> 2 & 1;
	return event;
}

static bool add_event(struct perf_header *header, struct perf_event event, struct reader ids,
		      const char *name, struct error *error)
{
	if (header->events.count == MAX_EVENTS)
		return fail(error, ERROR_INPUT, "%s: has more events than the limit of %d", name,
			    MAX_EVENTS);
	if (!array_push(&header->events, event))
		return fail_memory(error);
	header->timed |= (event.sample_type & SAMPLE_TIME) != 0;
	while (ids.left >= 8) {
		struct event_id *entry =
			table_intern(&header->event_ids, &(uint64_t){ read_u64(&ids) });

		if (!entry)
			return fail_memory(error);
		entry->event = header->events.count - 1;
	}
	return true;
}

struct perf_event *perf_header_event(const struct perf_header *header, uint64_t id)
{
	const struct event_id *entry = table_find(&header->event_ids, &id);

	return entry ? &header->events.items[entry->event] : NULL;
}

static bool view_section(struct source *source, struct file_section section, struct reader *reader,
			 struct error *error)
{
	const uint8_t *bytes;

	if (section.size > MAX_SECTION_SIZE)
		return fail(error, ERROR_INPUT,
			    "%s: the header section at byte %" PRIu64
			    " is larger than the limit of %d MiB",
			    source->name, section.offset, MAX_SECTION_SIZE >> 20);
	bytes = source_view(source, section.size ? section.offset : 0, (size_t)section.size, error);
	*reader = reader_of(bytes, (size_t)section.size);
	return bytes != NULL;
}

static bool read_events(struct perf_header *header, struct source *source,
			struct file_section attrs, uint64_t entry_size, struct error *error)
{
	uint64_t id_bytes = 0;

	if (entry_size < FIRST_ATTR_SIZE + SECTION_SIZE)
		return fail(error, ERROR_INPUT,
			    "%s: damaged header: the attribute size at byte 16 is %" PRIu64,
			    source->name, entry_size);
	for (uint64_t i = 0; i < attrs.size / entry_size; i++) {
		struct reader entry, ids;
		struct perf_event event;
		struct file_section id_section;

		if (!view_section(
			    source,
			    (struct file_section){ attrs.offset + i * entry_size, entry_size },
			    &entry, error))
			return false;
		event = parse_attr(read_part(&entry, entry_size - SECTION_SIZE));
		id_section = read_section(&entry);
		if (!view_section(source, id_section, &ids, error))
			return false;
		id_bytes += ids.left;
		if (id_bytes > source->size)
			return fail(
				error, ERROR_INPUT,
				"%s: damaged header: the events' ID lists overlap at byte %" PRIu64,
				source->name, id_section.offset);
		if (!add_event(header, event, ids, source->name, error))
			return false;
	}
	return true;
}

static bool add_feature(struct perf_header *header, uint64_t feature, struct reader reader,
			const char *name, struct notes *notes, struct error *error)
{
	if (!reader.overrun && !perf_feature_parse(header, feature, &reader))
		return fail_memory(error);
	if (reader.overrun)
		notes_add(notes, feature == FEATURE_BUILD_ID ? NOTE_LOSS : NOTE_WARNING,
			  "damaged-feature",
			  "%s: header feature %" PRIu64 "%s is damaged or cut short", name, feature,
			  feature == FEATURE_BUILD_ID ? ", the build IDs," : "");
	return true;
}

/* Only what lies beyond every section can be told from them. */
static bool check_end(struct source *source, uint64_t end, struct notes *notes, struct error *error)
{
	struct reader rest;

	if (end >= source->size)
		return true;
	if (!view_section(source, (struct file_section){ end, MIN(source->size - end, 8) }, &rest,
			  error))
		return false;
	if (rest.left == 8 && memcmp(rest.at, "PERFILE2", 8) == 0)
		return fail(error, ERROR_INPUT,
			    "%s: another recording follows at byte %" PRIu64
			    "; join recordings with tar, not cat",
			    source->name, end);
	notes_add(notes, NOTE_LOSS, "trailing-bytes",
		  "%s: the recording ends at byte %" PRIu64 ", and the %" PRIu64
		  " bytes after it are not used",
		  source->name, end, source->size - end);
	return true;
}

/* `end` is that of the sections so far. */
static bool read_features(struct perf_header *header, struct source *source,
			  const uint64_t present[4], uint64_t end, struct notes *notes,
			  struct error *error)
{
	uint64_t position = header->data_end;

	for (unsigned feature = 0; feature < 256; feature++) {
		struct reader reader;
		struct file_section section;

		if (!(present[feature / 64] >> feature % 64 & 1))
			continue;
		if (!range_fits(position, SECTION_SIZE, source->size)) {
			notes_add(notes, NOTE_LOSS, "truncated",
				  "%s: cut short at byte %" PRIu64
				  ", after its records: build IDs and event names are lost",
				  source->name, source->size);
			return true;
		}
		if (!view_section(source, (struct file_section){ position, SECTION_SIZE }, &reader,
				  error))
			return false;
		position += SECTION_SIZE;
		section = read_section(&reader);
		end = range_fits(section.offset, section.size, source->size)
			      ? MAX(MAX(end, position), section.offset + section.size)
			      : source->size;
		if (feature == FEATURE_SIMPLEPERF_FIRST_MAPS &&
		    range_fits(section.offset, section.size, source->size)) {
			header->first_maps_start = section.offset;
			header->first_maps_end = section.offset + section.size;
		}
		if (feature == FEATURE_SIMPLEPERF_BRANCH_LIST) {
			header->branch_list_start = MIN(section.offset, source->size);
			header->branch_list_end =
				header->branch_list_start +
				MIN(section.size, source->size - header->branch_list_start);
		}
		if (!perf_feature_is_used(feature))
			continue;
		reader.overrun = section.size > MAX_SECTION_SIZE ||
				 !range_fits(section.offset, section.size, source->size);
		if (!reader.overrun && !view_section(source, section, &reader, error))
			return false;
		if (!add_feature(header, feature, reader, source->name, notes, error))
			return false;
	}
	return check_end(source, end, notes, error);
}

static bool check_magic(struct reader *reader, const char *name, struct error *error)
{
	size_t size = MIN(reader->left, 8);
	const uint8_t *magic = read_bytes(reader, size);

	if (!size)
		return fail(error, ERROR_INPUT, "%s: the file is empty", name);
	if (memcmp(magic, "PERFILE2", size) == 0)
		return true;
	if (size == 8 && memcmp(magic, "2ELIFREP", size) == 0)
		return fail(error, ERROR_INPUT,
			    "%s: recorded on a big-endian machine, which is not supported", name);
	if (size == 8 && memcmp(magic, "PERFFILE", size) == 0)
		return fail(error, ERROR_INPUT,
			    "%s: is in perf's first file format, which is not supported", name);
	return fail(error, ERROR_INPUT, "%s: not a perf.data file: it does not begin with PERFILE2",
		    name);
}

bool perf_header_read(struct perf_header *header, struct source *source, struct notes *notes,
		      struct error *error)
{
	struct file_section attrs, data;
	uint64_t size, attr_size, features[4];
	struct reader reader;

	header->event_ids = TABLE_OF(struct event_id, event);
	header->binaries = TABLE_OF(struct perf_binary, build_id);
	header->jit_names = TABLE_OF(struct perf_jit_names, first_symbol);
	if (!source_await(source, PIPE_HEADER_SIZE, error) ||
	    !view_section(source, (struct file_section){ 0, MIN(source->size, HEADER_SIZE) },
			  &reader, error) ||
	    !check_magic(&reader, source->name, error))
		return false;
	size = read_u64(&reader);
	header->data_end = source->size;
	if (size == PIPE_HEADER_SIZE) {
		header->piped = true;
		header->data_start = size;
		return true;
	}
	/* Its build IDs come last. */
	if (source->stream)
		return source_spool(source, error) &&
		       perf_header_read(header, source, notes, error);
	attr_size = read_u64(&reader);
	attrs = read_section(&reader);
	data = read_section(&reader);
	read_section(&reader);
	for (size_t i = 0; i < COUNT_OF(features); i++)
		features[i] = size == OLD_HEADER_SIZE ? 0 : read_u64(&reader);
	if (reader.overrun)
		return fail(error, ERROR_INPUT,
			    "%s: cut short: it ends at byte %" PRIu64 ", inside its header",
			    source->name, source->size);
	if (!read_events(header, source, attrs, attr_size, error))
		return false;
	header->directory = features[0] >> FEATURE_DIRECTORY & 1;
	header->data_start = MIN(data.offset, source->size);
	header->cut_short = !range_fits(data.offset, data.size, source->size);
	if (header->cut_short) {
		notes_add(notes, NOTE_LOSS, "truncated",
			  "%s: cut short: it ends at byte %" PRIu64
			  ", but its header promises %" PRIu64
			  " bytes of records from byte %" PRIu64
			  "; what came before the cut is used",
			  source->name, source->size, data.size, data.offset);
		return true;
	}
	/* With --decode-etm, simpleperf keeps no records. */
	if (data.size == 0 &&
	    !(features[FEATURE_SIMPLEPERF_BRANCH_LIST / 64] >> FEATURE_SIMPLEPERF_BRANCH_LIST % 64 &
	      1)) {
		notes_add(notes, NOTE_LOSS, "unfinished",
			  "%s: perf did not finish this recording (its data size is 0); the "
			  "records are read to the end of the file, and there are no build IDs",
			  source->name);
		return true;
	}
	header->data_end = data.offset + data.size;
	return read_features(header, source, features,
			     MAX(header->data_end, attrs.offset + attrs.size), notes, error);
}

static bool update_event(struct perf_header *header, struct reader body)
{
	enum {
		UPDATE_NAME = 2
	};
	uint64_t kind = read_u64(&body);
	struct perf_event *event = perf_header_event(header, read_u64(&body));

	if (kind != UPDATE_NAME || !event)
		return true;
	event->name = names_intern(&header->names, read_string(&body));
	return event->name != NULL;
}

static bool add_event_ids(struct perf_header *header, struct reader body)
{
	for (uint64_t count = read_u64(&body); count && body.left >= 16; count--) {
		uint64_t event = read_u64(&body), id = read_u64(&body);
		struct event_id *entry =
			event < header->events.count ? table_intern(&header->event_ids, &id) : NULL;

		if (entry)
			entry->event = (size_t)event;
		else if (event < header->events.count)
			return false;
	}
	return true;
}

bool perf_header_add_record(struct perf_header *header, const struct perf_record *record,
			    const char *name, struct notes *notes, struct error *error)
{
	struct reader body = record->body, attr = body;
	uint64_t value;

	switch (record->type) {
	case RECORD_ATTR:
		read_u32(&attr);
		value = read_u32(&attr);
		attr = read_part(&body, value ? value : FIRST_ATTR_SIZE);
		if (body.overrun)
			return fail(error, ERROR_INPUT,
				    "%s: the event attribute at byte %" PRIu64
				    " is larger than its record",
				    name, record->position);
		return add_event(header, parse_attr(attr), body, name, error);
	case RECORD_FEATURE:
		value = read_u64(&body);
		return add_feature(header, value, body, name, notes, error);
	case RECORD_BUILD_ID:
		return perf_feature_parse_build_id(header, record->misc, &body) ||
		       fail_memory(error);
	case RECORD_SIMPLEPERF_EVENT_IDS:
		return add_event_ids(header, body) || fail_memory(error);
	case RECORD_EVENT_UPDATE:
		return update_event(header, body) || fail_memory(error);
	default:
		return true;
	}
}

static const char *default_name(struct perf_header *header, const struct perf_event *event)
{
	static const char *const known[2][6] = {
		{ "cycles", "instructions", "cache-references", "cache-misses", "branches",
		  "branch-misses" },
		{ "cpu-clock", "task-clock", "page-faults", "context-switches", "cpu-migrations",
		  "minor-faults" },
	};
	char name[64];

	if (event->type < COUNT_OF(known) && event->config < COUNT_OF(known[0]))
		snprintf(name, sizeof(name), "%s%s", known[event->type][event->config],
			 event->exclude_kernel ? ":u"
			 : event->exclude_user ? ":k"
					       : "");
	else
		snprintf(name, sizeof(name), "type%" PRIu32 "/config=0x%" PRIx64 "/", event->type,
			 event->config);
	return names_intern(&header->names, name);
}

bool perf_header_finish(struct perf_header *header, const char *name, struct error *error)
{
	if (!header->events.count)
		return fail(error, ERROR_INPUT, "%s: %s", name,
			    header->piped ? "cut short: it ends before its first event attribute"
					  : "damaged header: it lists no events");
	array_each(event, &header->events)
		if ((!event->name || !*event->name) && !(event->name = default_name(header, event)))
			return fail_memory(error);
	array_each(event, &header->events) {
		array_each(other, &header->events)
			event->has_twin |= other->type == event->type &&
					   other->config == event->config &&
					   other->name != event->name && !other->aux_resume;
	}
	return true;
}

void perf_header_free(struct perf_header *header)
{
	array_free(&header->events);
	table_free(&header->event_ids);
	table_free(&header->binaries);
	table_free(&header->jit_names);
	array_free(&header->symbols);
	names_free(&header->names);
}
