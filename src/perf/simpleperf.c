/* The features that only simpleperf writes: its events' names, and its files with their symbols. */
#include "perf/header.h"
#include "simpleperf.pb-c.h"

#include <errno.h>
#include <stdio.h>

enum file_type {
	FILE_KERNEL,
	FILE_MODULE,
	FILE_ELF,
	FILE_DEX,
	FILE_JIT_NAMES,
};

#define UNKNOWN_OFFSET UINT64_MAX

struct file_feature {
	const char *path;
	uint32_t type;
	uint64_t text_address, text_offset;
	size_t first_symbol;
};

/* simpleperf has a line of "name,type,config" for each event. */
static bool name_simpleperf_events(struct perf_header *header, const char *lines)
{
	for (size_t i = 0; i < header->events.count && *lines; i++) {
		struct perf_event *event = &header->events.items[i];
		char name[128];

		snprintf(name, sizeof(name), "%.*s", (int)strcspn(lines, ",\n"), lines);
		if (!event->name && !(event->name = names_intern(&header->names, name)))
			return false;
		lines = strchrnul(lines, '\n');
		lines += *lines != 0;
	}
	return true;
}

bool simpleperf_parse_meta(struct perf_header *header, struct reader *reader)
{
	header->simpleperf = true;
	while (reader->left) {
		const char *key = read_string(reader), *value = read_string(reader);

		if (strcmp(key, "event_type_info") == 0 && !name_simpleperf_events(header, value))
			return false;
		if (strcmp(key, "simpleperf_version") == 0 &&
		    !(header->version = names_intern(&header->names, value)))
			return false;
	}
	return true;
}

static bool add_symbol(struct perf_header *header, uint64_t address, uint32_t size,
		       const char *name)
{
	name = names_intern(&header->names, name);
	return name && array_push(&header->symbols, (struct perf_symbol){ address, size, name });
}

static bool add_jit_names(struct perf_header *header, const struct file_feature *file)
{
	const char *number = strchrnul(file->path, '-');
	int64_t pid = strtoll(number + (*number != 0), NULL, 10);
	struct perf_jit_names *names = table_intern(&header->jit_names, &pid);

	if (names)
		*names = (struct perf_jit_names){ pid, file->first_symbol, header->symbols.count };
	return names != NULL;
}

/* Its symbols are the header's last, and still have the addresses that are stored. */
static bool add_file(struct perf_header *header, const struct file_feature *file)
{
	struct perf_binary *binary = perf_feature_binary(header, file->path);
	bool has_offset = file->text_offset != UNKNOWN_OFFSET;

	if (!binary || (file->type == FILE_JIT_NAMES && !add_jit_names(header, file)))
		return false;
	binary->first_symbol = file->first_symbol;
	binary->end_symbol = header->symbols.count;
	binary->is_bytecode = file->type == FILE_DEX;
	binary->origin = file->type == FILE_DEX || (file->type == FILE_ELF && has_offset)
				 ? ORIGIN_FILE
			 : file->type == FILE_ELF || file->type == FILE_MODULE ? ORIGIN_MAPPING
									       : ORIGIN_RUN_TIME;
	if (file->type == FILE_MODULE && has_offset)
		binary->module_text_offset = file->text_offset;
	for (size_t i = binary->first_symbol;
	     (file->type == FILE_ELF || file->type == FILE_MODULE) && i < binary->end_symbol; i++)
		header->symbols.items[i].address +=
			(has_offset ? file->text_offset : 0) - file->text_address;
	return true;
}

static bool parse_old_file(struct perf_header *header, struct reader *reader)
{
	struct file_feature file = { read_string(reader), .first_symbol = header->symbols.count };

	file.type = read_u32(reader);
	file.text_address = read_u64(reader);
	for (uint32_t count = read_u32(reader); count && !reader->overrun; count--) {
		uint64_t address = read_u64(reader);
		uint32_t size = read_u32(reader);

		if (!add_symbol(header, address, size, read_string(reader)))
			return false;
	}
	/* The oldest files end here. */
	file.text_offset = reader->left >= 8 ? read_u64(reader) : UNKNOWN_OFFSET;
	return reader->overrun || add_file(header, &file);
}

bool simpleperf_parse_old_files(struct perf_header *header, struct reader *reader)
{
	while (reader->left) {
		struct reader file = read_part(reader, read_u32(reader));

		if (!parse_old_file(header, &file))
			return false;
		reader->overrun |= file.overrun;
	}
	return true;
}

static bool add_message(struct perf_header *header, const Simpleperf__File *message)
{
	struct file_feature file = { message->path, message->type, message->text_address,
				     message->elf	      ? message->elf->text_offset
				     : message->kernel_module ? message->kernel_module->text_offset
							      : UNKNOWN_OFFSET,
				     header->symbols.count };

	if (message->kernel_module)
		file.type = FILE_MODULE;
	for (size_t i = 0; i < message->n_symbols; i++)
		if (!add_symbol(header, message->symbols[i]->address, message->symbols[i]->size,
				message->symbols[i]->name))
			return false;
	return add_file(header, &file);
}

bool simpleperf_parse_files(struct perf_header *header, struct reader *reader)
{
	bool stored = true;

	while (reader->left && stored) {
		struct reader bytes = read_part(reader, read_u32(reader));
		Simpleperf__File *message;

		errno = 0;
		message = simpleperf__file__unpack(NULL, bytes.left, bytes.at);
		reader->overrun |= !message;
		stored = message ? add_message(header, message) : errno != ENOMEM;
		simpleperf__file__free_unpacked(message, NULL);
	}
	return stored;
}
