/* One JSON object per sample, with run-time addresses. */
#include "base/io/outfile.h"
#include "output/samples/samples_internal.h"
#include "output/writer.h"

#include <inttypes.h>

enum {
	ADDRESS_SIZE = sizeof("\"0x0123456789abcdef\",[]")
};

struct jsonl {
	const struct output *output;
	struct outfile *file;
	struct jsonl_names names;
};

static void close_writer(void *writer)
{
	struct jsonl *jsonl = writer;

	outfile_close(jsonl->file);
	jsonl_names_free(&jsonl->names);
	free(jsonl);
}

static void *open_writer(const struct output *output)
{
	struct jsonl *jsonl = malloc(sizeof(*jsonl));

	if (!jsonl) {
		(void)fail_memory(output->error);
		return NULL;
	}
	jsonl->output = output;
	jsonl_names_init(&jsonl->names, output->profile->images);
	jsonl->file = outfile_open(output->path, 0, output->error);
	if (jsonl->file)
		return jsonl;
	close_writer(jsonl);
	return NULL;
}

static void add_signed(struct text *text, const char *key, int64_t value)
{
	text_add(text, key);
	text_add(text, value < 0 ? "-" : "");
	text_add_decimal(text, (uint64_t)llabs(value));
}

static char *put_address(char *at, const struct address *address)
{
	at = put_hex(stpcpy(at, "\"0x"), address->runtime);
	*at++ = '"';
	return at;
}

static void add_addresses(struct text *text, const struct sample *sample)
{
	size_t count = 1 + sample->caller_count + 2 * sample->branch_count;
	char *at = text_reserve(text, count * ADDRESS_SIZE +
					      sizeof(",\"ip\":,\"callers\":[],\"branches\":[]"));

	if (!at)
		return;
	at = put_address(stpcpy(at, ",\"ip\":"), &sample->ip);
	at = stpcpy(at, ",\"callers\":[");
	for (size_t i = 0; i < sample->caller_count; i++) {
		if (i)
			*at++ = ',';
		at = put_address(at, &sample->callers[i]);
	}
	at = stpcpy(at, "],\"branches\":[");
	for (size_t i = 0; i < sample->branch_count; i++) {
		if (i)
			*at++ = ',';
		*at++ = '[';
		at = put_address(at, &sample->branches[i].from);
		*at++ = ',';
		at = put_address(at, &sample->branches[i].to);
		*at++ = ']';
	}
	text->count = (size_t)(stpcpy(at, "]") - text->items);
}

static void add_operation(struct text *text, const struct operation *operation)
{
	static const char *const latencies[SPE_LATENCY_COUNT] = { "latency", "issue_latency",
								  "translation_latency" };
	const struct {
		const char *key;
		uint64_t value;
	} addresses[] = { { "data_address", operation->data_address },
			  { "physical_address", operation->physical_address },
			  { "previous_target", operation->previous_target } };

	for (size_t i = 0; i < SPE_LATENCY_COUNT; i++)
		if (operation->has_latencies >> i & 1)
			text_printf(text, ",\"%s\":%" PRIu32, latencies[i],
				    operation->latencies[i]);
	for (size_t i = 0; i < COUNT_OF(addresses); i++)
		if (addresses[i].value)
			text_printf(text, ",\"%s\":\"0x%" PRIx64 "\"", addresses[i].key,
				    addresses[i].value);
}

static bool write_sample(void *writer, const struct sample *sample)
{
	struct jsonl *jsonl = writer;
	struct text *text = outfile_text(jsonl->file);

	text_add(text, "{\"comm\":");
	text_add_json(text, sample->thread.comm ? sample->thread.comm : "");
	add_signed(text, ",\"pid\":", sample->thread.pid);
	add_signed(text, ",\"tid\":", sample->thread.tid);
	add_signed(text, ",\"cpu\":", sample->cpu);
	text_add(text, ",\"time\":");
	if (sample->has_time)
		text_add_decimal(text, sample->time);
	else
		text_add(text, "null");
	text_add(text, ",\"event\":");
	text_add_json(text, sample->event->name);
	text_add(text, ",\"period\":");
	text_add_decimal(text, sample->period);
	add_addresses(text, sample);
	add_operation(text, &sample->operation);
	if (jsonl->output->names)
		jsonl_names_add(&jsonl->names, sample, text);
	text_add(text, "}\n");
	return outfile_drain(jsonl->file);
}

static bool finish(void *writer)
{
	struct jsonl *jsonl = writer;

	if (!outfile_size(jsonl->file))
		return fail(jsonl->output->error, ERROR_EMPTY,
			    "there are no samples to write; for full trace, make some with "
			    "--itrace=i10000il64");
	return images_check(jsonl->output->profile->images, jsonl->output->error) &&
	       outfile_commit(jsonl->file);
}

const struct format jsonl_format = {
	.name = "jsonl",
	.extension = ".jsonl",
	.needs = NEEDS_CALLERS | NEEDS_BRANCHES | NEEDS_TRACE_SAMPLES | NEEDS_TIME_ORDER,
	.open = open_writer,
	.sample = write_sample,
	.finish = finish,
	.close = close_writer,
};
