/* One JSON object per sample, with run-time addresses. */
#include "base/io/outfile.h"
#include "output/samples/samples_internal.h"
#include "output/writer.h"

struct jsonl {
	const struct output *output;
	struct jsonl_names names;
};

static void close_writer(void *jsonl)
{
	jsonl_names_free(&((struct jsonl *)jsonl)->names);
}

static void open_writer(void *opaque, const struct output *output)
{
	struct jsonl *jsonl = opaque;

	jsonl->output = output;
	jsonl_names_init(&jsonl->names, output->profile->images);
}

static void add_addresses(struct json *json, const struct sample *sample)
{
	json_address(json, "ip", sample->ip.runtime);
	json_open(json, "callers", '[');
	for (size_t i = 0; i < sample->caller_count; i++)
		json_address(json, NULL, sample->callers[i].runtime);
	json_close(json, "]");
	json_open(json, "branches", '[');
	for (size_t i = 0; i < sample->branch_count; i++) {
		json_open(json, NULL, '[');
		json_address(json, NULL, sample->branches[i].from.runtime);
		json_address(json, NULL, sample->branches[i].to.runtime);
		json_close(json, "]");
	}
	json_close(json, "]");
}

static void add_operation(struct json *json, const struct operation *operation)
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
			json_unsigned(json, latencies[i], operation->latencies[i]);
	for (size_t i = 0; i < COUNT_OF(addresses); i++)
		if (addresses[i].value)
			json_address(json, addresses[i].key, addresses[i].value);
}

static bool write_sample(void *writer, const struct sample *sample)
{
	struct jsonl *jsonl = writer;
	struct json *json = &(struct json){ .text = outfile_text(jsonl->output->file) };

	json_open(json, NULL, '{');
	json_string(json, "comm", sample->thread.comm ? sample->thread.comm : "");
	json_signed(json, "pid", sample->thread.pid);
	json_signed(json, "tid", sample->thread.tid);
	json_signed(json, "cpu", sample->cpu);
	if (sample->has_time)
		json_unsigned(json, "time", sample->time);
	else
		json_null(json, "time");
	json_string(json, "event", sample->event->name);
	json_unsigned(json, "period", sample->period);
	add_addresses(json, sample);
	add_operation(json, &sample->operation);
	if (jsonl->output->names)
		jsonl_names_add(&jsonl->names, sample, json);
	json_close(json, "}\n");
	return outfile_drain(jsonl->output->file);
}

static bool finish(void *writer)
{
	struct jsonl *jsonl = writer;

	if (!outfile_size(jsonl->output->file))
		return fail(jsonl->output->error, ERROR_EMPTY,
			    "there are no samples to write; for full trace, make some with "
			    "--itrace=i10000il64");
	return images_check(jsonl->output->profile->images, jsonl->output->error) &&
	       outfile_commit(jsonl->output->file);
}

const struct format jsonl_format = {
	.name = "jsonl",
	.extension = ".jsonl",
	.needs = NEEDS_CALLERS | NEEDS_BRANCHES | NEEDS_TRACE_SAMPLES | NEEDS_TIME_ORDER,
	.writer_size = sizeof(struct jsonl),
	.one_file = true,
	.open = open_writer,
	.sample = write_sample,
	.finish = finish,
	.close = close_writer,
};
