/*
 * The old form is one message, whose first field is the magic. The new one has the magic, a version
 * and a flag for zstd, and then any number of messages, each after its size.
 */
#include "perf/branch_list.h"

#include "base/io/unzstd.h"
#include "base/path.h"
#include "perf/perf_internal.h"
#include "simpleperf.pb-c.h"

#include <errno.h>
#include <inttypes.h>

#define MAGIC "simpleperf:EtmBranchList"
#define OLD_MAGIC "\x0a\x18" MAGIC
/* Far beyond any recording, and far from overflow when it is multiplied by a run's length. */
#define MAX_COUNT (UINT64_C(1) << 40)

enum {
	MAGIC_SIZE = sizeof(MAGIC) - 1,
	HEADER_SIZE = MAGIC_SIZE + 5,
	KNOWN_VERSION = 1,
	/* Parsed, a message takes up to 50 times its size. */
	FIRST_EXPANSION = 16 << 20,
	EXPANSION_PER_BYTE = 256,
};

struct list_reader {
	struct branch_list *list;
	struct source *source;
	struct error *error;
	bool is_packed;
	struct text unpacked;
	uint64_t allowance; /* for all that is still to be unpacked */
};

static bool starts_with(const uint8_t *start, size_t size, const char *magic)
{
	return size >= strlen(magic) && memcmp(start, magic, strlen(magic)) == 0;
}

bool branch_list_detect(const uint8_t *start, size_t size)
{
	return starts_with(start, size, MAGIC) || starts_with(start, size, OLD_MAGIC);
}

bool branch_list_is_in(struct source *source, struct error *error)
{
	size_t size = strlen(OLD_MAGIC);
	const uint8_t *start = source_await(source, size, error) && source->size >= size
				       ? source_view(source, 0, size, error)
				       : NULL;

	return start && branch_list_detect(start, size);
}

static bool add_binary(struct branch_list *list, const char *path, const char *build_id,
		       enum listed_kind kind, uint64_t kernel_text)
{
	path = names_intern(&list->paths, path);
	return path &&
	       array_push(&list->binaries, (struct listed_binary){ path, build_id_parse(build_id),
								   kind, kernel_text });
}

static const char *check_traced(const Simpleperf__TracedBinary *binary)
{
	if (binary->type > LISTED_MODULE)
		return "has a binary of an unknown type";
	for (size_t i = 0; i < binary->n_starts; i++) {
		for (size_t j = 0; j < binary->starts[i]->n_strings; j++) {
			const Simpleperf__Atoms *string = binary->starts[i]->strings[j];

			if (((uint64_t)string->size + 7) / 8 > string->bits.len)
				return "has fewer atoms than it says";
			if (string->count > MAX_COUNT / MAX(string->size, 1))
				return "has an impossible count";
		}
	}
	return NULL;
}

static const char *check(const Simpleperf__BranchList *message)
{
	const Simpleperf__BranchStacks *stacks = message->stacks;
	const char *fault = NULL;

	for (size_t i = 0; !fault && i < message->n_traced; i++)
		fault = check_traced(message->traced[i]);
	for (size_t i = 0; stacks && i < stacks->n_samples; i++)
		for (size_t j = 0; j < stacks->samples[i]->n_entries; j++)
			if (MAX(stacks->samples[i]->entries[j]->from_binary,
				stacks->samples[i]->entries[j]->to_binary) > stacks->n_binaries)
				return "has a branch in a binary that it does not name";
	return fault;
}

static bool add_string(struct branch_list *list, uint64_t address, const Simpleperf__Atoms *string)
{
	size_t bytes = ((size_t)string->size + 7) / 8;

	if (!string->size || !string->count)
		return true;
	if (!array_reserve(&list->atoms, bytes) ||
	    !array_push(&list->strings,
			(struct listed_string){ address, string->count, list->atoms.count,
						string->size, (uint32_t)list->binaries.count }))
		return false;
	memcpy(list->atoms.items + list->atoms.count, string->bits.data, bytes);
	list->atoms.count += bytes;
	return true;
}

static bool add_traced(struct branch_list *list, const Simpleperf__TracedBinary *binary)
{
	bool added = add_binary(list, binary->path, binary->build_id, binary->type,
				binary->kernel ? binary->kernel->text : 0);

	for (size_t i = 0; i < binary->n_starts; i++)
		for (size_t j = 0; added && j < binary->starts[i]->n_strings; j++)
			added = add_string(list, binary->starts[i]->address,
					   binary->starts[i]->strings[j]);
	return added;
}

static enum listed_kind kind_of_path(const char *path)
{
	return strcmp(path, "[kernel.kallsyms]") == 0 ? LISTED_KERNEL
	       : path_ends_with(path, ".ko")	      ? LISTED_MODULE
						      : LISTED_FILE;
}

static bool add_stacks(struct branch_list *list, const Simpleperf__BranchStacks *stacks)
{
	uint32_t before = (uint32_t)list->binaries.count;
	bool added = true;

	for (size_t i = 0; added && i < stacks->n_binaries; i++)
		added = add_binary(list, stacks->binaries[i]->path, stacks->binaries[i]->build_id,
				   kind_of_path(stacks->binaries[i]->path), 0);
	for (size_t i = 0; i < stacks->n_samples; i++) {
		for (size_t j = 0; added && j < stacks->samples[i]->n_entries; j++) {
			const Simpleperf__StackEntry *entry = stacks->samples[i]->entries[j];

			added = array_push(
				&list->branches,
				(struct listed_branch){
					entry->from, entry->to,
					entry->from_binary ? before + entry->from_binary : 0,
					entry->to_binary ? before + entry->to_binary : 0,
					j + 1 == stacks->samples[i]->n_entries });
		}
	}
	return added;
}

/* Returns what is wrong with the message, of which nothing is then added; or NULL. */
static const char *add_message(struct list_reader *reader, struct reader bytes)
{
	Simpleperf__BranchList *message;
	const char *fault;
	bool added = true;

	errno = 0;
	message = simpleperf__branch_list__unpack(NULL, bytes.left, bytes.at);
	if (!message && errno == ENOMEM)
		(void)fail_memory(reader->error);
	if (!message)
		return "is damaged or cut short";
	fault = check(message);
	for (size_t i = 0; !fault && added && i < message->n_traced; i++)
		added = add_traced(reader->list, message->traced[i]);
	if (!added || (!fault && message->stacks && !add_stacks(reader->list, message->stacks)))
		(void)fail_memory(reader->error);
	simpleperf__branch_list__free_unpacked(message, NULL);
	return fault;
}

static const char *read_message(struct list_reader *reader, uint64_t position, uint64_t size)
{
	const uint8_t *bytes;
	const char *fault;

	if (size > MAX_EXPANSION)
		return "is larger than the limit of 256 MiB";
	if (!size || !(bytes = source_view(reader->source, position, size, reader->error)))
		return NULL;
	if (!reader->is_packed)
		return add_message(reader, reader_of(bytes, size));
	reader->allowance += EXPANSION_PER_BYTE * size;
	fault = unzstd(reader_of(bytes, size), MIN(reader->allowance, MAX_EXPANSION),
		       &reader->unpacked);
	if (reader->unpacked.failed)
		(void)fail_memory(reader->error);
	if (fault)
		return fault;
	reader->allowance -= reader->unpacked.count;
	return add_message(reader, reader_of(reader->unpacked.items, reader->unpacked.count));
}

/* Stops at the message that has the fault. */
static const char *read_messages(struct list_reader *reader, uint64_t *position, uint64_t end)
{
	while (*position < end && reader->error->kind == ERROR_NONE) {
		size_t available = (size_t)MIN(end - *position, 4);
		struct reader head =
			reader_of(source_view(reader->source, *position, available, reader->error),
				  available);
		uint64_t size = read_u32(&head);
		const char *fault = head.overrun || !range_fits(*position + 4, size, end)
					    ? "is cut short"
					    : read_message(reader, *position + 4, size);

		if (fault)
			return fault;
		*position += 4 + size;
	}
	return NULL;
}

static const char *read_either_form(struct list_reader *reader, uint64_t *position, uint64_t end)
{
	size_t size = (size_t)MIN(end - *position, HEADER_SIZE);
	struct reader head =
		reader_of(source_view(reader->source, *position, size, reader->error), size);
	uint32_t version;

	if (!head.at || !branch_list_detect(head.at, size))
		return "does not begin as one";
	if (starts_with(head.at, size, OLD_MAGIC))
		return read_message(reader, *position, end - *position);
	read_bytes(&head, MAGIC_SIZE);
	version = read_u32(&head);
	reader->is_packed = read_u8(&head) == 1;
	if (head.overrun)
		return "is cut short";
	if (version != KNOWN_VERSION)
		return "is of a version that only a newer auxprof may read";
	*position += HEADER_SIZE;
	return read_messages(reader, position, end);
}

bool branch_list_read(struct branch_list *list, struct source *source, uint64_t start, uint64_t end,
		      struct notes *notes, struct error *error)
{
	struct list_reader reader = { list, source, error, .allowance = FIRST_EXPANSION };
	const char *fault = read_either_form(&reader, &start, end);

	text_free(&reader.unpacked);
	if (fault && !list->strings.count && !list->branches.count)
		error_set(error, ERROR_INPUT, "%s: the branch list at byte %" PRIu64 " %s",
			  source->name, start, fault);
	else if (fault)
		notes_add(notes, NOTE_LOSS, "damaged-record",
			  "%s: the branch list at byte %" PRIu64 " %s; the %" PRIu64
			  " bytes from there on are not used",
			  source->name, start, fault, end - start);
	return error->kind == ERROR_NONE;
}

void branch_list_free(struct branch_list *list)
{
	names_free(&list->paths);
	array_free(&list->binaries);
	array_free(&list->strings);
	array_free(&list->atoms);
	array_free(&list->branches);
}
