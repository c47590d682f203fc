/* Takes a stack to the end of a piece, where nothing on the way is wanted. */
#include "profile/stack/call_stack.h"

enum {
	EFFECT_BITS = 12,
	MOST_CALLS = 2
};

/* What a step does in all: a plain return or none, and then plain calls. */
struct step_effect {
	uint32_t step; /* 0 in a free slot */
	uint8_t returns, calls;
	bool is_other;
	place_t target, return_places[MOST_CALLS];
};

/* Most steps leave the stack alone. Picking out the rest first saves a guess at each. */
static size_t pick(struct graph *graph, const uint32_t *steps, size_t count, uint32_t *picked)
{
	const struct run_link *links = graph->links;
	uint8_t notes[UNPACKED_RUNS];
	uint32_t *next = picked;

	/* On its own: a load that follows a store to a place not yet known may have to wait. */
	for (size_t i = 0; i < count; i++)
		notes[i] = atomic_load_explicit(&links[steps[i]].note, memory_order_relaxed);
	for (size_t i = 0; i < count; i++) {
		uint32_t number = steps[i];
		uint8_t note = notes[i];

		if (__builtin_expect(!note, 0))
			note = learn_step_quickly(graph, number);
		*next = number;
		next += note != CALL_NONE + 1;
	}
	return (size_t)(next - picked);
}

static void learn_effect(struct graph *graph, uint32_t step, struct step_effect *effect)
{
	*effect = (struct step_effect){ .step = step };
	for (struct sequence runs = graph_runs_of(graph, &step);
	     runs.begin < runs.end && !effect->is_other; runs.begin++) {
		struct call_effect own;
		struct run run;

		if (!exit_moves_stack(graph->links[*runs.begin].exit))
			continue;
		run = graph_run(graph, *runs.begin);
		own = branch_is_call(run.exit) ? (struct call_effect){ run_next(&run), CALL_ENTER }
					       : call_effect_of(graph, *runs.begin);
		if (own.action == CALL_ENTER && effect->calls < MOST_CALLS) {
			effect->return_places[effect->calls++] = own.place;
		} else if (own.action == CALL_RETURN && effect->calls) {
			effect->is_other = effect->return_places[--effect->calls] != own.place;
		} else if (own.action == CALL_RETURN && !effect->returns) {
			effect->returns = 1;
			effect->target = own.place;
		} else {
			effect->is_other = own.action != CALL_NONE;
		}
	}
}

/* Returns how many of the steps were plain and had room. Calls and returns share one path. */
static size_t follow_plain(struct call_stack *stack, struct graph *graph,
			   struct step_effect *effects, const uint32_t *steps, size_t count)
{
	size_t depth = stack->frames.count, room = MIN(stack->frames.capacity, MAX_STACK_DEPTH), i;
	struct frame *frames = stack->frames.items;

	for (i = 0; i < count && depth + MOST_CALLS <= room; i++) {
		struct step_effect *effect = &effects[steps[i] * 0x9e3779b1U >> (32 - EFFECT_BITS)];
		const struct frame *top = &frames[depth - (depth > 0)];

		if (effect->step != steps[i])
			learn_effect(graph, steps[i], effect);
		if (effect->is_other | (effect->returns & ((top->back.place != effect->target) |
							   (top->kind != FRAME_CALL) | !depth)))
			break;
		depth -= effect->returns;
		for (size_t call = 0; call < MOST_CALLS; call++)
			frames[depth + call] =
				(struct frame){ .back.place = effect->return_places[call] };
		depth += effect->calls;
	}
	stack->frames.count = depth;
	return i;
}

static void follow_step(struct call_stack *stack, const struct flow *flow,
			const struct piece *piece, uint32_t step)
{
	for (struct sequence runs = graph_runs_of(flow->graph, &step); runs.begin < runs.end;
	     runs.begin++) {
		struct run run = graph_run(flow->graph, *runs.begin);

		if (branch_is_call(run.exit))
			call_stack_push(stack, (struct address){ 0, run_next(&run) }, FRAME_CALL);
		else if (exit_moves_stack(run.exit))
			call_stack_apply(stack, call_effect_of(flow->graph, *runs.begin), flow,
					 piece);
	}
}

void call_stack_follow(struct call_stack *stack, const struct flow *flow, const struct piece *piece,
		       struct step_effect **effects)
{
	struct sequence all = runs_of(flow, piece).steps;
	uint32_t steps[UNPACKED_RUNS];

	if (!*effects && !(*effects = calloc(1U << EFFECT_BITS, sizeof(**effects))))
		stack->failed = true;
	while (all.begin < all.end && !stack->failed) {
		size_t size = (size_t)MIN(all.end - all.begin, UNPACKED_RUNS);
		size_t count = pick(flow->graph, all.begin, size, steps);

		for (size_t i = 0; (i += follow_plain(stack, flow->graph, *effects, steps + i,
						      count - i)) < count;
		     i++)
			follow_step(stack, flow, piece, steps[i]);
		all.begin += size;
	}
}
