#include "profile/stack/subtrees.h"

enum {
	SLOT_BITS = 15,
	MAX_USED = 1 << (SLOT_BITS - 1), /* a subtree that would need more ends early */
	GRAFTED_AT_ONCE = 8 * TABLE_PREFETCH_COUNT
};

#define ENDS_SUBTREE UINT32_MAX

/* A run under a node. Meeting it again takes no look at the graph. */
struct subtree_step {
	uint32_t node, run; /* the run is 0 in a free slot */
	uint32_t next;	    /* node, or ENDS_SUBTREE */
	uint32_t count;
};

struct child {
	uint64_t parent;
	place_t return_place;
	uint32_t node;
};

static uint32_t child_of(struct subtrees *subtrees, struct subtree_builder *builder,
			 uint32_t parent, place_t return_place)
{
	struct child *child =
		table_intern(&builder->children, &(struct child){ parent, return_place, 0 });

	if (child && !child->node &&
	    array_push(&subtrees->nodes,
		       (struct subtree_node){ .return_place = return_place, .parent = parent }))
		child->node = (uint32_t)subtrees->nodes.count - 1;
	builder->failed |= !child || !child->node;
	return builder->failed ? ENDS_SUBTREE : child->node;
}

static uint32_t node_after(struct subtrees *subtrees, struct subtree_builder *builder,
			   uint32_t node, struct call_effect effect)
{
	const struct subtree_node *top = &subtrees->nodes.items[node];

	if (effect.action == CALL_NONE)
		return node;
	if (effect.action == CALL_ENTER)
		return child_of(subtrees, builder, node, effect.place);
	return effect.action == CALL_RETURN && top->parent != node &&
			       top->return_place == effect.place
		       ? top->parent
		       : ENDS_SUBTREE;
}

/* Counts runs until they or the subtree end. */
static void count_steps(struct subtrees *subtrees, struct subtree_builder *builder,
			struct graph *graph, struct sequence *runs, struct subtree *subtree)
{
	struct subtree_step *slots = builder->slots;
	const uint32_t *at = runs->begin, *end = runs->end;
	uint32_t node = subtree->innermost;

	while (at < end && builder->used.count < MAX_USED) {
		uint32_t run = *at++,
			 slot = (run * 0x9e3779b1U + node * 0x85ebca6bU) >> (32 - SLOT_BITS);

		while (((slots[slot].run ^ run) | (slots[slot].node ^ node)) && slots[slot].run)
			slot = (slot + 1) % (1U << SLOT_BITS);
		if (!slots[slot].run) {
			struct call_effect effect = call_effect_of(graph, run);

			slots[slot] = (struct subtree_step){
				node, run, node_after(subtrees, builder, node, effect), 0
			};
			builder->used.items[builder->used.count++] = slot;
			if (slots[slot].next == ENDS_SUBTREE) {
				slots[slot].count++;
				subtree->ending = effect;
				break;
			}
		}
		slots[slot].count++;
		node = slots[slot].next;
	}
	runs->begin = at;
	subtree->innermost = node;
}

/* Empties the slots. In T32 code, instructions cannot be told by address, so the first gets all. */
static void add_visits(struct subtrees *subtrees, struct subtree_builder *builder,
		       const struct graph *graph)
{
	builder->failed |= !array_reserve(&subtrees->visits, builder->used.count);
	array_each(slot, &builder->used) {
		struct subtree_step *step = &builder->slots[*slot];
		struct run run = graph_run(graph, step->run);
		bool uniform = run_is_uniform(&run);

		if (!builder->failed)
			subtrees->visits.items[subtrees->visits.count++] = (struct subtree_visit){
				run.start, uniform ? run.instructions : 1, step->node,
				(uint64_t)step->count * (uniform ? 1 : run.instructions)
			};
		step->run = 0;
	}
	builder->used.count = 0;
	/* Its keys never recur, but clearing it for each small subtree would take longer. */
	if (builder->children.count > MAX_USED / 4)
		table_clear(&builder->children);
}

static void build_piece(struct subtrees *subtrees, struct subtree_builder *builder,
			const struct flow *flow, const struct piece *piece)
{
	struct sequence steps = runs_of(flow, piece).steps, runs = { 0 };
	uint32_t unpacked[UNPACKED_RUNS];

	while ((runs.begin != runs.end || steps.begin < steps.end) && !builder->failed) {
		struct subtree subtree = { .root = (uint32_t)subtrees->nodes.count,
					   .first_visit = (uint32_t)subtrees->visits.count };

		if (!array_push(&subtrees->nodes,
				(struct subtree_node){ .parent = subtree.root })) {
			builder->failed = true;
			return;
		}
		subtree.innermost = subtree.root;
		do {
			if (runs.begin == runs.end)
				runs = (struct sequence){
					unpacked,
					unpacked + flow_unpack(flow->graph, &steps, unpacked)
				};
			count_steps(subtrees, builder, flow->graph, &runs, &subtree);
		} while (runs.begin == runs.end && steps.begin < steps.end &&
			 subtree.ending.action == CALL_NONE);
		add_visits(subtrees, builder, flow->graph);
		subtree.end_node = (uint32_t)subtrees->nodes.count;
		subtree.end_visit = (uint32_t)subtrees->visits.count;
		builder->failed |= !array_push(&subtrees->list, subtree);
	}
}

bool subtrees_build(struct subtrees *subtrees, struct subtree_builder *builder,
		    const struct flow *flow)
{
	if (!builder->slots) {
		builder->children = TABLE_OF(struct child, node);
		builder->slots = calloc(1U << SLOT_BITS, sizeof(*builder->slots));
		builder->failed |= !builder->slots || !array_reserve(&builder->used, MAX_USED);
	}
	table_clear(&builder->children);
	subtrees->flow = flow;
	while (subtrees->piece_ends.count < flow->pieces.count && !builder->failed) {
		const struct piece *piece = &flow->pieces.items[subtrees->piece_ends.count];

		if (!piece->hidden)
			build_piece(subtrees, builder, flow, piece);
		builder->failed |=
			!array_push(&subtrees->piece_ends, (uint32_t)subtrees->list.count);
	}
	return !builder->failed;
}

static void graft_nodes(struct subtree_node *nodes, const struct subtree *subtree,
			struct call_stack *stack, struct stacks *stacks, size_t limit)
{
	struct subtree_node *root = &nodes[subtree->root];

	root->grafted = call_stack_node(stack, stacks, limit);
	root->shortfall = call_stack_shortfall(stack, stacks_depth(stacks, root->grafted), limit);
	for (struct subtree_node *node = root + 1; node < nodes + subtree->end_node; node++) {
		const struct subtree_node *parent = &nodes[node->parent];

		node->shortfall = parent->shortfall == SHORT_NOT &&
						  stacks_depth(stacks, parent->grafted) == limit
					  ? SHORT_LIMIT
					  : parent->shortfall;
		node->grafted = stacks_call(stacks, parent->grafted, node->return_place, limit);
	}
}

static void graft_visits(const struct subtrees *subtrees, const struct subtree *subtree,
			 struct call_stack *stack, struct stacks *stacks, struct stack_entry model)
{
	struct stack_entry entries[GRAFTED_AT_ONCE];

	for (uint32_t next = subtree->first_visit; next < subtree->end_visit;) {
		size_t count = 0;

		for (; count < GRAFTED_AT_ONCE && next < subtree->end_visit; count++) {
			const struct subtree_visit *visit = &subtrees->visits.items[next++];
			const struct subtree_node *node = &subtrees->nodes.items[visit->node];

			model.leaf = visit->leaf;
			model.instructions = visit->instructions;
			stack->instructions[node->shortfall] += visit->value * visit->instructions;
			model.node = node->grafted;
			model.value = visit->value;
			entries[count] = model;
		}
		stacks_add_many(stacks, entries, count);
	}
}

/* The chain from the innermost node is turned round in place, so the subtree is spent. */
static void push_open_calls(struct subtree_node *nodes, const struct subtree *subtree,
			    struct call_stack *stack)
{
	uint32_t outermost = subtree->root;

	for (uint32_t node = subtree->innermost; node != subtree->root;) {
		uint32_t parent = nodes[node].parent;

		nodes[node].parent = outermost;
		outermost = node;
		node = parent;
	}
	for (uint32_t node = outermost; node != subtree->root; node = nodes[node].parent)
		call_stack_push(stack, (struct address){ 0, nodes[node].return_place }, FRAME_CALL);
}

void subtrees_graft(struct subtrees *subtrees, size_t piece, struct call_stack *stack,
		    struct stacks *stacks, struct stack_entry model, size_t caller_limit)
{
	struct subtree_node *nodes = subtrees->nodes.items;

	for (uint32_t i = piece ? subtrees->piece_ends.items[piece - 1] : 0;
	     i < subtrees->piece_ends.items[piece]; i++) {
		const struct subtree *subtree = &subtrees->list.items[i];

		graft_nodes(nodes, subtree, stack, stacks, caller_limit);
		graft_visits(subtrees, subtree, stack, stacks, model);
		push_open_calls(nodes, subtree, stack);
		call_stack_apply(stack, subtree->ending, subtrees->flow,
				 &subtrees->flow->pieces.items[piece]);
	}
}

void subtrees_clear(struct subtrees *subtrees)
{
	subtrees->list.count = subtrees->nodes.count = subtrees->visits.count =
		subtrees->piece_ends.count = 0;
}

void subtrees_free(struct subtrees *subtrees)
{
	array_free(&subtrees->list);
	array_free(&subtrees->nodes);
	array_free(&subtrees->visits);
	array_free(&subtrees->piece_ends);
}

void subtree_builder_free(struct subtree_builder *builder)
{
	free(builder->slots);
	array_free(&builder->used);
	table_free(&builder->children);
}
