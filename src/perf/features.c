/* The optional sections of a recording's header. */
#include "base/path.h"
#include "base/text.h"
#include "perf/header.h"

#include <elf.h>

enum {
	MISC_BUILD_ID_SIZE = 1 << 15
};

static const char kernel[] = "[kernel.kallsyms]";

static const char *read_counted_string(struct reader *reader)
{
	struct reader string = read_part(reader, read_u32(reader));

	return read_string(&string);
}

struct perf_binary *perf_feature_binary(struct perf_header *header, const char *path)
{
	path = names_intern(&header->names, path);
	return path ? table_intern(&header->binaries, &path) : NULL;
}

static bool is_module(const char *path)
{
	for (const char *at = path_file_name(path); (at = strstr(at, ".ko")); at++)
		if (!at[3] || at[3] == '.')
			return true;
	return strncmp(path, "bpf_", 4) == 0;
}

static bool suggest_kernel(struct perf_header *header, struct build_id id)
{
	struct perf_binary *binary = perf_feature_binary(header, kernel);

	if (binary && !binary->build_id.size)
		binary->build_id = id;
	return binary != NULL;
}

bool perf_feature_parse_build_id(struct perf_header *header, uint16_t misc, struct reader *body)
{
	struct perf_binary *binary;
	const uint8_t *bytes;
	const char *path;
	uint8_t size;

	read_u32(body);
	bytes = read_bytes(body, BUILD_ID_MAX);
	size = (uint8_t)read_u32(body);
	path = read_string(body);
	if (body->overrun || (misc & 7) >= MODE_GUEST_KERNEL)
		return true;
	binary = perf_feature_binary(header, path);
	if (!binary)
		return false;
	binary->build_id = build_id_of(bytes, misc & MISC_BUILD_ID_SIZE ? size : BUILD_ID_MAX);
	header->has_build_ids = true;
	/* perf names the kernel by its vmlinux when it has found one. */
	return (misc & 7) != MODE_KERNEL || *path == '[' || is_module(path) ||
	       suggest_kernel(header, binary->build_id);
}

bool perf_feature_describe(struct perf_header *header, struct perf_mmap *mmap)
{
	/* The kernel's mapping has a symbol after its name, and its build ID does not. */
	struct perf_binary *binary = perf_feature_binary(
		header, strncmp(mmap->path, kernel, strlen(kernel)) == 0 ? kernel : mmap->path);

	if (!binary)
		return false;
	if (!mmap->build_id.size)
		mmap->build_id = binary->build_id;
	binary->mapped_without_id |= !mmap->build_id.size && mmap->executable && mmap->pid != -1;
	mmap->module_text_offset = binary->module_text_offset;
	mmap->executable |= binary->is_bytecode;
	mmap->symbols = binary->end_symbol ? header->symbols.items + binary->first_symbol : NULL;
	mmap->symbol_count = binary->end_symbol - binary->first_symbol;
	mmap->symbol_bias =
		binary->origin == ORIGIN_RUN_TIME
			? 0
			: mmap->start - (binary->origin == ORIGIN_FILE ? mmap->offset : 0);
	return true;
}

static bool parse_build_ids(struct perf_header *header, struct reader *reader)
{
	while (reader->left) {
		struct reader body;
		uint16_t misc;

		read_u32(reader);
		misc = read_u16(reader);
		body = read_part(reader, (uint64_t)read_u16(reader) - RECORD_HEADER_SIZE);
		if (!perf_feature_parse_build_id(header, misc, &body))
			return false;
		reader->overrun |= body.overrun;
	}
	return true;
}

static bool parse_event_names(struct perf_header *header, struct reader *reader)
{
	uint32_t count = read_u32(reader), attr_size = read_u32(reader);

	for (uint32_t i = 0; i < count && !reader->overrun; i++) {
		struct perf_event *event;
		struct reader ids;
		const char *name;
		uint32_t id_count;

		read_bytes(reader, attr_size);
		id_count = read_u32(reader);
		name = read_counted_string(reader);
		ids = read_part(reader, (uint64_t)id_count * 8);
		event = id_count ? perf_header_event(header, read_u64(&ids)) : NULL;
		if (!event && i < header->events.count)
			event = &header->events.items[i];
		if (event && !reader->overrun &&
		    !(event->name = names_intern(&header->names, name)))
			return false;
	}
	return true;
}

static bool parse_command(struct perf_header *header, struct reader *reader)
{
	struct text command = { 0 };

	for (uint32_t count = read_u32(reader); count && !reader->overrun; count--) {
		text_add(&command, command.count ? " " : "");
		text_add(&command, read_counted_string(reader));
	}
	header->command =
		command.failed ? NULL : names_intern(&header->names, text_string(&command));
	text_free(&command);
	return header->command != NULL;
}

static bool parse_clock(struct perf_header *header, struct reader *reader)
{
	read_u64(reader);
	header->wall_clock = read_u64(reader);
	header->wall_clock_time = read_u64(reader);
	return true;
}

static const struct feature {
	enum perf_feature number;
	bool (*parse)(struct perf_header *header, struct reader *reader);
	size_t string_member; /* for a feature that is one string */
} features[] = {
	{ FEATURE_BUILD_ID, parse_build_ids, 0 },
	{ FEATURE_HOSTNAME, NULL, offsetof(struct perf_header, hostname) },
	{ FEATURE_OS_RELEASE, NULL, offsetof(struct perf_header, os_release) },
	{ FEATURE_VERSION, NULL, offsetof(struct perf_header, version) },
	{ FEATURE_ARCH, NULL, offsetof(struct perf_header, architecture) },
	{ FEATURE_COMMAND, parse_command, 0 },
	{ FEATURE_EVENT_DESC, parse_event_names, 0 },
	{ FEATURE_CLOCK_DATA, parse_clock, 0 },
	{ FEATURE_SIMPLEPERF_OLD_FILES, simpleperf_parse_old_files, 0 },
	{ FEATURE_SIMPLEPERF_META, simpleperf_parse_meta, 0 },
	{ FEATURE_SIMPLEPERF_FILES, simpleperf_parse_files, 0 },
};

static const struct feature *find_feature(uint64_t number)
{
	for (size_t i = 0; i < COUNT_OF(features); i++)
		if (features[i].number == number)
			return &features[i];
	return NULL;
}

bool perf_feature_is_used(uint64_t feature)
{
	return find_feature(feature) != NULL;
}

bool perf_feature_parse(struct perf_header *header, uint64_t feature, struct reader *reader)
{
	const struct feature *known = find_feature(feature);
	const char **string;

	if (!known)
		return true;
	if (known->parse)
		return known->parse(header, reader);
	string = (const char **)((char *)header + known->string_member);
	*string = names_intern(&header->names, read_counted_string(reader));
	return *string != NULL;
}

unsigned perf_header_machine(const struct perf_header *header)
{
	static const struct {
		const char *prefix;
		unsigned machine;
	} machines[] = { { "aarch64", EM_AARCH64 },
			 { "arm64", EM_AARCH64 },
			 { "armv8", EM_AARCH64 },
			 { "arm", EM_ARM },
			 { "x86_64", EM_X86_64 } };
	const char *architecture = header->architecture;

	for (size_t i = 0; architecture && i < COUNT_OF(machines); i++)
		if (strncmp(architecture, machines[i].prefix, strlen(machines[i].prefix)) == 0)
			return machines[i].machine;
	return EM_NONE;
}
