/* `info`: what each input holds, and what decoding it needs. */
#include "output/inspect/inspect.h"
#include "summary/render.h"
#include "symbol/traits.h"

#include <inttypes.h>

enum {
	MAX_LISTED_THREADS = 1000,
	THREADS_IN_TEXT = 10
};

struct seen_thread {
	struct thread_name name;
	uint64_t samples, instructions;
};

struct event_samples {
	const char *name; /* in the profile */
	uint64_t samples;
};

struct info {
	struct text *text;
	struct json *json;	      /* or NULL */
	struct table threads, events; /* of the input at hand */
	struct error *error;
};

static bool add_to_thread(struct info *info, struct thread_name name, uint64_t samples,
			  uint64_t instructions)
{
	struct seen_thread *thread = table_find(&info->threads, &name);

	if (!thread && info->threads.count == MAX_LISTED_THREADS)
		return true;
	thread = thread ? thread : table_intern(&info->threads, &name);
	if (!thread)
		return fail_memory(info->error);
	thread->samples += samples;
	thread->instructions += instructions;
	return true;
}

static bool note_job(void *context, const struct batch *batch, const struct job *job)
{
	struct info *info = context;
	struct event_samples *event;

	for (size_t i = job->decoded.first_piece; i < job->decoded.end_piece; i++) {
		const struct piece *piece = &batch->flow.pieces.items[i];

		if (!piece->hidden &&
		    !add_to_thread(info, thread_name_of(&piece->task), 0, piece->instructions))
			return false;
	}
	if (job->kind != JOB_SAMPLE && job->kind != JOB_SPE)
		return true;
	event = table_intern(&info->events, &job->sample.event->name);
	if (!event)
		return fail_memory(info->error);
	event->samples++;
	return add_to_thread(info, job->sample.thread, 1, 0);
}

static const char *mode_of(const struct input *input)
{
	static const char *const names[] = {
		[RECORDING_SAMPLES] = "samples",	 [RECORDING_COUNTS_FILE] = "counts file",
		[RECORDING_BRANCH_LIST] = "branch list", [RECORDING_SPE] = "Arm SPE",
		[RECORDING_AUX_SAMPLES] = "AUX samples", [RECORDING_PAUSES] = "pause and resume",
		[RECORDING_SNAPSHOT] = "snapshot",	 [RECORDING_STROBING] = "strobing",
		[RECORDING_FULL_TRACE] = "full trace",
	};
	enum recording_mode mode = input->reading.plan.mode;

	return mode == RECORDING_SAMPLES && input->delivery.stats.recorded_branches
		       ? "branch stacks"
		       : names[mode];
}

static const char *scope_of(const struct input *input)
{
	const struct stretches *stretches = &input->reading.stretches;

	return !stretches->totals.bytes ? NULL
	       : stretches->per_thread	? "per-thread"
	       : stretches->cpu_wide	? "system-wide"
					: "per-CPU";
}

static bool has_go_binary(struct images *images)
{
	for (uint32_t id = 1; id <= images_count(images); id++)
		if (image_traits(images_at(images, id)) & TRAIT_GO)
			return true;
	return false;
}

static bool suits(const struct format *format, const struct input *input)
{
	const struct stats *stats = &input->delivery.stats;
	bool has_flow = stats->instructions || stats->recorded_branches;

	if (format->go_only && !has_go_binary(input->target->profile.images))
		return false;
	if (input->reading.plan.mode == RECORDING_COUNTS_FILE)
		return format->needs & (NEEDS_COUNTS | NEEDS_TRACE_STACKS);
	if (input->reading.plan.mode == RECORDING_BRANCH_LIST)
		return format->needs &
		       (NEEDS_COUNTS | (stats->recorded_branches ? 0 : NEEDS_TRACE_STACKS));
	if (format->trace_only)
		return stats->instructions;
	return has_flow ||
	       (stats->samples && ((!format->per_binary && format->needs != NEEDS_COUNTS) ||
				   format->needs & NEEDS_PLAIN_SAMPLES));
}

/* In JSON, these put an array around the rows that follow. */
static void begin_list(struct info *info, const char *key)
{
	if (info->json) {
		json_space(info->json, "\n  ");
		json_open(info->json, key, '[');
	}
}

static void end_list(struct info *info)
{
	if (info->json)
		json_close(info->json, "]");
}

static void add_formats(struct info *info, const struct input *input)
{
	const char *separator = "";

	for (const struct format *const *format = formats; *format; format++) {
		if (!suits(*format, input))
			continue;
		if (info->json && *separator)
			json_space(info->json, " ");
		if (info->json)
			json_string(info->json, NULL, (*format)->name);
		else
			text_printf(info->text, "%s%s", separator, (*format)->name);
		separator = ", ";
	}
	text_add(info->text, *separator || info->json ? "" : "none");
}

/* A line of text, or a member of JSON. */
static void add_field(struct info *info, const char *key, const char *value)
{
	if (info->json) {
		json_string(info->json, key, value);
	} else if (value && *value) {
		text_printf(info->text, "  %-13s ", key);
		text_add_name(info->text, value, "");
		text_add(info->text, "\n");
	}
}

static void add_event(struct info *info, const char *name, const struct perf_event *event)
{
	struct text *text = info->text;
	uint64_t samples = 0;

	table_each(struct event_samples, seen, &info->events) {
		if (strcmp(seen->name, name) == 0) {
			samples = seen->samples;
			seen->samples = 0;
		}
	}
	if (info->json) {
		json_open(info->json, NULL, '{');
		json_unsigned(info->json, "samples", samples);
		json_string(info->json, "name", name);
		json_unsigned(info->json, event->frequency ? "frequency" : "period", event->period);
		json_unsigned(info->json, "aux_sample_size", event->aux_sample_size);
		json_close(info->json, "}");
		return;
	}
	text_add(text, "  event         ");
	text_add_name(text, name, "");
	if (samples)
		text_printf(text, ": %" PRIu64 " samples", samples);
	if (samples && event->period)
		text_printf(text, ", %s %" PRIu64, event->frequency ? "frequency" : "period",
			    event->period);
	if (event->aux_sample_size)
		text_printf(text, ", windows of %" PRIu32 " bytes", event->aux_sample_size);
	text_add(text, "\n");
}

static void add_events(struct info *info, const struct perf_header *header)
{
	begin_list(info, "events");
	array_each(event, &header->events)
		add_event(info, event->name, event);
	/* Those that are left come from SPE records. */
	table_each(const struct event_samples, seen, &info->events)
		if (seen->samples)
			add_event(info, seen->name, &(struct perf_event){ 0 });
	end_list(info);
}

static void add_units(struct info *info, const struct trace_units *units)
{
	struct text *text = info->text;

	begin_list(info, "trace_units");
	array_each(unit, &units->list) {
		const char *thread_id = unit_has_thread_in_vmid(unit)	      ? "VMID"
					: unit_has_thread_in_context_id(unit) ? "CONTEXTID"
									      : "records";

		if (unit->protocol == PROTOCOL_SPE)
			break;
		if (info->json) {
			json_open(info->json, NULL, '{');
			json_signed(info->json, "cpu", unit->cpu);
			json_string(info->json, "protocol", trace_protocol_name(unit->protocol));
			json_unsigned(info->json, "trace_id", unit->trace_id);
			json_unsigned(info->json, "config", unit->config);
			json_string(info->json, "thread_id", thread_id);
			json_bool(info->json, "virtual_time", unit->virtual_time);
			json_close(info->json, "}");
		} else {
			text_printf(text,
				    "  trace unit    CPU %" PRId32 ": %s, trace ID %#" PRIx32
				    ", config %#" PRIx32 ", threads from %s%s%s\n",
				    unit->cpu, trace_protocol_name(unit->protocol), unit->trace_id,
				    unit->config, thread_id,
				    unit->virtual_time ? ", virtual time" : "",
				    unit_has_return_stack(unit) ? ", return stack" : "");
		}
	}
	end_list(info);
}

static void add_threads(struct info *info)
{
	struct text *text = info->text;

	begin_list(info, "threads");
	for (size_t i = 0; i < info->threads.count && (info->json || i < THREADS_IN_TEXT); i++) {
		const struct seen_thread *thread = table_at(&info->threads, i);

		if (info->json) {
			json_open(info->json, NULL, '{');
			json_signed(info->json, "pid", thread->name.pid);
			json_signed(info->json, "tid", thread->name.tid);
			json_unsigned(info->json, "samples", thread->samples);
			json_unsigned(info->json, "instructions", thread->instructions);
			json_string(info->json, "comm", thread->name.comm);
			json_close(info->json, "}");
		} else {
			text_printf(text, "  thread        %" PRId32 "/%" PRId32 " ",
				    thread->name.pid, thread->name.tid);
			text_add_name(text, thread->name.comm, "");
			text_printf(text,
				    ": %" PRIu64 " samples, %" PRIu64 " traced instructions\n",
				    thread->samples, thread->instructions);
		}
	}
	end_list(info);
	if (!info->json && info->threads.count > THREADS_IN_TEXT)
		text_add(text, "  thread        and more: --json lists the first 1000\n");
}

static void add_recording(struct info *info, const struct input *input)
{
	const struct perf_header *header = perf_file_header(input->reading.file);
	char producer[128], times[64];

	snprintf(producer, sizeof(producer), "%s%s%s", header->simpleperf ? "simpleperf" : "perf",
		 header->version && *header->version ? " " : "",
		 header->version ? header->version : "");
	snprintf(times, sizeof(times), "%" PRIu64 ".%09" PRIu64 ",%" PRIu64 ".%09" PRIu64,
		 input->reading.first_time / 1000000000, input->reading.first_time % 1000000000,
		 input->reading.last_time / 1000000000, input->reading.last_time % 1000000000);
	add_field(info, "producer", producer);
	add_field(info, "command", header->command);
	add_field(info, "architecture", header->architecture);
	add_field(info, "kernel", header->os_release);
	add_field(info, "container",
		  header->piped	      ? "pipe"
		  : header->directory ? "directory"
				      : "file");
	add_field(info, "compression",
		  perf_file_totals(input->reading.file)->compressed ? "zstd" : NULL);
	add_field(info, "trace", input->reading.units.kind_name);
	add_field(info, "buffers", scope_of(input));
	add_field(info, "time", input->reading.first_time ? times : NULL);
	add_events(info, header);
	add_units(info, &input->reading.units);
	add_threads(info);
}

static void add_input(struct info *info, const struct input *input)
{
	struct text *text = info->text;

	if (info->json) {
		json_space(info->json, "\n ");
		json_open(info->json, NULL, '{');
		stats_add_json(info->json, &input->delivery.stats);
		json_string(info->json, "path", input->name);
	} else {
		text_add_name(text, input->name, "");
		text_add(text, "\n");
	}
	add_field(info, "mode", mode_of(input));
	if (input->reading.file)
		add_recording(info, input);
	if (input->reading.file && !info->json) {
		text_printf(text, "  trace bytes   %" PRIu64 "\n  contents      ",
			    input->delivery.stats.trace_bytes + input->delivery.stats.spe_bytes);
		stats_add_text(text, &input->delivery.stats);
	} else if (input->delivery.stats.branch_lists && !info->json) {
		text_add(text, "  contents      ");
		stats_add_text(text, &input->delivery.stats);
	}
	begin_list(info, "formats");
	text_add(text, info->json ? "" : "  formats       ");
	add_formats(info, input);
	if (info->json)
		json_close(info->json, "]}");
	else
		text_add(text, "\n");
}

static bool note_input(void *context, const struct input *input)
{
	struct info *info = context;

	if (input->reading.error.kind == ERROR_NONE)
		add_input(info, input);
	table_clear(&info->threads);
	table_clear(&info->events);
	return true;
}

static bool describe(const struct inspection *inspection)
{
	struct target *target = inspection->target;
	struct json json = { .text = outfile_text(inspection->file) };
	struct info info = { .text = json.text,
			     .json = inspection->json ? &json : NULL,
			     .threads = TABLE_OF(struct seen_thread, samples),
			     .events = TABLE_OF(struct event_samples, samples),
			     .error = target->error };
	bool described;

	target->writer = &info;
	if (info.json) {
		json_open(&json, NULL, '{');
		json_open(&json, "recordings", '[');
	}
	described = inspection->read(inspection->context, target);
	if (info.json) {
		json_close(&json, "]");
		json_space(&json, "\n");
	} else {
		text_add(info.text, "binaries\n");
	}
	summary_list_binaries(info.text, info.json, target->summary, target->profile.images, true);
	if (info.json)
		json_close(&json, "}\n");
	table_free(&info.threads);
	table_free(&info.events);
	return described;
}

const struct inspector info_inspector = { { "info", .job = note_job, .input = note_input },
					  describe };
