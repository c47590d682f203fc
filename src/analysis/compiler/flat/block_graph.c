#include "analysis/compiler/flat/flat_internal.h"

#include "base/sort.h"
#include "isa/a64.h"

#define UNRANKED UINT32_MAX
#define BEING_RANKED (UINT32_MAX - 1)

struct open_block {
	uint32_t block, next_edge;
};

bool a64_instruction_at(struct image *image, uint64_t address, uint32_t *instruction)
{
	uint64_t offset;

	return image_isa(image) == &isa_a64 && image_offset(image, address, &offset) &&
	       (*instruction = image_instruction(image, offset));
}

/* The branches that were taken out of some code, as [first, end). */
static const struct branch_count *branches_from(const struct counted_code *code,
						struct source_range range,
						const struct branch_count **end)
{
	const struct branch_count *branches = code->counts->branches;
	size_t count = code->counts->branch_count, first;
	uint64_t offset;
	place_t start;

	if (!count || !image_offset(code->image, range.start, &offset))
		return *end = NULL;
	start = place_of(image_id(code->image), offset);
	first = binary_search(at, 0, count, branches[at].from < start);
	*end = &branches[binary_search(at, first, count,
				       branches[at].from - start < range.end - range.start)];
	return &branches[first];
}

/* False for a call, a return, and a jump out of the binary. */
static bool jump_target(struct image *image, const struct branch_count *branch, uint64_t *address)
{
	return !branch_is_call((unsigned)branch->kind) && branch->kind != BRANCH_RETURN &&
	       place_image(branch->to) == image_id(image) &&
	       image_address(image, place_offset(branch->to), address);
}

static bool add_labels(struct block_graph *graph, const struct counted_code *code,
		       struct source_range range)
{
	const struct branch_count *end;
	uint64_t address;

	for (const struct branch_count *own = branches_from(code, range, &end); own != end; own++)
		if (jump_target(code->image, own, &address) && !array_push(&graph->labels, address))
			return false;
	return true;
}

/* A branch that was never taken ends no range, so only the code shows it. False if it is no A64. */
static bool end_at_branch(struct image *image, struct flow_block *block)
{
	uint32_t instruction;

	for (uint64_t at = block->start; at < block->end; at += 4) {
		if (!a64_instruction_at(image, at, &instruction))
			return false;
		block->exit = (uint8_t)isa_a64.branch_kind(instruction);
		if (block->exit != BRANCH_NONE)
			block->end = MIN(block->end, at + 4);
	}
	return true;
}

/* Windows of trace begin and end anywhere, so a block's instructions can differ in their counts. */
static bool add_blocks(struct block_graph *graph, const struct counted_code *code,
		       struct source_range range)
{
	const struct coverage *ran = &code->executions;
	size_t label = array_search(own, &graph->labels, *own <= range.start);
	struct flow_block block = { .end = range.start };

	while (block.end < range.end) {
		size_t next = coverage_search(ran, block.end);

		while (label < graph->labels.count && graph->labels.items[label] <= block.end)
			label++;
		block = (struct flow_block){ .start = block.end,
					     .end = range.end,
					     .rank = UNRANKED };
		if (label < graph->labels.count)
			block.end = MIN(block.end, graph->labels.items[label]);
		if (!end_at_branch(code->image, &block) && next < ran->spans.count) {
			const struct counted_span *span = &ran->spans.items[next];

			block.end =
				MIN(block.end, span->start > block.start ? span->start : span->end);
		}
		block.count = coverage_highest(ran, block.start, block.end);
		if (!array_push(&graph->blocks, block))
			return false;
	}
	return true;
}

static int by_start(const void *left, const void *right)
{
	const struct flow_block *a = left, *b = right;

	return a->start != b->start ? ORDER(a->start, b->start) : ORDER(a->end, b->end);
}

/* The index of the block that starts at an address, or the number of blocks. */
static uint32_t block_at(const struct block_graph *graph, uint64_t address)
{
	size_t index = array_search(block, &graph->blocks, block->start < address);

	return (uint32_t)(index < graph->blocks.count && graph->blocks.items[index].start == address
				  ? index
				  : graph->blocks.count);
}

/* Returns how often the block was left for good, or UINT64_MAX when memory runs out. */
static uint64_t add_taken_edges(struct block_graph *graph, const struct counted_code *code,
				struct flow_block *block)
{
	struct source_range range = { block->start, block->end };
	const struct branch_count *end;
	uint64_t address, taken = 0;

	if (!block->count)
		return 0;
	for (const struct branch_count *own = branches_from(code, range, &end); own != end; own++) {
		struct flow_edge edge = { .count = count_rounded(own->count) };

		block->exit = (uint8_t)own->kind;
		if (!branch_is_call(block->exit))
			taken = saturated_sum(taken, edge.count);
		if (!jump_target(code->image, own, &address))
			continue;
		edge.to = block_at(graph, address);
		if (edge.to < graph->blocks.count && !array_push(&graph->edges, edge))
			return UINT64_MAX;
	}
	return taken;
}

/* From the code, since a branch that was never taken has no edge. */
static void note_successors(struct block_graph *graph, struct image *image, uint32_t index)
{
	const struct flow_block *block = &graph->blocks.items[index];
	uint32_t instruction, successors[2] = { UINT32_MAX, UINT32_MAX };
	uint64_t last = block->end - 4;

	if (block->exit != BRANCH_JUMP && block->exit != BRANCH_INDIRECT &&
	    block->exit != BRANCH_RETURN)
		successors[0] = index + 1;
	if ((block->exit == BRANCH_JUMP || block->exit == BRANCH_CONDITIONAL) &&
	    a64_instruction_at(image, last, &instruction))
		successors[1] = block_at(graph, last + (uint64_t)a64_classify(instruction).offset);
	for (size_t i = 0; i < COUNT_OF(successors); i++)
		if (successors[i] < graph->blocks.count) {
			graph->blocks.items[successors[i]].has_way_in = true;
			graph->blocks.items[successors[i]].reachable |= block->count > 0;
		}
}

static bool add_edges(struct block_graph *graph, const struct counted_code *code, uint32_t index)
{
	struct flow_block *block = &graph->blocks.items[index], *next = block + 1;
	uint64_t taken;

	block->first_edge = (uint32_t)graph->edges.count;
	taken = add_taken_edges(graph, code, block);
	if (taken == UINT64_MAX)
		return false;
	note_successors(graph, code->image, index);
	if (index + 1 < graph->blocks.count && next->start == block->end && block->count &&
	    block->exit != BRANCH_JUMP && block->exit != BRANCH_INDIRECT &&
	    block->exit != BRANCH_RETURN) {
		next->follows = true;
		next->fallen_in = MIN(block->count - MIN(taken, block->count), next->count);
		if (!array_push(&graph->edges, (struct flow_edge){ index + 1, next->fallen_in }))
			return false;
	}
	block->end_edge = (uint32_t)graph->edges.count;
	return true;
}

/* Depth first, giving out ranks from the top down. `path` has room for all blocks. */
static void rank_from(struct block_graph *graph, uint32_t first, struct open_block *path,
		      uint32_t *unranked)
{
	struct flow_block *blocks = graph->blocks.items;
	size_t depth = 0;

	if (blocks[first].rank != UNRANKED)
		return;
	blocks[first].rank = BEING_RANKED;
	path[depth++] = (struct open_block){ first, blocks[first].first_edge };
	while (depth) {
		struct open_block *top = &path[depth - 1];
		uint32_t to;

		if (top->next_edge == blocks[top->block].end_edge) {
			blocks[top->block].rank = --*unranked;
			graph->ranked.items[*unranked] = top->block;
			depth--;
			continue;
		}
		to = graph->edges.items[top->next_edge++].to;
		blocks[to].loop_head |= blocks[to].rank == BEING_RANKED;
		blocks[to].loops |= to == top->block;
		if (blocks[to].rank == UNRANKED) {
			blocks[to].rank = BEING_RANKED;
			path[depth++] = (struct open_block){ to, blocks[to].first_edge };
		}
	}
}

static bool rank_blocks(struct block_graph *graph, uint64_t entry)
{
	uint32_t count = (uint32_t)graph->blocks.count, unranked = count;
	struct open_block *path = calloc((size_t)count + 1, sizeof(*path));
	bool sound = path && array_reserve(&graph->ranked, count);

	if (sound && block_at(graph, entry) < count)
		rank_from(graph, block_at(graph, entry), path, &unranked);
	for (uint32_t i = 0; sound && i < count; i++)
		rank_from(graph, i, path, &unranked);
	free(path);
	return sound;
}

bool block_graph_build(struct block_graph *graph, const struct counted_code *code,
		       const struct source_range *ranges, size_t count)
{
	graph->blocks.count = graph->edges.count = graph->labels.count = 0;
	for (size_t i = 0; i < count; i++)
		if (!add_labels(graph, code, ranges[i]))
			return false;
	sort_records(graph->labels.items, graph->labels.count, 1, 1);
	for (size_t i = 0; i < count; i++)
		if (!add_blocks(graph, code, ranges[i]))
			return false;
	if (count > 1)
		array_sort(&graph->blocks, by_start);
	for (uint32_t i = 0; i < graph->blocks.count; i++)
		if (!add_edges(graph, code, i))
			return false;
	return rank_blocks(graph, ranges->start);
}

void block_graph_free(struct block_graph *graph)
{
	array_free(&graph->blocks);
	array_free(&graph->edges);
	array_free(&graph->ranked);
	array_free(&graph->labels);
}
