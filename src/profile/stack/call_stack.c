#include "profile/stack/call_stack.h"

/* How far down a frame is looked for: this bounds the work for each byte of trace. */
enum {
	MAX_SEARCH = 1024
};

static void forget_outer_half(struct call_stack *stack)
{
	size_t kept = stack->frames.count / 2, gone = stack->frames.count - kept;

	memcpy(stack->frames.items, stack->frames.items + gone, kept * sizeof(struct frame));
	stack->frames.count = kept;
	stack->base += (int64_t)gone;
	stack->shortfall = SHORT_DEPTH;
	array_each(frame, &stack->frames)
		frame->shortfall = 0;
	other_stacks_clear(&stack->others);
}

void call_stack_push(struct call_stack *stack, struct address back, enum frame_kind kind)
{
	if (stack->frames.count >= MAX_STACK_DEPTH)
		forget_outer_half(stack);
	stack->failed |= !array_push(&stack->frames,
				     (struct frame){ .back = back, .kind = (unsigned)kind & 7 });
}

static struct frame *top_of(const struct call_stack *stack)
{
	return stack->frames.count ? array_last(&stack->frames) : NULL;
}

static size_t lowest_searched(const struct call_stack *stack)
{
	return stack->frames.count - MIN(stack->frames.count, MAX_SEARCH);
}

static void lose(struct call_stack *stack)
{
	call_stack_clear(stack, SHORT_SWITCH);
	stack->restarted = true;
}

/* False if nothing explains it. */
static bool land(struct call_stack *stack, struct nonlocal_jump jump)
{
	int64_t depth = stack->base + (int64_t)stack->frames.count;
	bool rooted = stack->frames.count && stack->frames.items[0].kind >= FRAME_ROOT;
	enum landing landing = other_stacks_land(&stack->others, &stack->frames, &jump);

	stack->failed |= stack->others.failed;
	stack->base = landing == LANDED_BELOW ? stack->base : depth - (int64_t)stack->frames.count;
	/* An exception that is caught below all known frames leaves none, at an unknown depth. */
	stack->restarted |=
		landing == LANDED_ELSEWHERE || (landing == LANDED_BELOW && !stack->frames.count);
	if (rooted)
		stack->shortfall = SHORT_SWITCH;
	if (landing == LANDED_LOST)
		lose(stack);
	return landing != LANDED_NOWHERE;
}

/* The call that is open below any code that is not known to have been called, or NULL. */
static struct frame *innermost_call(const struct call_stack *stack)
{
	for (size_t i = stack->frames.count, lowest = lowest_searched(stack); i-- > lowest;)
		if (!frame_is_barrier(&stack->frames.items[i]))
			return &stack->frames.items[i];
	return NULL;
}

static void unwind_through(struct call_stack *stack, const struct frame *frame)
{
	stack->frames.count = (size_t)(frame - stack->frames.items);
}

static void return_from_root(struct call_stack *stack, struct nonlocal_jump jump)
{
	/* A coroutine ends, or the switch was to the middle of a function that now returns. */
	jump.switches = true;
	if (!stack->others.complete) {
		stack->frames.count = 0;
		stack->shortfall = SHORT_START;
	} else if (!land(stack, jump)) {
		stack->base--;
	}
}

static void return_from_barrier(struct call_stack *stack, struct nonlocal_jump jump)
{
	int64_t depth = stack->base + (int64_t)stack->frames.count;
	const struct frame *call = innermost_call(stack);

	jump.must_match = true;
	if (top_of(stack)->kind == FRAME_ROOT) {
		return_from_root(stack, jump);
	} else if (top_of(stack)->kind != FRAME_AMBIGUOUS) {
		/* Usually it returns to a trampoline or to untraced code, and the barrier stays. */
		if (call && jump.target && call->back.place == jump.target)
			unwind_through(stack, call);
		else
			land(stack, jump);
	} else if (other_stacks_return(&stack->others, &stack->frames, jump.target)) {
		stack->failed |= stack->others.failed;
		stack->base = depth - 1 - (int64_t)stack->frames.count;
	} else {
		lose(stack);
	}
}

/* It has returned past all known frames. The user stack under kernel code stays valid. */
static void return_past_all(struct call_stack *stack)
{
	size_t count = stack->frames.count;
	int64_t base = stack->base;

	while (count > lowest_searched(stack) && stack->frames.items[count - 1].kind == FRAME_CALL)
		count--;
	if (count && stack->frames.items[count - 1].kind == FRAME_EXCEPTION) {
		stack->frames.count = count;
		return;
	}
	lose(stack);
	stack->base = base - 1;
	stack->restarted = count > 0;
}

static void call_setjmp(struct call_stack *stack, place_t back)
{
	if (stack->frames.count)
		frame_add_mark(top_of(stack), mark_of(back));
	call_stack_push(stack, (struct address){ 0, back }, FRAME_CALL);
}

static bool returns_plainly(const struct frame *top, place_t target)
{
	return top && top->kind == FRAME_CALL && (top->back.place == target || !target);
}

static void leave(struct call_stack *stack, struct call_effect effect, struct images *images)
{
	struct nonlocal_jump jump = { .image = images_at(images, place_image(effect.place)),
				      .target = effect.place,
				      .switches = effect.action == CALL_SWITCH,
				      .may_stay = effect.action == CALL_NONLOCAL };

	if (effect.action == CALL_THROW &&
	    land(stack, (struct nonlocal_jump){
				.image = jump.image, .target = effect.place, .must_match = true }))
		return;
	if (jump.switches || jump.may_stay) {
		if (jump.switches || stack->frames.count)
			land(stack, jump);
	} else if (!stack->frames.count) {
		stack->base--;
	} else if (frame_is_barrier(top_of(stack))) {
		return_from_barrier(stack, jump);
	} else if (effect.place && !land(stack, jump)) {
		return_past_all(stack);
	}
}

void call_stack_apply(struct call_stack *stack, struct call_effect effect, const struct flow *flow,
		      const struct piece *piece)
{
	if (effect.action == CALL_NONE)
		return;
	if (effect.action == CALL_SETJMP) {
		call_setjmp(stack, effect.place);
	} else if (effect.action < CALL_RETURN) {
		call_stack_push(stack, (struct address){ 0, effect.place }, FRAME_CALL);
		if (!stack->failed)
			top_of(stack)->may_switch = effect.action == CALL_SWAPCONTEXT;
	} else if (effect.action == CALL_RETURN && returns_plainly(top_of(stack), effect.place)) {
		stack->frames.count--;
	} else if (effect.action == CALL_RETURN && !stack->frames.count) {
		stack->base--;
	} else {
		call_stack_resolve(stack, flow, piece);
		leave(stack, effect, flow->graph->images);
	}
}

void call_stack_resolve(struct call_stack *stack, const struct flow *flow,
			const struct piece *piece)
{
	/* A call can be the last instruction of its segment, so the byte before is looked up. */
	for (size_t i = stack->frames.count; i-- > 0 && !stack->frames.items[i].back.runtime &&
					     stack->frames.items[i].kind == FRAME_CALL;)
		stack->frames.items[i].back.runtime =
			flow_address(flow, piece, stack->frames.items[i].back.place - 1) + 1;
}

/* Goes back to where a signal or an exception has interrupted the thread, if that is `address`. */
static bool resume(struct call_stack *stack, uint64_t address)
{
	for (size_t i = stack->frames.count, lowest = lowest_searched(stack); i-- > lowest;) {
		const struct frame *frame = &stack->frames.items[i];

		if (frame->kind != FRAME_CALL && frame->back.runtime &&
		    (frame->back.runtime == address ||
		     frame->back.runtime + (uint64_t)(int64_t)frame->resume_offset == address)) {
			stack->frames.count = i;
			return true;
		}
	}
	return false;
}

void call_stack_divert(struct call_stack *stack, struct address left, int8_t resume_offset,
		       uint64_t address)
{
	if (resume(stack, address))
		return;
	call_stack_push(stack, left, FRAME_SIGNAL);
	if (!stack->failed)
		top_of(stack)->resume_offset = resume_offset;
}

void call_stack_bridge(struct call_stack *stack, struct address arrival, struct image *image)
{
	const struct frame *call = innermost_call(stack);
	bool returns = call && call->back.runtime == arrival.runtime;
	struct nonlocal_jump jump = { .image = image,
				      .target = arrival.place,
				      .switches = call && call->may_switch,
				      .must_match = !(call && call->may_switch) };

	if (returns && !jump.switches) {
		unwind_through(stack, call);
	} else if (!resume(stack, arrival.runtime) && stack->frames.count && !land(stack, jump) &&
		   top_of(stack)->kind != FRAME_UNTRACED) {
		call_stack_push(stack, (struct address){ 0 }, FRAME_UNTRACED);
	}
}

struct address call_stack_leave_exception(struct call_stack *stack)
{
	int64_t base = stack->base;

	for (size_t i = stack->frames.count, lowest = lowest_searched(stack); i-- > lowest;) {
		if (stack->frames.items[i].kind == FRAME_EXCEPTION) {
			stack->frames.count = i;
			return stack->frames.items[i].back;
		}
	}
	/* The exception came before the trace, so all that is open belongs to its handler. */
	call_stack_clear(stack, stack->shortfall);
	stack->base = base - 1;
	return (struct address){ 0 };
}

void call_stack_clear(struct call_stack *stack, enum shortfall cause)
{
	stack->frames.count = 0;
	stack->base = 0;
	stack->shortfall = cause;
	other_stacks_clear(&stack->others);
}

void call_stack_start(struct call_stack *stack, bool starts_program)
{
	int64_t depth = stack->base;

	call_stack_clear(stack, SHORT_START);
	call_stack_push(stack, (struct address){ 0 }, FRAME_ROOT);
	stack->base = depth - 1;
	stack->others.complete = starts_program;
}

void call_stack_share(struct call_stack *stack)
{
	if (stack->others.suspended.count)
		lose(stack);
	stack->others.complete = false;
}

void call_stack_free(struct call_stack *stack)
{
	array_free(&stack->frames);
	other_stacks_free(&stack->others);
}

size_t call_stack_callers(const struct call_stack *stack, struct address *callers, size_t limit)
{
	size_t count = 0;

	for (size_t i = stack->frames.count;
	     count < limit && i-- > 0 && !frame_is_barrier(&stack->frames.items[i]);)
		callers[count++] = stack->frames.items[i].back;
	return count;
}

uint32_t call_stack_node(struct call_stack *stack, struct stack_tree *tree)
{
	struct frame *frames = stack->frames.items;
	size_t first = stack->frames.count;
	uint32_t node = 0;

	while (first && !frame_is_barrier(&frames[first - 1]) &&
	       frames[first - 1].node <= tree->retired_nodes)
		first--;
	if (first && !frame_is_barrier(&frames[first - 1]))
		node = frames[first - 1].node - tree->retired_nodes - 1;
	for (; first < stack->frames.count; first++) {
		node = tree->call(tree, node, frames[first].back.place);
		frames[first].node = tree->retired_nodes + 1 + node;
	}
	return node;
}

static enum shortfall shortfall_below(struct call_stack *stack)
{
	static const enum shortfall of_barrier[] = { [FRAME_SIGNAL] = SHORT_SIGNAL,
						     [FRAME_UNTRACED] = SHORT_CALLBACK,
						     [FRAME_ROOT] = SHORT_NOT,
						     [FRAME_AMBIGUOUS] = SHORT_SWITCH };
	struct frame *frames = stack->frames.items;
	size_t first = stack->frames.count;
	enum shortfall cause;

	while (first && !frame_is_barrier(&frames[first - 1]) && !frames[first - 1].shortfall)
		first--;
	cause = !first ? stack->shortfall
		: frame_is_barrier(&frames[first - 1])
			? of_barrier[frames[first - 1].kind]
			: (enum shortfall)(frames[first - 1].shortfall - 1);
	for (; first < stack->frames.count; first++)
		frames[first].shortfall = ((unsigned)cause + 1) & 15;
	return cause;
}

size_t call_stack_room(const struct call_stack *stack, size_t limit)
{
	size_t room = limit + 1;

	for (size_t i = stack->frames.count;
	     room && i-- > 0 && !frame_is_barrier(&stack->frames.items[i]);)
		room--;
	return room;
}

enum shortfall call_stack_shortfall(struct call_stack *stack, size_t limit)
{
	enum shortfall cause = shortfall_below(stack);

	return cause == SHORT_NOT && stack->frames.count > limit && !call_stack_room(stack, limit)
		       ? SHORT_LIMIT
		       : cause;
}
