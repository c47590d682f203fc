#include "profile/stack/window_stacks.h"

enum {
	VISITS_AT_ONCE = 8 * TABLE_PREFETCH_COUNT,
	PIECES_AHEAD = 256,   /* how far the thread's next piece is looked for */
	LONGEST_RUN = 1 << 20 /* no compiler emits a longer straight line */
};

bool window_stacks_build(struct window_stacks *window, const struct decoded *decoded, uint64_t seed)
{
	struct stack_scratch *scratch = window->scratch;

	window->source.is_sampled = trace_stacks_sample(window->sampler, &window->source.pricing);
	if (!window->source.is_sampled)
		return subtrees_build(window->subtrees, &scratch->builder, window->flow, decoded,
				      NULL);
	return trace_stacks_build_sampled(
		window->sampler, window->is_delivered ? DELIVERY_SAMPLER : 1 + scratch->worker,
		window->subtrees, &scratch->builder, window->flow, decoded,
		window->source.pricing.weight,
		hash_mix(hash_mix(seed, decoded->instructions), decoded->branches));
}

/*
 * Lists the nodes from one up to the first that is a root or, with `until_grafted`, has its node.
 */
static uint32_t list_path(struct window_stacks *window, uint32_t node, bool until_grafted)
{
	const struct subtree_node *nodes = window->subtrees->nodes.items;
	struct stack_scratch *scratch = window->scratch;

	scratch->path.count = 0;
	for (; nodes[node].depth && !(until_grafted && nodes[node].grafted);
	     node = nodes[node].parent)
		window->tree->failed |= !array_push(&scratch->path, node);
	return node;
}

static bool follow_subtree(struct window_stacks *window, struct subtree *subtree)
{
	struct stack_scratch *scratch = window->scratch;
	struct images *images = window->flow->graph->images;

	subtree->searched = true;
	list_path(window, subtree->innermost, false);
	for (size_t i = scratch->path.count; i-- > 0;)
		outer_callers_follow(
			&scratch->outer,
			(struct call_effect){
				window->subtrees->nodes.items[scratch->path.items[i]].return_place,
				CALL_ENTER },
			images);
	return outer_callers_follow(&scratch->outer, subtree->ending, images);
}

/* The thread's next piece at the same exception level, or `end`. */
static size_t next_piece(const struct piece *pieces, size_t index, size_t end)
{
	for (size_t i = index + 1; i < MIN(end, index + PIECES_AHEAD); i++) {
		if (pieces[i].task.tid == pieces[index].task.tid &&
		    (pieces[index].kernel || !pieces[i].kernel))
			return i;
		if (pieces[i].end == END_LOST || pieces[i].ends_burst)
			break;
	}
	return end;
}

static bool leads_to_next(const struct piece *piece, const struct piece *next)
{
	return !piece->ends_burst && !next->hidden && piece->end_address &&
	       piece->task.program == next->task.program &&
	       (piece->end == END_EXCEPTION || piece->end == END_CONTEXT) &&
	       (next->start_address == piece->end_address ||
		next->start_address == piece->end_address + (uint64_t)piece->resume_offset);
}

static void add_callchain(struct window_stacks *window, place_t end)
{
	const struct sample *sample = window->sample;

	if (!sample->caller_count && !sample->whole_stack)
		return;
	window->tree->callchains++;
	window->tree->unfitting_callchains += !outer_callers_add_callchain(
		&window->scratch->outer, sample, end, window->source.graph->images);
}

/* Whether nothing of the thread but the kernel's handler lies between the piece and the sample. */
static bool ends_at_sample(const struct window_stacks *window, size_t index)
{
	const struct piece *pieces = window->flow->pieces.items;

	if (!window->sample || pieces[index].task.tid != window->sample->thread.tid ||
	    index >= window->sample_end || window->sample_end - index > PIECES_AHEAD)
		return false;
	for (size_t i = index + 1; i < window->sample_end; i++)
		if (pieces[index].kernel || !pieces[i].kernel)
			return false;
	return true;
}

static place_t end_of(const struct flow *flow, const struct piece *piece)
{
	struct run_cursor cursor = runs_of(flow, piece);
	const struct run *last = previous_run(&cursor);

	return piece->end_place || !last ? piece->end_place : last->end;
}

/* Looks ahead from a subtree, for as long as the thread's flow goes on. */
static void search_callers(struct window_stacks *window, size_t index, uint32_t first)
{
	const struct piece *pieces = window->flow->pieces.items;
	struct subtrees *subtrees = window->subtrees;

	outer_callers_begin(&window->scratch->outer);
	for (size_t next;; index = next, first = subtrees->by_piece.items[next].first) {
		for (uint32_t i = first; i < subtrees->by_piece.items[index].end; i++)
			if (!follow_subtree(window, &subtrees->list.items[i]))
				return;
		if (ends_at_sample(window, index)) {
			add_callchain(window, end_of(window->flow, &pieces[index]));
			return;
		}
		next = next_piece(pieces, index, window->end_piece);
		if (next == window->end_piece || !leads_to_next(&pieces[index], &pieces[next]))
			return;
	}
}

/* A thread that seemed to start here may only have been waiting in a system call. */
static bool may_have_callers(const struct call_stack *stack)
{
	return !stack->frames.count ||
	       (stack->frames.count == 1 && stack->frames.items->kind == FRAME_ROOT &&
		!stack->others.complete);
}

static uint32_t graft_node(struct window_stacks *window, uint32_t number, struct call_stack *stack)
{
	struct subtree_node *nodes = window->subtrees->nodes.items;
	struct stack_scratch *scratch = window->scratch;
	struct subtree_node *known;
	uint32_t node;

	if (nodes[number].grafted)
		return nodes[number].grafted - 1;
	known = &nodes[list_path(window, number, true)];
	if (!known->grafted)
		known->grafted = call_stack_node(stack, window->tree) + 1;
	node = known->grafted - 1;
	for (size_t i = scratch->path.count; i-- > 0;) {
		struct subtree_node *own = &nodes[scratch->path.items[i]];

		node = window->tree->call(window->tree, node, own->return_place);
		own->grafted = node + 1;
	}
	return node;
}

static void graft_visits(struct window_stacks *window, const struct subtree *subtree,
			 struct call_stack *stack)
{
	const struct subtrees *subtrees = window->subtrees;
	struct stack_tree *tree = window->tree;
	enum shortfall cause = call_stack_shortfall(stack, SIZE_MAX);
	size_t room = cause == SHORT_NOT ? call_stack_room(stack, tree->caller_limit) : 0,
	       count = 0;
	struct visit visits[VISITS_AT_ONCE];

	for (uint32_t i = subtree->first_depth; i < subtree->end_depth; i++)
		window->shortfalls[cause == SHORT_NOT && i - subtree->first_depth >= room
					   ? SHORT_LIMIT
					   : cause] += subtrees->by_depth.items[i];
	for (uint32_t i = subtree->first_visit; i < subtree->end_visit; i++) {
		struct visit visit = subtrees->visits.items[i];

		if (!window->source.is_sampled || tree->wants(tree, &window->source, &visit)) {
			visit.cut = subtrees->nodes.items[visit.node].depth >= room;
			visit.node = graft_node(window, visit.node, stack);
			visits[count++] = visit;
		}
		if (count == VISITS_AT_ONCE || (count && i + 1 == subtree->end_visit)) {
			tree->add(tree, &window->source, visits, count);
			count = 0;
		}
	}
}

void window_stacks_add_piece(struct window_stacks *window, size_t piece, struct call_stack *stack)
{
	struct subtrees *subtrees = window->subtrees;
	struct stack_scratch *scratch = window->scratch;
	struct subtree_range range = subtrees->by_piece.items[piece];

	for (uint32_t i = range.first; i < range.end && !window->tree->failed; i++) {
		const struct subtree *subtree = &subtrees->list.items[i];

		if (!subtree->searched && may_have_callers(stack)) {
			search_callers(window, piece, i);
			outer_callers_push(&scratch->outer, stack);
		}
		graft_visits(window, subtree, stack);
		list_path(window, subtree->innermost, false);
		for (size_t open = scratch->path.count; open-- > 0;)
			call_stack_push(stack,
					(struct address){
						0, subtrees->nodes.items[scratch->path.items[open]]
							   .return_place },
					FRAME_CALL);
		call_stack_apply(stack, subtree->ending, window->flow,
				 &window->flow->pieces.items[piece]);
	}
}

static struct call_effect effect_of(const struct run *run)
{
	if (branch_is_call(run->exit))
		return (struct call_effect){ run->end ? run_next(run) : 0, CALL_ENTER };
	return (struct call_effect){ run->target,
				     run->exit == BRANCH_RETURN ? CALL_RETURN : CALL_NONE };
}

/* Adds runs from the first on, for as long as the stack can be followed. Returns the next. */
static size_t add_runs(struct window_stacks *window, size_t first, bool end_at_sample)
{
	struct stack_scratch *scratch = window->scratch;
	const struct run *runs = window->source.runs = scratch->runs.items;
	struct call_stack *stack = &scratch->stack;
	bool followed = true;
	size_t end = first;

	outer_callers_begin(&scratch->outer);
	while (followed && end < scratch->runs.count)
		followed = outer_callers_follow(&scratch->outer, effect_of(&runs[end++]),
						window->source.graph->images);
	if (followed && end_at_sample)
		add_callchain(window, runs[end - 1].target);
	call_stack_clear(stack, SHORT_WINDOW);
	outer_callers_push(&scratch->outer, stack);
	for (size_t i = first; i < end; i++) {
		struct call_effect effect = effect_of(&runs[i]);

		window->tree->add(window->tree, &window->source,
				  &(struct visit){ (uint32_t)i,
						   call_stack_node(stack, window->tree),
						   .count = 1 },
				  1);
		if (effect.action == CALL_ENTER)
			call_stack_push(stack, (struct address){ 0, effect.place }, FRAME_CALL);
		stack->frames.count -= effect.action == CALL_RETURN && stack->frames.count;
	}
	window->tree->failed |= stack->failed;
	return end;
}

static void add_listed_runs(struct window_stacks *window, bool end_at_sample)
{
	for (size_t next = 0; next < window->scratch->runs.count && !window->tree->failed;)
		next = add_runs(window, next, end_at_sample);
	window->scratch->runs.count = 0;
}

void window_stacks_add_branches(struct window_stacks *window)
{
	const struct sample *sample = window->sample;

	for (size_t i = MAX(sample->branch_count, 1) - 1; i-- > 0;) {
		const struct branch *branch = &sample->branches[i];
		struct run run = { .start = branch[1].to.place,
				   .end = branch->from.place,
				   .target = branch->to.place,
				   .exit = (uint8_t)branch->kind,
				   .end_size = 4 };

		if (branch->interrupted || branch->kind >= BRANCH_EXCEPTION_RETURN ||
		    (run.start && run.end - run.start >= LONGEST_RUN))
			add_listed_runs(window, false);
		if (!branch->interrupted)
			window->tree->failed |= !array_push(&window->scratch->runs, run);
	}
	add_listed_runs(window, true);
}

void stack_scratch_free(struct stack_scratch *scratch)
{
	subtree_builder_free(&scratch->builder);
	outer_callers_free(&scratch->outer);
	array_free(&scratch->path);
	array_free(&scratch->runs);
	call_stack_free(&scratch->stack);
}
