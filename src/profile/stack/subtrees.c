#include "profile/stack/subtrees.h"

enum {
	SLOT_BITS = 15,
	SHORT_SLOT_BITS = 11, /* for a burst: these stay in the nearest cache */
	SHORT_INSTRUCTIONS = 8192,
	MAX_USED = 1 << (SLOT_BITS - 1), /* a subtree that would need more ends early */
};

#define ENDS_SUBTREE UINT32_MAX
/* The golden ratio spreads the low priorities evenly, and keeps step with no loop. */
#define PRIORITY_STEP UINT32_C(0x9e3779b9)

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

struct subtree_work {
	struct subtrees *subtrees;
	struct subtree_builder *builder;
	struct graph *graph;
	struct run_sampling *sampling;
	unsigned slot_bits;
	const uint32_t *paces; /* of the runs at hand, or NULL */
	struct subtree subtree;
};

/* A run that moves the stack, or may be sampled. */
struct notable_run {
	uint32_t index;
	uint32_t instructions; /* of the runs at hand, up to its end */
};

static uint32_t child_of(struct subtree_work *work, uint32_t parent, place_t return_place)
{
	struct subtrees *subtrees = work->subtrees;
	struct child *child =
		table_intern(&work->builder->children, &(struct child){ parent, return_place, 0 });

	if (child && !child->node &&
	    array_push(&subtrees->nodes,
		       (struct subtree_node){ return_place, parent,
					      subtrees->nodes.items[parent].depth + 1, 0 }))
		child->node = (uint32_t)subtrees->nodes.count - 1;
	work->builder->failed |= !child || !child->node;
	return work->builder->failed ? work->subtree.root : child->node;
}

static void add_at_depth(struct subtree_work *work, size_t depth, uint64_t instructions)
{
	struct subtrees *subtrees = work->subtrees;
	size_t index = work->subtree.first_depth + depth;

	while (index >= subtrees->by_depth.count && !work->builder->failed)
		work->builder->failed = !array_push(&subtrees->by_depth, 0);
	if (!work->builder->failed)
		subtrees->by_depth.items[index] += instructions;
}

/* The node of the calls that are open. Until it has one, a call's `grafted` is 0. */
static uint32_t open_node(struct subtree_work *work)
{
	struct subtree_node *calls = work->builder->open.items;
	size_t count = work->builder->open.count, known = count;
	uint32_t node;

	while (known && !calls[known - 1].grafted)
		known--;
	for (node = known ? calls[known - 1].grafted : work->subtree.root; known < count; known++)
		node = calls[known].grafted = child_of(work, node, calls[known].return_place);
	return node;
}

static void empty_slots(struct subtree_work *work)
{
	struct subtree_builder *builder = work->builder;
	struct subtrees *subtrees = work->subtrees;

	builder->failed |= !array_reserve(&subtrees->visits, builder->used.count);
	array_each(slot, &builder->used) {
		struct subtree_step *step = &builder->slots[*slot];

		add_at_depth(work, subtrees->nodes.items[step->node].depth,
			     (uint64_t)step->count *
				     graph_run(work->graph, step->run).instructions);
		if (!builder->failed)
			subtrees->visits.items[subtrees->visits.count++] = (struct visit){
				step->run, step->node, .count = step->count,
				.time = work->paces ? builder->times[*slot] & INT64_MAX : 0
			};
		if (work->paces)
			builder->times[*slot] = 0;
		step->run = 0;
	}
	builder->used.count = 0;
}

static void begin_subtree(struct subtree_work *work)
{
	struct subtrees *subtrees = work->subtrees;
	uint32_t root = (uint32_t)subtrees->nodes.count;

	work->subtree = (struct subtree){ root, .first_visit = (uint32_t)subtrees->visits.count,
					  .first_depth = (uint32_t)subtrees->by_depth.count,
					  .innermost = root };
	work->builder->open.count = 0;
	work->builder->failed |=
		!array_push(&subtrees->nodes, (struct subtree_node){ .parent = root });
}

static void end_subtree(struct subtree_work *work, struct call_effect ending)
{
	struct subtree_builder *builder = work->builder;
	struct subtrees *subtrees = work->subtrees;

	if (work->sampling)
		work->subtree.innermost = open_node(work);
	else
		empty_slots(work);
	work->subtree.ending = ending;
	work->subtree.end_visit = (uint32_t)subtrees->visits.count;
	work->subtree.end_depth = (uint32_t)subtrees->by_depth.count;
	builder->failed |= !array_push(&subtrees->list, work->subtree);
	/* Its keys never recur, but clearing it for each small subtree would take longer. */
	if (builder->children.count > MAX_USED / 4)
		table_clear(&builder->children);
}

static uint32_t node_after(struct subtree_work *work, uint32_t node, struct call_effect effect)
{
	const struct subtree_node *top = &work->subtrees->nodes.items[node];

	if (effect.action == CALL_NONE)
		return node;
	if (effect.action == CALL_ENTER)
		return child_of(work, node, effect.place);
	return effect.action == CALL_RETURN && top->depth && top->return_place == effect.place
		       ? top->parent
		       : ENDS_SUBTREE;
}

static void count_runs(struct subtree_work *work, const uint32_t *runs, size_t count)
{
	struct subtree_builder *builder = work->builder;
	struct subtree_step *slots = builder->slots;
	uint32_t node = work->subtree.innermost;
	const uint32_t *paces = work->paces, bits = work->slot_bits, mask = (1U << bits) - 1;

	for (size_t i = 0; i < count; i++) {
		uint32_t run = runs[i],
			 slot = (run * 0x9e3779b1U + node * 0x85ebca6bU) >> (32 - bits);
		struct call_effect effect;

		while (((slots[slot].run ^ run) | (slots[slot].node ^ node)) && slots[slot].run)
			slot = (slot + 1) & mask;
		if (paces)
			builder->times[slot] += paces[i];
		if (slots[slot].run) {
			slots[slot].count++;
			node = slots[slot].next;
			continue;
		}
		effect = call_effect_of(work->graph, run);
		slots[slot] = (struct subtree_step){ node, run, node_after(work, node, effect), 1 };
		builder->used.items[builder->used.count++] = slot;
		if (slots[slot].next != ENDS_SUBTREE) {
			node = slots[slot].next;
			effect.action = CALL_NONE;
		}
		if (effect.action != CALL_NONE || builder->used.count > mask / 2) {
			work->subtree.innermost = node;
			end_subtree(work, effect);
			begin_subtree(work);
			node = work->subtree.root;
		}
		if (builder->failed)
			return;
	}
	work->subtree.innermost = node;
}

/* Higher for a lower priority, so that a run which has had none has 0. */
static uint16_t priority_record(uint32_t priority)
{
	return (uint16_t)(~priority >> 16);
}

static bool is_sampled(const struct run_sampling *sampling, uint32_t run, uint32_t priority)
{
	return (priority < sampling->threshold) |
	       (priority_record(priority) >= sampling->records[run]);
}

/* Most runs are neither. Picking out the rest first saves a guess at each. */
static size_t pick_notable(const struct subtree_work *work, const uint32_t *runs, size_t count,
			   struct notable_run *picked)
{
	const struct run_link *links = work->graph->links;
	const struct run_sampling sampling = *work->sampling;
	uint32_t priority = sampling.priority, instructions = 0;
	uint8_t notable[UNPACKED_RUNS];
	uint32_t ends[UNPACKED_RUNS];
	size_t found = 0;

	for (size_t i = 0; i < count; i++) {
		const struct run_link *link = &links[runs[i]];
		uint8_t note = atomic_load_explicit(&link->note, memory_order_relaxed);

		if (__builtin_expect(!note, 0))
			note = learn_step_quickly(work->graph, runs[i]);
		priority += PRIORITY_STEP;
		ends[i] = instructions += __builtin_expect(link->form == FORM_WIDE, 0)
						  ? graph_run(work->graph, runs[i]).instructions
						  : link->instructions;
		notable[i] = (note != CALL_NONE + 1) | is_sampled(&sampling, runs[i], priority);
	}
	notable[count - 1] = true;
	for (size_t i = 0; i < count; i++) {
		picked[found] = (struct notable_run){ (uint32_t)i, ends[i] };
		found += notable[i];
	}
	for (size_t i = 0; i < found; i++)
		__builtin_prefetch(&work->graph->places[runs[picked[i].index]]);
	return found;
}

static void follow_effect(struct subtree_work *work, struct call_effect effect)
{
	struct subtree_builder *builder = work->builder;

	if (effect.action == CALL_ENTER) {
		builder->failed |= !array_push(
			&builder->open, (struct subtree_node){ .return_place = effect.place });
	} else if (effect.action == CALL_RETURN && builder->open.count &&
		   array_last(&builder->open)->return_place == effect.place) {
		builder->open.count--;
	} else if (effect.action != CALL_NONE) {
		end_subtree(work, effect);
		begin_subtree(work);
	}
}

static void sample_runs(struct subtree_work *work, const uint32_t *runs, size_t count)
{
	struct notable_run picked[UNPACKED_RUNS];
	struct run_sampling *sampling = work->sampling;
	struct subtrees *subtrees = work->subtrees;
	size_t found = count ? pick_notable(work, runs, count, picked) : 0;
	uint32_t counted = 0;

	work->builder->failed |= !array_reserve(&subtrees->visits, found);
	for (size_t i = 0; i < found && !work->builder->failed; i++) {
		uint32_t index = picked[i].index, run = runs[index];
		uint32_t priority = sampling->priority + (index + 1) * PRIORITY_STEP;

		add_at_depth(work, work->builder->open.count, picked[i].instructions - counted);
		counted = picked[i].instructions;
		if (is_sampled(sampling, run, priority)) {
			uint32_t node = open_node(work);

			sampling->records[run] =
				MAX(sampling->records[run], priority_record(priority));
			subtrees->visits.items[subtrees->visits.count++] =
				(struct visit){ run, node, priority, 1,
						.time = work->paces ? work->paces[index] : 0 };
		}
		follow_effect(work, call_effect_of(work->graph, run));
	}
	sampling->priority += (uint32_t)count * PRIORITY_STEP;
}

static void build_piece(struct subtree_work *work, const struct flow *flow,
			const struct piece *piece)
{
	struct sequence steps = runs_of(flow, piece).steps;
	uint32_t runs[UNPACKED_RUNS];

	if (piece->hidden || steps.begin == steps.end)
		return;
	work->slot_bits = piece->instructions < SHORT_INSTRUCTIONS ? SHORT_SLOT_BITS : SLOT_BITS;
	begin_subtree(work);
	while (steps.begin < steps.end && !work->builder->failed) {
		/* Where there are paces, every step is one run. */
		work->paces = flow->paces.count
				      ? flow->paces.items + (steps.begin - flow->steps.items)
				      : NULL;
		(work->sampling ? sample_runs : count_runs)(work, runs,
							    flow_unpack(flow->graph, &steps, runs));
	}
	end_subtree(work, (struct call_effect){ 0, CALL_NONE });
}

bool subtrees_build(struct subtrees *subtrees, struct subtree_builder *builder,
		    const struct flow *flow, const struct decoded *decoded,
		    struct run_sampling *sampling)
{
	struct subtree_work work = { subtrees, builder, flow->graph, .sampling = sampling };

	if (!builder->slots) {
		builder->children = TABLE_OF(struct child, node);
		builder->slots = calloc(1U << SLOT_BITS, sizeof(*builder->slots));
		builder->times = calloc(1U << SLOT_BITS, sizeof(*builder->times));
		builder->failed |= !builder->slots || !builder->times ||
				   !array_reserve(&builder->used, MAX_USED);
	}
	table_clear(&builder->children);
	while (subtrees->by_piece.count < decoded->end_piece && !builder->failed)
		builder->failed = !array_push(&subtrees->by_piece, (struct subtree_range){ 0 });
	for (size_t i = decoded->first_piece; i < decoded->end_piece && !builder->failed; i++) {
		subtrees->by_piece.items[i].first = (uint32_t)subtrees->list.count;
		build_piece(&work, flow, &flow->pieces.items[i]);
		subtrees->by_piece.items[i].end = (uint32_t)subtrees->list.count;
	}
	return !builder->failed;
}

void subtrees_clear(struct subtrees *subtrees)
{
	subtrees->list.count = subtrees->nodes.count = subtrees->visits.count =
		subtrees->by_depth.count = subtrees->by_piece.count = 0;
}

void subtrees_free(struct subtrees *subtrees)
{
	array_free(&subtrees->list);
	array_free(&subtrees->nodes);
	array_free(&subtrees->visits);
	array_free(&subtrees->by_depth);
	array_free(&subtrees->by_piece);
}

void subtree_builder_free(struct subtree_builder *builder)
{
	free(builder->slots);
	free(builder->times);
	array_free(&builder->used);
	array_free(&builder->open);
	table_free(&builder->children);
}
