#include "trace.h"

#include "code/blocks.h"
#include "perf/file.h"

enum {
	PID = 4242,
	HANDOVER_SIZE = 256
};

static struct images *images;

/* The threads and mappings of process.data. */
static struct tasks *load_tasks(void)
{
	static struct image_search search;
	static struct names names;
	struct error error = { 0 };
	struct notes notes = { 0 };
	struct perf_record record;
	struct perf_file *file;
	struct source source;
	struct tasks *tasks;

	search.symfs = strdup(fuzz_path("root"));
	require(images = images_new(&search, &error));
	require(tasks = tasks_new(images, &names, NULL));
	require(source_open(&source, fuzz_path("process.data"), (struct wait_check){ 0 }, &error));
	require(file = perf_file_open(&source, NULL, &notes, &error));
	while (perf_file_next(file, &record))
		require(tasks_apply(tasks, &record, "process.data", &error));
	perf_file_close(file);
	notes_free(&notes);
	return tasks;
}

struct trace_unit trace_unit_of(struct reader *input)
{
	uint8_t options = read_u8(input);
	bool ete = !(options & OPTION_ETMV4);

	return (struct trace_unit){
		.protocol = ete ? PROTOCOL_ETE : PROTOCOL_ETMV4,
		.config = 1U << 11 | (options & OPTION_RETURN_STACK ? 1U << 12 : 0) |
			  (options & OPTION_CONTEXT_ID ? 1U << 6 : 0) |
			  (options & OPTION_VMID ? 1U << 7 | 1U << 15 : 0) |
			  (options & OPTION_CYCLE_COUNTS ? 1U << 4 : 0),
		.idr0 = ete ? 0x280006a1 : 0x28000ea1,
		.idr1 = ete ? 0x4100fff0 : 0x4100f421,
		.idr2 = ete ? 0xc0001088 : 0x20001088,
		.devarch = ete ? 0x47715a13 : 0,
	};
}

struct window trace_window_of(const struct trace_unit *unit, uint8_t options, struct reader trace)
{
	static struct tasks *tasks;
	struct window window = { .bytes = trace.at,
				 .size = trace.left,
				 .unit = unit,
				 .tasks = tasks ? tasks : (tasks = load_tasks()),
				 .moment = { UINT32_MAX, UINT32_MAX, UINT32_MAX },
				 .owner = OWNER_THREAD,
				 .pid = PID,
				 .tid = PID };
	size_t cut = sync_find(unit, trace.at, trace.left, trace.left / 2 + 1);

	if (options & OPTION_HANDOVER && unit_can_hand_over(unit) && cut < trace.left) {
		window.handover = cut;
		window.size = MIN(window.size, cut + HANDOVER_SIZE);
	}
	return window;
}

static void check_piece(const struct flow *flow, const struct piece *piece)
{
	struct run_cursor cursor = runs_of(flow, piece);
	uint64_t instructions = 0, branches = 0;
	place_t next = 0;

	for (const struct run *run; (run = next_run(&cursor));) {
		require(run->instructions && run->start <= run->end);
		require(place_image(run->start) == place_image(run->end));
		require(image_code(images_at(images, place_image(run->end)), place_offset(run->end))
				.size);
		require(!next || run->start == next);
		next = run->target;
		instructions += run->instructions;
		branches += run->exit != BRANCH_NONE;
	}
	require(piece->instructions == instructions && piece->branches == branches);
}

struct decoded trace_decode(struct decoder *decoder, const struct window *window, bool want_times,
			    struct flow *flow)
{
	struct error error = { 0 };
	struct decoded decoded;
	size_t lost = 0;

	if (!decoder_decode(decoder, window, want_times, flow, &decoded, &error))
		fuzz_fail(error.message);
	for (size_t i = decoded.first_piece; i < decoded.end_piece; i++)
		check_piece(flow, &flow->pieces.items[i]);
	for (size_t i = decoded.first_loss; i < decoded.end_loss; i++)
		lost += flow->losses.items[i].bytes;
	require(lost <= window->size);
	return decoded;
}

static struct graph graph;

void trace_begin(struct decoder *decoder, enum decoder_choice choice)
{
	require(graph_init(&graph, images));
	graph_enter(&graph);
	decoder_init(decoder, &graph, choice);
}

void trace_end(struct decoder *decoder)
{
	decoder_free(decoder);
	graph_leave(&graph);
	graph_free(&graph);
}
