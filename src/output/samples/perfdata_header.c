/* All of a perf.data file but its records: the header, the events and the features. */
#include "output/samples/samples_internal.h"

#include <elf.h>
#include <linux/perf_event.h>

enum {
	FILE_HEADER_SIZE = 104,
	DATA_SIZE_OFFSET = 48,
	SECTION_SIZE = 16,
	/* An old size, which has all that is needed and which every reader accepts. */
	ATTRIBUTE_SIZE = PERF_ATTR_SIZE_VER5,
	MISC_BUILD_ID_SIZE = 1 << 15,
};

static void add_attribute(const struct perfdata_header *header, size_t index, struct text *text)
{
	const struct perfdata_event *event = &header->events.items[index];
	bool tracks = index == 0; /* the side-band records carry the first event's ID */
	struct perf_event_attr attribute = {
		.type = event->event->type,
		.size = ATTRIBUTE_SIZE,
		.config = event->event->config,
		.sample_period = event->period,
		.sample_type = header->sample_type,
		.exclude_kernel = !header->has_kernel,
		.mmap = tracks,
		.mmap2 = tracks,
		.comm = tracks,
		.comm_exec = tracks,
		.task = tracks,
		.sample_id_all = true,
		.branch_sample_type =
			header->sample_type & SAMPLE_BRANCH_STACK ? PERF_SAMPLE_BRANCH_ANY : 0,
	};

	text_add_bytes(text, &attribute, ATTRIBUTE_SIZE);
}

static void add_string(struct text *text, const char *string)
{
	add_u32(text, (uint32_t)padded_size(strlen(string)));
	add_padded(text, string, strlen(string));
}

static void add_build_ids(const struct perfdata_header *header, struct text *text)
{
	for (size_t i = 0; i < header->binaries.count; i++) {
		const struct perfdata_binary *binary = &header->binaries.items[i];
		const char *path = names_at(&header->paths, i);
		struct perf_event_header record = {
			.misc = (uint16_t)(binary->mode | MISC_BUILD_ID_SIZE),
			.size = (uint16_t)(sizeof(record) + 4 + BUILD_ID_MAX + 4 +
					   padded_size(strlen(path))),
		};

		if (!binary->build_id.size)
			continue;
		text_add_bytes(text, &record, sizeof(record));
		add_u32(text, UINT32_MAX); /* the host, not a guest */
		text_add_bytes(text, binary->build_id.bytes, BUILD_ID_MAX);
		add_u32(text, binary->build_id.size);
		add_padded(text, path, strlen(path));
	}
}

static void add_architecture(const struct perfdata_header *header, struct text *text)
{
	add_string(text, header->machine == EM_X86_64 ? "x86_64"
			 : header->machine == EM_ARM  ? "arm"
						      : "aarch64");
}

static void add_event_names(const struct perfdata_header *header, struct text *text)
{
	add_u32(text, (uint32_t)header->events.count);
	add_u32(text, ATTRIBUTE_SIZE);
	for (size_t i = 0; i < header->events.count; i++) {
		add_attribute(header, i, text);
		add_u32(text, 1);
		add_string(text, header->events.items[i].event->name);
		add_u64(text, i + 1);
	}
}

enum feature_bit {
	FEATURE_BUILD_ID = 2,
	FEATURE_ARCH = 6,
	FEATURE_EVENT_DESC = 12,
	FEATURE_BRANCH_STACK = 15,
};

static const struct feature {
	enum feature_bit bit;
	void (*add)(const struct perfdata_header *header, struct text *text);
} features[] = {
	{ FEATURE_BUILD_ID, add_build_ids },
	{ FEATURE_ARCH, add_architecture },
	{ FEATURE_EVENT_DESC, add_event_names },
	{ FEATURE_BRANCH_STACK, NULL },
};

static uint64_t feature_mask(const struct perfdata_header *header)
{
	uint64_t mask = 1 << FEATURE_EVENT_DESC;

	for (size_t i = 0; i < header->binaries.count; i++)
		if (header->binaries.items[i].build_id.size)
			mask |= 1 << FEATURE_BUILD_ID;
	if (header->machine == EM_AARCH64 || header->machine == EM_ARM ||
	    header->machine == EM_X86_64)
		mask |= 1 << FEATURE_ARCH;
	if (header->sample_type & SAMPLE_BRANCH_STACK)
		mask |= 1 << FEATURE_BRANCH_STACK;
	return mask;
}

void perfdata_header_begin(struct perfdata_header *header, struct outfile *file)
{
	struct text *text = outfile_text(file);
	uint64_t count = header->events.count;
	uint64_t attributes_offset = FILE_HEADER_SIZE + count * sizeof(uint64_t);
	uint64_t attributes_size = count * (ATTRIBUTE_SIZE + SECTION_SIZE);

	header->data_offset = attributes_offset + attributes_size;
	text_add(text, "PERFILE2");
	add_u64(text, FILE_HEADER_SIZE);
	add_u64(text, ATTRIBUTE_SIZE + SECTION_SIZE);
	add_u64(text, attributes_offset);
	add_u64(text, attributes_size);
	add_u64(text, header->data_offset);
	/* The size of the data, which comes later, and the obsolete section of event types. */
	text_add_bytes(text, (uint64_t[3]){ 0 }, sizeof(uint64_t[3]));
	text_add_bytes(text, (uint64_t[4]){ feature_mask(header) }, sizeof(uint64_t[4]));
	for (size_t i = 0; i < count; i++)
		add_u64(text, i + 1);
	for (size_t i = 0; i < count; i++) {
		add_attribute(header, i, text);
		add_u64(text, FILE_HEADER_SIZE + i * sizeof(uint64_t));
		add_u64(text, sizeof(uint64_t));
	}
}

bool perfdata_header_end(const struct perfdata_header *header, struct outfile *file)
{
	struct text *text = outfile_text(file), bodies = { 0 };
	uint64_t mask = feature_mask(header);
	uint64_t data_size = outfile_size(file) - header->data_offset;
	uint64_t bodies_offset =
		outfile_size(file) + (uint64_t)__builtin_popcountll(mask) * SECTION_SIZE;

	for (size_t i = 0; i < COUNT_OF(features); i++) {
		size_t start = bodies.count;

		if (!(mask >> features[i].bit & 1))
			continue;
		if (features[i].add)
			features[i].add(header, &bodies);
		add_u64(text, bodies_offset + start);
		add_u64(text, bodies.count - start);
	}
	text_add_bytes(text, bodies.items, bodies.count);
	text->failed |= bodies.failed;
	text_free(&bodies);
	return outfile_patch(file, DATA_SIZE_OFFSET, &data_size, sizeof(data_size));
}

void perfdata_header_free(struct perfdata_header *header)
{
	array_free(&header->events);
	array_free(&header->binaries);
	names_free(&header->paths);
}
