#include "decode/builder.h"

#include "decode/packet.h"
#include "isa/a64_stack.h"

static void take_checkpoint(struct builder *builder)
{
	const struct flow *flow = builder->flow;

	builder->checkpoint =
		(struct checkpoint){ flow->steps.count, flow->pieces.count, flow->times.count,
				     builder->offset,	builder->piece,	    builder->open,
				     builder->in_piece };
	builder->checkpoint.piece.end_view = flow->views.count;
	builder->checkpoint_due = false;
}

void builder_start(struct builder *builder, const struct window *window, struct decoded *decoded)
{
	*builder = (struct builder){ .flow = builder->flow,
				     .learner = builder->learner,
				     .want_times = builder->want_times,
				     .locator = builder->locator,
				     .patching = builder->patching,
				     .decoded = decoded };
	builder->learner.variant = 0;
	patching_rewind(builder->patching, builder->learner.graph);
	locator_start(&builder->locator, window, builder->flow);
	decoded->first_piece = builder->flow->pieces.count;
	decoded->first_loss = builder->flow->losses.count;
	builder->offset = decoded->padding + decoded->unsynced;
	take_checkpoint(builder);
}

void builder_free(struct builder *builder)
{
	array_free(&builder->locator.survey.timestamps);
	table_free(&builder->learner.blocks);
}

static void end_loss(struct builder *builder)
{
	if (builder->losing) {
		struct loss *loss = array_last(&builder->flow->losses);

		loss->bytes = builder->offset - MIN(loss->offset, builder->offset);
	}
	builder->losing = false;
}

static void begin_loss(struct builder *builder, struct loss loss)
{
	const struct loss *last = builder->losing ? array_last(&builder->flow->losses) : NULL;

	if (last && last->cause == loss.cause && last->image == loss.image)
		return;
	if (last)
		loss.offset = builder->offset;
	end_loss(builder);
	builder->losing = array_push(&builder->flow->losses, loss);
	builder->failed |= !builder->losing;
}

static void describe_start(const struct builder *builder, struct piece *piece)
{
	const struct view *view = &builder->locator.view;

	if (!view->has_code || !view_holds(view, piece->start_address))
		return;
	piece->start_image = view->image;
	piece->start_place = piece->start_address + view->bias;
	if (image_starts_at(view->image, place_offset(piece->start_place)))
		piece->start = START_AT_ENTRY;
	else if (piece->task.tid != piece->task.pid && view_holds(view, piece->start_address - 4) &&
		 a64_is_system_call(
			 instruction_at(builder->flow->graph->images, piece->start_place - 4)))
		piece->start = START_AFTER_SYSTEM_CALL;
}

static void begin_piece(struct builder *builder, uint64_t address)
{
	struct locator *locator = &builder->locator;

	if (builder->in_piece)
		return;
	builder->in_piece = true;
	builder->piece =
		(struct piece){ .first_step = builder->flow->steps.count,
				.first_view = locator->first_view,
				.first_time = builder->flow->times.count - builder->has_start_time,
				.task = *locator_task(locator),
				.start_address = address,
				.kernel = locator->context.kernel };
	describe_start(builder, &builder->piece);
	builder->has_start_time = builder->after_exception = false;
}

static void close_run(struct builder *builder, place_t target)
{
	struct run *run = &builder->open;
	uint32_t step;

	if (!run->instructions)
		return;
	run->target = run->exit == BRANCH_NONE ? 0 : target;
	step = graph_add_run(&builder->learner, run);
	builder->failed |= !step || !array_push(&builder->flow->steps, step);
	builder->piece.instructions += run->instructions;
	builder->piece.branches += run->exit != BRANCH_NONE;
	*run = (struct run){ .after_return = run->exit == BRANCH_RETURN,
			     .from_outside = run->exit != BRANCH_NONE &&
					     place_image(run->end) != place_image(target) };
}

/* A call that is interrupted there is still one that leaves its module. The place is the view's. */
static bool is_in_stub(const struct builder *builder, place_t place)
{
	return place && image_has_stub_at(builder->locator.view.image, place_offset(place));
}

/* `address` is where execution was to go on, and so the target of a branch that waits; or 0. */
static void end_piece(struct builder *builder, enum piece_end end, uint64_t address)
{
	struct flow *flow = builder->flow;
	struct piece *piece = &builder->piece;

	if (builder->in_piece) {
		piece->end_place = address ? locator_place(&builder->locator, address) : 0;
		close_run(builder, is_in_stub(builder, piece->end_place) ? 0 : piece->end_place);
		piece->end_step = flow->steps.count;
		/* It is already set in a piece that was taken back. */
		if (!piece->end_view)
			piece->end_view = flow->views.count;
		piece->end_time = flow->times.count;
		piece->end = end;
		piece->end_address = address;
		builder->closed_instructions += piece->instructions;
		builder->failed |= !array_push(&flow->pieces, *piece);
	}
	builder->in_piece = false;
	builder->open = (struct run){ 0 };
	builder->expected = 0;
}

/* A gap with no flow before it is still a piece, since it breaks history. */
static void end_in_gap(struct builder *builder, enum piece_end end, uint64_t address)
{
	struct flow *flow = builder->flow;

	if (flow->pieces.count == builder->decoded->first_piece ||
	    array_last(&flow->pieces)->end != end ||
	    array_last(&flow->pieces)->task.tid != locator_task(&builder->locator)->tid)
		begin_piece(builder, address);
	end_piece(builder, end, address);
}

static void leave_thread(struct builder *builder, enum piece_end end, uint64_t address)
{
	end_piece(builder, end, address);
	locator_forget(&builder->locator, builder->offset);
}

static void skip_to_sync(struct builder *builder, enum piece_end end)
{
	end_in_gap(builder, end, 0);
	builder->needs_sync = true;
	builder->has_context = false;
	builder->locator.context.tid = -1;
	locator_forget(&builder->locator, builder->offset);
	take_checkpoint(builder);
}

/* A fault shows some time after it happened, so the flow that led up to it cannot be trusted. */
static void take_back(struct builder *builder, struct loss loss)
{
	const struct checkpoint *checkpoint = &builder->checkpoint;
	struct flow *flow = builder->flow;

	flow->steps.count = checkpoint->steps;
	flow->pieces.count = checkpoint->pieces;
	flow->times.count = checkpoint->times;
	builder->piece = checkpoint->piece;
	builder->open = checkpoint->open;
	builder->in_piece = checkpoint->in_piece;
	builder->has_start_time = false;
	/* Its bytes belong to this loss now. */
	while (flow->losses.count > builder->decoded->first_loss &&
	       array_last(&flow->losses)->offset > checkpoint->offset) {
		flow->losses.count--;
		builder->losing = false;
	}
	if (flow->losses.count > builder->decoded->first_loss) {
		struct loss *last = array_last(&flow->losses);

		last->bytes = MIN(last->bytes, checkpoint->offset - last->offset);
	}
	loss.offset = checkpoint->offset;
	begin_loss(builder, loss);
	skip_to_sync(builder, END_LOST);
}

void builder_fault(struct builder *builder, enum loss_cause cause)
{
	struct loss loss = { .cause = cause, .offset = builder->offset };

	if (cause != LOSS_OVERFLOW) {
		take_back(builder, loss);
		return;
	}
	begin_loss(builder, loss);
	skip_to_sync(builder, END_LOST);
}

void builder_discard(struct builder *builder)
{
	skip_to_sync(builder, END_UNTRACED);
}

/* Calls and returns that are not seen put the return stack out of step until it is next emptied. */
static void lose_code(struct builder *builder, struct loss loss, uint64_t address)
{
	begin_loss(builder, loss);
	end_in_gap(builder, END_NO_CODE, address);
	if (!unit_has_return_stack(builder->locator.window->unit))
		return;
	builder->stack_in_doubt = builder->owns_stack && loss.cause == LOSS_UNDECIDED;
	if (builder->stack_in_doubt)
		return;
	skip_to_sync(builder, END_NO_CODE);
	if (!builder->failed)
		array_last(&builder->flow->pieces)->skips = true;
}

void builder_no_code(struct builder *builder, uint64_t address)
{
	struct locator *locator = &builder->locator;
	const struct view *view;

	if (!builder->has_context)
		return;
	view = locator_view(locator, address);
	lose_code(
		builder,
		(struct loss){ view->has_code && image_patch_at(view->image,
								place_offset(address + view->bias))
				       ? LOSS_UNDECIDED
				       : locator->cause,
			       view->image ? image_id(view->image) : 0, builder->offset, 0, address,
			       false },
		address);
}

void builder_undecided(struct builder *builder, uint64_t address)
{
	struct image *image = locator_view(&builder->locator, address)->image;

	lose_code(builder,
		  (struct loss){ LOSS_UNDECIDED, image ? image_id(image) : 0, builder->offset, 0,
				 address, false },
		  0);
}

void builder_lose_return(struct builder *builder)
{
	builder->open.exit = BRANCH_NONE;
	builder_undecided(builder, builder->open.end - builder->locator.view.bias);
}

bool builder_skips_misfit(struct builder *builder, size_t offset, uint64_t address)
{
	struct image *image;

	if (patching_next_misfit(builder->patching, offset) != offset || !builder->has_context)
		return false;
	image = locator_view(&builder->locator, address)->image;
	lose_code(builder,
		  (struct loss){ LOSS_DISAGREEMENT, image ? image_id(image) : 0, offset, 0, address,
				 false },
		  !builder->expected || builder->expected == address ? address : 0);
	return true;
}

static void disagree_in(struct builder *builder, struct image *image, uint64_t address)
{
	struct loss loss = { LOSS_DISAGREEMENT, image ? image_id(image) : 0,
			     builder->offset,	0,
			     address,		false };

	/* Then that memory was no copy of the file's code. */
	if (image && image == builder->locator.view.image && builder->locator.view.memory) {
		loss.cause = LOSS_MISSING_CODE;
		loss.image = builder->locator.view.memory;
	}
	/* A kernel patches single instructions, which casts no doubt on the flow before them. */
	if (builder->locator.context.kernel)
		lose_code(builder, loss, 0);
	else
		take_back(builder, loss);
}

void builder_disagree(struct builder *builder)
{
	const struct view *view = &builder->locator.view;

	disagree_in(builder, view->image,
		    builder->open.instructions ? builder->open.end - view->bias
					       : builder->expected);
}

void builder_sync(struct builder *builder)
{
	builder->checkpoint_due = true;
}

void builder_context(struct builder *builder, struct trace_context context)
{
	struct trace_context *current = &builder->locator.context;

	builder->has_context = true;
	if (context.tid == current->tid && context.kernel == current->kernel)
		return;
	leave_thread(builder, END_CONTEXT, builder->expected);
	*current = context;
	builder->learner.variant = context.kernel ? builder->patching->variant : 0;
}

void builder_trace_on(struct builder *builder)
{
	leave_thread(builder, END_UNTRACED, 0);
	builder->after_exception = builder->has_start_time = false;
}

/* Checks that execution goes on where the code says it must. */
static bool arrive(struct builder *builder, uint64_t address)
{
	if (builder->expected && builder->expected != address) {
		builder_disagree(builder);
		if (builder->needs_sync)
			return false;
	}
	if (builder->checkpoint_due)
		take_checkpoint(builder);
	return true;
}

void builder_detour(struct builder *builder, uint64_t site, uint64_t address)
{
	struct image *image = locator_view(&builder->locator, site)->image;

	if (!builder->has_context || !arrive(builder, site))
		return;
	end_loss(builder);
	builder->failed |= !array_push(
		&builder->flow->losses,
		(struct loss){ LOSS_UNDECIDED, image_id(image), builder->offset, 1, site, true });
	begin_piece(builder, site);
	end_piece(builder, END_DETOUR, site);
	begin_piece(builder, address);
	builder->expected = address;
}

bool builder_executed(struct builder *builder, const struct executed *executed)
{
	uint64_t next = executed->start + executed->size;
	bool branches = executed->kind != BRANCH_NONE && executed->kind < BRANCH_UNKNOWN;
	/* Neoverse N1 traces a jump to the next instruction as not taken. */
	bool taken = executed->taken || (executed->kind == BRANCH_JUMP && executed->target == next);
	struct run *run = &builder->open;
	const struct view *view;

	if (!builder->has_context || !arrive(builder, executed->start))
		return false;
	view = locator_view(&builder->locator, executed->start);
	if (!view->has_code || !view_holds(view, next - 1)) {
		builder_no_code(builder, executed->start);
		return false;
	}
	if (branches && !taken && !executed->conditional) {
		disagree_in(builder, view->image, next - executed->last_size);
		return false;
	}
	end_loss(builder);
	begin_piece(builder, executed->start);
	if (run->exit != BRANCH_NONE ||
	    (run->instructions && run_next(run) != executed->start + view->bias))
		close_run(builder, executed->start + view->bias);
	if (!run->instructions)
		run->start = executed->start + view->bias;
	run->end = next - executed->last_size + view->bias;
	run->end_size = executed->last_size;
	run->instructions += executed->instructions;
	run->exit = branches && taken ? executed->kind : BRANCH_NONE;
	builder->expected = run->exit == BRANCH_NONE ? next : executed->target;
	if (executed->kind == WAYPOINT_EXCEPTION_RETURN && executed->taken)
		leave_thread(builder, END_EXCEPTION_RETURN, 0);
	return true;
}

/* The kernel repeats a system call that it restarts, and skips an instruction that it emulates. */
static int8_t resume_offset(uint32_t exception)
{
	if (exception == EXCEPTION_CALL)
		return -4;
	return exception == EXCEPTION_TRAP || exception == EXCEPTION_INSTRUCTION_DEBUG ||
			       exception == EXCEPTION_ALIGNMENT || exception == EXCEPTION_DATA_FAULT
		       ? 4
		       : 0;
}

void builder_exception(struct builder *builder, uint64_t return_address, uint32_t number)
{
	if (!builder->has_context || !arrive(builder, return_address))
		return;
	begin_piece(builder, return_address);
	builder->piece.resume_offset = resume_offset(number);
	leave_thread(builder, END_EXCEPTION, return_address);
	builder->after_exception = true;
}

void builder_timestamp(struct builder *builder, uint64_t ticks)
{
	struct flow *flow = builder->flow;

	if (!builder->want_times || !ticks || builder->failed)
		return;
	builder->failed |=
		!array_push(&flow->times, (struct time_mark){ flow->steps.count, ticks });
	if (builder->in_piece)
		return;
	/* It dates either the exception before it or the start of the piece after it. */
	if (builder->after_exception && flow->pieces.count > builder->decoded->first_piece)
		array_last(&flow->pieces)->end_time = flow->times.count;
	builder->has_start_time = !builder->after_exception;
	builder->after_exception = false;
}

void builder_cycles(struct builder *builder, uint32_t cycles)
{
	uint64_t instructions = builder->closed_instructions +
				(builder->in_piece ? builder->piece.instructions : 0);

	builder->failed |= !array_push(
		&builder->flow->cycles,
		(struct cycle_mark){ instructions + builder->open.instructions, cycles });
	if (!builder->has_cycles)
		builder->decoded->first_cycle = builder->flow->cycles.count - 1;
	builder->decoded->end_cycle = builder->flow->cycles.count;
	/* The first count reaches back to before the window. */
	if (builder->has_cycles)
		builder->decoded->cycles += cycles;
	else
		builder->first_timed_instruction = instructions;
	builder->has_cycles = true;
	builder->decoded->timed_instructions = instructions - builder->first_timed_instruction;
}

bool builder_finish(struct builder *builder, uint64_t handover, size_t size)
{
	struct decoded *decoded = builder->decoded;
	const struct flow *flow = builder->flow;

	builder->offset = size;
	if (handover && builder->in_piece && builder->expected && builder->expected != handover)
		builder_disagree(builder);
	end_piece(builder, handover ? END_HANDOVER : END_UNTRACED, handover);
	end_loss(builder);
	decoded->end_piece = flow->pieces.count;
	decoded->end_loss = flow->losses.count;
	for (size_t i = decoded->first_piece; i < decoded->end_piece; i++) {
		decoded->instructions += flow->pieces.items[i].instructions;
		decoded->branches += flow->pieces.items[i].branches;
	}
	if (decoded->end_loss > decoded->first_loss)
		decoded->cycles = decoded->timed_instructions = 0;
	return !builder->failed && !builder->locator.failed;
}
