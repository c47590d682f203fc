/* `dump`: records, and each window's packets and ranges, as text for debugging. */
#include "decode/packet.h"
#include "output/inspect/inspect.h"

#include <inttypes.h>

struct dump {
	struct outfile *file;
	struct text *text;
	const struct filter *filter;
};

static void add_record_fields(struct text *text, const struct perf_record *record)
{
	const struct perf_task *task = &record->task;

	switch (record->type) {
	case RECORD_MMAP:
	case RECORD_MMAP2:
		text_printf(text,
			    " pid %" PRId32 " start %#" PRIx64 " size %#" PRIx64 " offset %#" PRIx64
			    " %s ",
			    record->mmap.pid, record->mmap.start, record->mmap.size,
			    record->mmap.offset, record->mmap.executable ? "code" : "data");
		text_add_name(text, record->mmap.path, "");
		break;
	case RECORD_COMM:
		text_printf(text, " %" PRId32 "/%" PRId32 "%s ", task->pid, task->tid,
			    task->exec ? " exec" : "");
		text_add_name(text, task->comm, "");
		break;
	case RECORD_FORK:
	case RECORD_EXIT:
		text_printf(text, " %" PRId32 "/%" PRId32 " parent %" PRId32 "/%" PRId32, task->pid,
			    task->tid, task->other_pid, task->other_tid);
		break;
	case RECORD_SWITCH:
	case RECORD_SWITCH_CPU_WIDE:
		text_printf(text, " %s, other thread %" PRId32, task->switch_out ? "out" : "in",
			    task->other_tid);
		break;
	case RECORD_AUX:
		text_printf(text, " offset %#" PRIx64 " size %#" PRIx64 " flags %#" PRIx64,
			    record->aux.offset, record->aux.size, record->aux.flags);
		break;
	case RECORD_AUXTRACE:
		text_printf(text,
			    " offset %#" PRIx64 " size %#" PRIx64 " cpu %" PRId32 " tid %" PRId32,
			    record->auxtrace.offset, record->auxtrace.size, record->auxtrace.cpu,
			    record->auxtrace.tid);
		break;
	case RECORD_LOST:
	case RECORD_LOST_SAMPLES:
		text_printf(text, " %" PRIu64, record->lost);
		break;
	case RECORD_AUX_OUTPUT_HW_ID:
		text_printf(text, " %#" PRIx64, record->hardware_id);
		break;
	default:
		break;
	}
}

static void add_origin(struct text *text, int32_t pid, int32_t tid, int32_t cpu, bool has_time,
		       uint64_t time)
{
	if (tid >= 0)
		text_printf(text, " [%" PRId32 "/%" PRId32 "]", pid, tid);
	if (cpu >= 0)
		text_printf(text, " [cpu %" PRId32 "]", cpu);
	if (has_time)
		text_printf(text, " [%" PRIu64 ".%09" PRIu64 "]", time / 1000000000,
			    time % 1000000000);
}

static void add_record(struct dump *dump, struct tasks *tasks, const struct perf_record *record)
{
	struct task task =
		tasks_find(tasks, record->pid, record->tid,
			   &(struct moment){ record->stamp, record->stamp, record->sequence });
	struct thread_name name = thread_name_of(&task);
	const char *type = perf_record_name(record->type);

	if ((record->tid > 0 && !filter_passes_thread(dump->filter, &name, record->cpu)) ||
	    (record->time && !filter_passes_times(dump->filter, record->time, record->time)))
		return;
	text_printf(dump->text, "%" PRIu64 " ", record->position);
	if (type)
		text_add(dump->text, type);
	else
		text_printf(dump->text, "type %" PRIu32, record->type);
	add_origin(dump->text, record->pid, record->tid, record->cpu, record->has_time,
		   record->time);
	add_record_fields(dump->text, record);
	text_add(dump->text, "\n");
}

static void add_sample(struct text *text, const struct job *job)
{
	const struct sample *sample = &job->sample;

	text_printf(text, "%" PRIu64 " %s", job->record.position,
		    job->kind == JOB_SPE ? "SPE" : "SAMPLE");
	add_origin(text, sample->thread.pid, sample->thread.tid, sample->cpu, sample->has_time,
		   sample->time);
	text_printf(text, " ip %#" PRIx64 " period %" PRIu64 " ", sample->ip.runtime,
		    sample->period);
	text_add_name(text, sample->event->name, "");
	text_add(text, "\n");
	for (size_t i = 0; i < sample->branch_count; i++)
		text_printf(text, "  branch %#" PRIx64 " -> %#" PRIx64 "\n",
			    sample->branches[i].from.runtime, sample->branches[i].to.runtime);
	for (struct reader chain = job->record.sample.callchain; chain.left;)
		text_printf(text, "  callchain %#" PRIx64 "\n", read_u64(&chain));
}

static void add_packet(struct text *text, const struct packet_parser *parser,
		       const struct packet *packet)
{
	static const char *const names[] = {
		[PACKET_ATOMS] = "atoms ",
		[PACKET_ADDRESS] = "address",
		[PACKET_CONTEXT] = "context",
		[PACKET_EXCEPTION] = "exception",
		[PACKET_SOURCE_ADDRESS] = "source address",
		[PACKET_SYNC] = "sync",
		[PACKET_TRACE_INFO] = "trace info",
		[PACKET_TRACE_ON] = "trace on",
		[PACKET_TIMESTAMP] = "timestamp",
		[PACKET_CYCLE_COUNT] = "cycles",
		[PACKET_OVERFLOW] = "overflow",
		[PACKET_DISCARD] = "discard",
		[PACKET_RESET] = "reset",
		[PACKET_IGNORED] = "ignored",
		[PACKET_SPECULATION] = "speculation",
		[PACKET_Q] = "Q",
		[PACKET_TRANSACTION] = "transaction",
		[PACKET_CUT_SHORT] = "padding, or a packet cut short",
		[PACKET_INVALID] = "invalid",
	};

	text_add(text, names[packet->kind]);
	for (uint32_t i = 0; i < packet->atoms.count; i++)
		text_add(text, packet->atoms.taken >> i & 1 ? "E" : "N");
	if (packet->kind == PACKET_ADDRESS || packet->kind == PACKET_SOURCE_ADDRESS)
		text_printf(text, " %#" PRIx64, parser->addresses[0]);
	else if (packet->kind == PACKET_TIMESTAMP)
		text_printf(text, " %" PRIu64, parser->timestamp);
	else if (packet->kind == PACKET_EXCEPTION || packet->kind == PACKET_CYCLE_COUNT)
		text_printf(text, " %" PRIu32,
			    packet->kind == PACKET_EXCEPTION ? packet->exception : packet->cycles);
	if (packet->has_context)
		text_printf(text, " EL%u %s context ID %" PRIu32 " VMID %" PRIu32,
			    parser->exception_level, parser->aarch64 ? "AArch64" : "AArch32",
			    parser->context_id, parser->vmid);
	text_add(text, "\n");
}

static bool add_packets(struct dump *dump, const struct window *window, size_t at)
{
	size_t size = window->handover ? window->handover : window->size;
	struct packet_parser parser;
	struct packet packet;

	packet_parser_init(&parser, window->unit);
	while (unit_is_etm4(window->unit) && at < size && outfile_drain(dump->file)) {
		packet_parse(&parser, window->bytes + at, size - at, &packet);
		text_printf(dump->text, "    packet %zu: ", at);
		add_packet(dump->text, &parser, &packet);
		at = packet.kind == PACKET_INVALID
			     ? sync_find(window->unit, window->bytes, size, at + 1)
			     : at + packet.size;
	}
	return outfile_drain(dump->file);
}

static bool add_piece(struct dump *dump, const struct flow *flow, const struct piece *piece)
{
	static const char *const exits[] = { "",     "jump",	      "conditional", "indirect",
					     "call", "indirect call", "return" };
	static const char *const ends[] = {
		[END_EXCEPTION] = "an exception",
		[END_EXCEPTION_RETURN] = "an exception return",
		[END_CONTEXT] = "a change of context",
		[END_HANDOVER] = "the next window",
		[END_DETOUR] = "a few unknown branches",
		[END_UNTRACED] = "the end of tracing",
		[END_NO_CODE] = "missing code",
		[END_LOST] = "lost trace",
	};
	struct run_cursor cursor = runs_of(flow, piece);
	const struct run *run;

	text_printf(dump->text, "    flow of %" PRId32 "/%" PRId32 " from %#" PRIx64 " until %s\n",
		    piece->task.pid, piece->task.tid, piece->start_address, ends[piece->end]);
	while ((run = next_run(&cursor)) && outfile_drain(dump->file)) {
		struct branch branch = branch_of(flow, piece, run);

		text_printf(dump->text, "      range %#" PRIx64 "-%#" PRIx64 " (%" PRIu32 ")",
			    flow_address(flow, piece, run->start), branch.from.runtime,
			    run->instructions);
		if (run->exit != BRANCH_NONE)
			text_printf(dump->text, " %s %#" PRIx64, exits[run->exit],
				    branch.to.runtime);
		text_add(dump->text, "\n");
	}
	return outfile_drain(dump->file);
}

static bool add_window(struct dump *dump, const struct batch *batch, const struct job *job)
{
	static const char *const causes[LOSS_CAUSE_COUNT] = {
		[LOSS_MISSING_CODE] = "missing code",
		[LOSS_UNMAPPED] = "no mapping",
		[LOSS_AMBIGUOUS] = "ambiguous thread or mapping",
		[LOSS_DISAGREEMENT] = "code disagrees",
		[LOSS_DAMAGE] = "damage",
		[LOSS_OVERFLOW] = "overflow",
		[LOSS_UNSUPPORTED] = "unsupported",
		[LOSS_UNDECIDED] = "patched code is undecided",
	};
	const struct decoded *decoded = &job->decoded;
	const struct flow *flow = &batch->flow;
	bool shown = job->kind == JOB_SAMPLE || !filter_is_set(dump->filter);

	for (size_t i = decoded->first_piece; i < decoded->end_piece; i++)
		shown |= !flow->pieces.items[i].hidden;
	if (!shown)
		return true;
	text_printf(dump->text,
		    "  window of the record at %" PRIu64 ": %s, cpu %" PRId32
		    ", %zu bytes, %zu of padding, %zu before the first sync point; %s\n",
		    job->window.position, trace_protocol_name(job->window.unit->protocol),
		    job->window.cpu, job->window.handover ? job->window.handover : job->window.size,
		    decoded->padding, decoded->unsynced,
		    decoded->blank	  ? "blank"
		    : !decoded->synced	  ? "no sync point"
		    : decoded->by_opencsd ? "OpenCSD"
					  : "native");
	if (!add_packets(dump, &job->window, decoded->padding + decoded->unsynced))
		return false;
	for (size_t i = decoded->first_piece; i < decoded->end_piece; i++)
		if (!flow->pieces.items[i].hidden && !add_piece(dump, flow, &flow->pieces.items[i]))
			return false;
	for (size_t i = decoded->first_loss; i < decoded->end_loss; i++) {
		const struct loss *loss = &flow->losses.items[i];

		text_printf(dump->text, "    lost %zu bytes from %zu: %s at %#" PRIx64 "\n",
			    loss->bytes, loss->offset, causes[loss->cause], loss->address);
	}
	return true;
}

static bool dump_job(void *context, const struct batch *batch, const struct job *job)
{
	struct dump *dump = context;

	if (job->kind == JOB_RECORD)
		add_record(dump, batch->input->tasks, &job->record);
	else if (job->kind != JOB_TRACE)
		add_sample(dump->text, job);
	return (!job->window.unit || add_window(dump, batch, job)) && outfile_drain(dump->file);
}

static bool dump_inputs(const struct inspection *inspection)
{
	struct dump dump = { inspection->file, outfile_text(inspection->file), inspection->filter };

	inspection->target->writer = &dump;
	return inspection->read(inspection->context, inspection->target);
}

const struct inspector dump_inspector = { { "nothing", .job = dump_job }, dump_inputs };
