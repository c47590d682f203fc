#include "decode/decoder.h"

#include "decode/native/native.h"
#include "decode/opencsd/opencsd.h"

#include <inttypes.h>

static const struct {
	bool (*supports)(const struct trace_unit *unit); /* NULL for every unit */
	size_t kept_size;				 /* it starts zeroed */
	/* Decodes bytes [from, to) of the builder's window. False to leave it to the next row. */
	bool (*decode)(struct builder *builder, void *kept, size_t from, size_t to);
} decoders[DECODER_COUNT] = {
	[ROW_OF_NATIVE] = { native_supports, sizeof(struct habits), native_decode },
	[ROW_OF_OPENCSD] = { NULL, 0, opencsd_decode },
};

void decoder_init(struct decoder *decoder, struct graph *graph, enum decoder_choice choice)
{
	*decoder = (struct decoder){ .choice = choice,
				     .builder.learner = { graph, BLOCKS_INIT },
				     .builder.patching = &decoder->patching };
}

void decoder_free(struct decoder *decoder)
{
	builder_free(&decoder->builder);
	patching_free(&decoder->patching);
	flow_free(&decoder->reference);
	for (size_t row = 0; row < DECODER_COUNT; row++)
		free(decoder->kept[row]);
}

static void shorten(struct flow *flow, const struct flow *before)
{
	flow->steps.count = before->steps.count;
	flow->pieces.count = before->pieces.count;
	flow->views.count = before->views.count;
	flow->times.count = before->times.count;
	flow->cycles.count = before->cycles.count;
	flow->losses.count = before->losses.count;
}

/* Tries the decoders from `row` on. False when memory runs out. */
static bool decode_into(struct decoder *decoder, size_t row, struct flow *flow,
			const struct window *window, struct decoded *decoded)
{
	struct builder *builder = &decoder->builder;
	struct handover handover = survey_handover(window);
	size_t from = decoded->padding + decoded->unsynced;
	struct flow before = *flow;
	struct decoded blank = *decoded;

	/* A flow's steps are never NULL, so that an empty piece has a valid position. */
	if (!array_reserve(&flow->steps, 1))
		return false;
	flow->graph = builder->learner.graph;
	builder->flow = flow;
	for (; row < DECODER_COUNT; row++) {
		void **kept = &decoder->kept[row];

		if (decoders[row].supports && !decoders[row].supports(window->unit))
			continue;
		if (decoders[row].kept_size && !*kept &&
		    !(*kept = calloc(1, decoders[row].kept_size)))
			return false;
		decoded->by_opencsd = row == ROW_OF_OPENCSD;
		builder_start(builder, window, decoded);
		if (decoders[row].decode(builder, *kept, from, handover.end) || builder->failed)
			break;
		shorten(flow, &before);
		*decoded = blank;
	}
	return builder_finish(builder, handover.address, handover.end);
}

/* Decodes it again if it shows more of how its kernel is patched. False when memory runs out. */
static bool decode_and_learn(struct decoder *decoder, struct flow *flow,
			     const struct window *window, struct decoded *decoded)
{
	size_t row = decoder->choice == DECODER_OPENCSD ? ROW_OF_OPENCSD : 0;
	struct patching *patching = &decoder->patching;
	struct flow before = *flow;
	struct decoded blank = *decoded;

	patching_open(patching, window);
	if (!decode_into(decoder, row, flow, window, decoded))
		return false;
	if (!patching_wants_search(patching, flow, decoded))
		return !patching->failed;
	if (!patching_infer(patching, &decoder->builder.learner.blocks, flow, decoded)) {
		patching_note_ties(patching, flow, decoded);
		return !patching->failed;
	}
	shorten(flow, &before);
	*decoded = blank;
	return decode_into(decoder, row, flow, window, decoded) && !patching->failed;
}

/* Steps through every run of a window. */
struct comparand {
	const struct flow *flow;

	size_t next_piece, end_piece;
	const struct piece *piece;
	struct run_cursor cursor;
};

static const struct run *next_of(struct comparand *side, bool *starts_piece)
{
	const struct run *run = side->piece ? next_run(&side->cursor) : NULL;

	for (*starts_piece = !run; !run && side->next_piece < side->end_piece;
	     run = next_run(&side->cursor)) {
		side->piece = &side->flow->pieces.items[side->next_piece++];
		side->cursor = runs_of(side->flow, side->piece);
	}
	return run;
}

static const char *describe(const struct comparand *side, const struct run *run, char text[128])
{
	if (!run)
		return "nothing";
	snprintf(text, 128, "%#" PRIx64 "-%#" PRIx64 " to %#" PRIx64 " in thread %" PRId32,
		 flow_address(side->flow, side->piece, run->start),
		 flow_address(side->flow, side->piece, run->end),
		 flow_address(side->flow, side->piece, run->target), side->piece->task.tid);
	return text;
}

static bool compare(struct comparand *native, struct comparand *reference,
		    const struct window *window, struct error *error)
{
	for (uint64_t index = 0;; index++) {
		bool native_starts, reference_starts;
		const struct run *a = next_of(native, &native_starts),
				 *b = next_of(reference, &reference_starts);
		char texts[2][128];

		if (!a && !b)
			return true;
		if (!a || !b || memcmp(a, b, sizeof(*a)) != 0 ||
		    native_starts != reference_starts ||
		    native->piece->task.tid != reference->piece->task.tid)
			return fail(error, ERROR_MISMATCH,
				    "the decoders differ at range %" PRIu64
				    " of the window from the record at byte %" PRIu64
				    ": the native decoder has %s, OpenCSD has %s",
				    index, window->position, describe(native, a, texts[0]),
				    describe(reference, b, texts[1]));
	}
}

/* Damage shows at different points in the two, so a window that either rejects is not compared. Nor
 * is one with a detour, which OpenCSD cannot take. */
static bool is_sound(const struct flow *flow, const struct decoded *decoded)
{
	for (size_t i = decoded->first_loss; i < decoded->end_loss; i++)
		if (loss_is_damage(&flow->losses.items[i]) || flow->losses.items[i].is_detour)
			return false;
	return true;
}

static bool verify(struct decoder *decoder, const struct window *window, const struct flow *flow,
		   struct decoded *decoded, struct error *error)
{
	struct decoded second = { .padding = decoded->padding, .unsynced = decoded->unsynced };

	flow_clear(&decoder->reference);
	if (!decode_into(decoder, ROW_OF_OPENCSD, &decoder->reference, window, &second))
		return fail_memory(error);
	decoded->verified = is_sound(flow, decoded) && is_sound(&decoder->reference, &second);
	return !decoded->verified ||
	       compare(&(struct comparand){ .flow = flow,
					    .next_piece = decoded->first_piece,
					    .end_piece = decoded->end_piece },
		       &(struct comparand){ .flow = &decoder->reference,
					    .end_piece = second.end_piece },
		       window, error);
}

bool decoder_decode(struct decoder *decoder, const struct window *window, bool want_times,
		    struct flow *flow, struct decoded *decoded, struct error *error)
{
	size_t padding = padding_size(window->bytes, window->size),
	       size = window->handover ? window->handover : window->size;
	size_t sync = sync_find(window->unit, window->bytes, size,
				padding - MIN(padding, sync_size(window->unit)));

	*decoded = (struct decoded){ .padding = MIN(padding, sync),
				     .unsynced = sync - MIN(padding, sync),
				     .blank = padding == window->size,
				     .synced = sync < size };
	if (!decoded->synced)
		return true;
	decoder->builder.want_times = want_times;
	if (!decode_and_learn(decoder, flow, window, decoded))
		return fail_memory(error);
	return decoder->choice != DECODER_VERIFY || decoded->by_opencsd ||
	       verify(decoder, window, flow, decoded, error);
}
