/*
 * How often a line ran, from the machine code that is left of it. Optimisers copy a line into
 * several blocks, whose counts add up, and also spread one copy over several, whose counts do not.
 * The flow tells them apart: what comes to a block from the same line, without going round a loop,
 * has been counted already.
 *
 * Each kind of evidence gives a count of its own, which may miss some copies. The greatest is
 * taken.
 */
#include "analysis/compiler/flat/flat_internal.h"

#include "base/sort.h"
#include "isa/a64.h"
#include "isa/a64_data.h"

enum {
	/* The flow is followed no further than this from a line, or it would take quadratic time.
	 */
	REACH = 1024,
};

enum line_evidence {
	BY_CODE,   /* any instruction */
	BY_COPY,   /* the same, apart for each copy that a discriminator tells of */
	BY_MEAN,   /* one operation in a loop that LLVM has unrolled or vectorised */
	BY_CALL,   /* a call, which is never moved or split */
	BY_BRANCH, /* nor is a conditional branch moved */
	BY_STORE,
	BY_STATEMENT, /* GCC's mark, in a block that has some of the line's code */
	BY_MARK,      /* any mark: the scheduler moves them too, so this is the last resort */
	BY_LABEL,     /* a mark at a label, which may belong to the block before */
	BY_SELECT,    /* what is left of an arm of a condition, which now runs whatever that says */
	EVIDENCE_KINDS
};

/*
 * Evidence of a line in a block. Those of one strand are followed through the flow together. A
 * group has the count of its greatest strand, and the groups of one kind add up.
 */
struct sighting {
	uint64_t line;	 /* its index in the profile, above the scope */
	uint64_t strand; /* a kind, a group and what tells strands apart, in 8, 24 and 32 bits */
	uint64_t order;	 /* the block's rank, above a serial number */
	uint64_t count;
	uint32_t factor;
	uint32_t continues; /* it may be part of an execution that began earlier */
};

struct counted_flow {
	uint64_t count;
	uint64_t strand; /* the number of the strand that the count is of */
};

struct line_counting {
	struct placer *placer;
	const struct source_unit *unit;
	const struct block_graph *graph;
	ARRAY(struct sighting) sightings;
	struct counted_flow *counted; /* by rank */
	uint64_t strands;
	/* Of the block at hand. */
	const struct flow_block *block;
	uint64_t block_number;
	uint32_t factor;
	bool has_effect;
};

struct strand_count {
	uint64_t count;
	uint64_t least; /* of the blocks that only continue it */
};

static uint64_t strand_of(enum line_evidence kind, uint32_t group, uint32_t detail)
{
	return (uint64_t)kind << 56 | (uint64_t)(group & 0xffffff) << 32 | detail;
}

static void sight(struct line_counting *counting, struct sighting sighting)
{
	sighting.order =
		(uint64_t)counting->block->rank << 32 | (uint32_t)counting->sightings.count;
	counting->placer->profile->failed |= !array_push(&counting->sightings, sighting);
}

/* A sighting in the block at hand, with no strand yet. Its line is NULL when memory runs out. */
static struct sighting sighting_of(struct line_counting *counting, struct site site, uint32_t scope,
				   struct source_line **line)
{
	struct source_profile *profile = counting->placer->profile;

	size_t known = profile->lines.count;

	*line = source_profile_line(profile, site.node, site.location);
	/* Until there is evidence. */
	if (profile->lines.count > known)
		(*line)->dropped = true;
	return (struct sighting){
		.line = *line ? (uint64_t)table_index(&profile->lines, *line) << 32 | scope : 0,
		.count = counting->block->count,
		.factor = counting->factor,
		.continues = true
	};
}

static void sight_instruction(struct line_counting *counting, const struct placed_code *code,
			      struct sighting own, uint64_t address, uint32_t instruction)
{
	bool is_gcc = counting->unit->gcc_version;
	enum branch_kind kind = isa_a64.branch_kind(instruction);
	uint32_t column = code->column;

	if (!is_gcc && code->duplication > 1) {
		own.strand = strand_of(BY_MEAN, code->duplication,
				       column << 8 | a64_operation(instruction));
		sight(counting, own);
		own.factor = 1;
	}
	counting->has_effect |= a64_is_store(instruction);
	if (a64_is_store(instruction)) {
		own.strand = strand_of(BY_STORE, 0, column);
	} else if (is_gcc && a64_is_select(instruction) && counting->unit->statements.count) {
		own.strand = strand_of(BY_SELECT, 0, 0);
	} else if (branch_is_call(kind)) {
		uint64_t callee = kind == BRANCH_CALL
					  ? address + (uint64_t)a64_classify(instruction).offset
					  : 0;

		own.strand = strand_of(BY_CALL, 0, column << 16 ^ (uint32_t)callee);
		own.continues = !code->has_blocks;
	} else if (kind == BRANCH_CONDITIONAL) {
		/* A switch or a compound condition becomes branches with little between. */
		own.strand = strand_of(BY_BRANCH, 0, column);
		own.continues = !code->has_blocks || !counting->has_effect;
	} else {
		return;
	}
	sight(counting, own);
}

static bool is_padding(struct image *image, uint64_t address)
{
	uint32_t instruction;

	return a64_instruction_at(image, address, &instruction) && instruction == A64_NOP;
}

static void sight_code(struct line_counting *counting, const struct placed_code *code,
		       uint64_t start)
{
	struct placer *placer = counting->placer;
	bool is_gcc = counting->unit->gcc_version;
	struct source_line *line;
	struct sighting own = sighting_of(counting, code->site, code->scope, &line);
	uint32_t instruction;

	if (!line)
		return;
	own.factor = MAX(own.factor, code->duplication);
	for (uint64_t at = start;
	     at < code->end && a64_instruction_at(placer->image, at, &instruction); at += 4)
		sight_instruction(counting, code, own, at, instruction);
	/* GCC writes no row for an instruction that has no line, so the last row runs on. */
	if (is_gcc && (code->row_start < start || is_padding(placer->image, start)))
		return;
	line->scratch = counting->block_number;
	line->is_certain |= counting->block->reachable || !counting->block->has_way_in;
	if (!is_gcc && code->duplication > 1 && image_isa(placer->image) == &isa_a64)
		return;
	own.strand = strand_of(BY_CODE, is_gcc ? 0 : code->duplication, 0);
	sight(counting, own);
	/* A mark has no copy number, and its row can run on over the copy's instructions. */
	own.strand = strand_of(BY_COPY, code->copy, 0);
	if (is_gcc && (code->copy || !counting->unit->statements.count))
		sight(counting, own);
}

static bool is_same_statement(const struct source_statement *a, const struct source_statement *b)
{
	return a->scope == b->scope && a->line == b->line && a->column == b->column &&
	       a->discriminator == b->discriminator;
}

/*
 * All the statements of a macro have one place, so a mark is of another copy only if other code
 * and another statement lie between. Before version 13 that may be in an earlier block.
 */
static bool repeats_mark(const struct source_unit *unit, const struct source_statement *first,
			 const struct source_statement *own)
{
	bool other_between = false;

	for (const struct source_statement *at = own; at > first && own - at < REACH;) {
		at--;
		if (other_between && at->address != own->address)
			return false;
		if (is_same_statement(at, own))
			return true;
		other_between |= at->scope == own->scope;
	}
	return !other_between && unit->gcc_version < GCC_WITH_DISCRIMINATORS;
}

static void sight_statements(struct line_counting *counting)
{
	const struct flow_block *block = counting->block;
	const struct source_statement *all = counting->unit->statements.items;
	size_t first = array_search(own, &counting->unit->statements, own->address < block->start);
	size_t end = array_search(own, &counting->unit->statements, own->address < block->end);
	bool before_label = block->follows;

	for (size_t i = first; i < end; i++) {
		const struct source_statement *own = &all[i];
		struct site site = placer_place_statement(counting->placer, counting->unit, own);
		struct source_line *line;
		struct sighting sighting = sighting_of(counting, site, own->scope, &line);
		bool has_code = line && line->scratch == counting->block_number;

		if (line && (!line->column || own->column < line->column))
			line->column = own->column;
		/* The marks at the end of one block have the address of the next, as has a loop's
		 * first test. */
		before_label =
			before_label && own->address == block->start &&
			(!has_code || (i + 1 < end && is_same_statement(own, &all[end - 1])));
		if (before_label && block->fallen_in < block->count - block->count / 8) {
			sighting.strand = strand_of(BY_LABEL, 0, 0);
			sight(counting, sighting);
			sighting.count = block->fallen_in;
			sighting.factor = 1;
		}
		sighting.continues = repeats_mark(counting->unit, &all[first], own);
		sighting.strand = strand_of(BY_MARK, 0, own->column);
		sight(counting, sighting);
		sighting.strand = strand_of(BY_STATEMENT, 0, own->column);
		if (has_code)
			sight(counting, sighting);
	}
}

/* GCC 16 gives only some instructions of a vector loop their factor, and earlier versions none. */
static uint32_t vector_factor(struct line_counting *counting)
{
	const struct flow_block *block = counting->block;
	struct placer *placer = counting->placer;
	uint32_t factor = 1, instruction;

	if (!counting->unit->gcc_version || !block->loops)
		return 1;
	for (uint64_t at = block->start; at < block->end; at += 4) {
		struct placed_code code = placer_place_code(placer, at, block->end);

		if (counting->unit->gcc_version >= GCC_WITH_COPY_NUMBERS)
			factor = MAX(factor, code.duplication);
		else if (!code.is_intrinsic && a64_instruction_at(placer->image, at, &instruction))
			factor = MAX(factor, a64_lanes(instruction));
	}
	return factor;
}

static void sight_block(struct line_counting *counting, const struct flow_block *block)
{
	struct source_profile *profile = counting->placer->profile;
	struct placed_code code;

	counting->block = block;
	counting->block_number = ++counting->placer->blocks;
	counting->factor = vector_factor(counting);
	counting->has_effect = false;
	for (uint64_t at = block->start; at < block->end && !profile->failed; at = code.end) {
		struct source_node *node;
		uint64_t bytes;

		code = placer_place_code(counting->placer, at, block->end);
		if (!code.site.node)
			continue;
		bytes = saturated_product(block->count, code.end - at);
		node = source_node(profile, code.site.node);
		node->total = saturated_sum(node->total, bytes);
		sight_code(counting, &code, at);
	}
	sight_statements(counting);
}

static uint64_t *counted_at(struct line_counting *counting, uint32_t rank)
{
	struct counted_flow *flow = &counting->counted[rank];

	if (flow->strand != counting->strands)
		*flow = (struct counted_flow){ 0, counting->strands };
	return &flow->count;
}

/* Each edge takes as much of the counted flow as it can, so that none is counted twice. */
static void pass_on(struct line_counting *counting, uint32_t rank, uint64_t most, bool into_loops)
{
	const struct block_graph *graph = counting->graph;
	const struct flow_block *block = &graph->blocks.items[graph->ranked.items[rank]];
	uint64_t count = MIN(*counted_at(counting, rank), most);

	for (uint32_t i = block->first_edge; count && i < block->end_edge; i++) {
		const struct flow_edge *edge = &graph->edges.items[i];
		uint32_t to = graph->blocks.items[edge->to].rank;

		if (to > rank && (into_loops || !graph->blocks.items[edge->to].loop_head))
			*counted_at(counting, to) =
				saturated_sum(*counted_at(counting, to), MIN(count, edge->count));
	}
}

static struct strand_count follow_strand(struct line_counting *counting, const struct sighting *own,
					 const struct sighting *end)
{
	struct strand_count result = { 0, UINT64_MAX };
	uint32_t rank = (uint32_t)(own->order >> 32);
	/* A loop's test is copied to before the loop, but other code is moved there. */
	bool into_loops = own->strand >> 56 != BY_BRANCH && own->strand >> 56 < BY_STATEMENT;
	uint64_t passes = 0;

	counting->strands++;
	for (; own < end; own++) {
		uint32_t next = (uint32_t)(own->order >> 32);
		uint64_t *counted, fresh;

		if (next - rank > REACH)
			*counted_at(counting, rank = next) = passes;
		for (; rank < next; rank++)
			pass_on(counting, rank, passes, into_loops);
		counted = counted_at(counting, rank);
		fresh = own->count - (own->continues ? MIN(MIN(*counted, passes), own->count) : 0);
		*counted = MAX(*counted, own->count);
		passes = saturated_sum(passes, fresh);
		result.count = saturated_sum(result.count, saturated_product(fresh, own->factor));
		if (own->continues && fresh <= own->count / 2)
			result.least =
				MIN(result.least, saturated_product(own->count, own->factor));
	}
	return result;
}

/* Copies under a condition run less often than others, and the factor is of them all. */
static struct strand_count mean_of_strand(const struct sighting *first, const struct sighting *end)
{
	uint64_t sum = 0;

	for (const struct sighting *own = first; own < end; own++)
		sum = saturated_sum(sum, saturated_product(own->count, own->factor));
	return (struct strand_count){ sum / MAX((uint64_t)(end - first), 1), UINT64_MAX };
}

/* `kinds` has a bit for each kind that was seen. */
static uint64_t weigh_evidence(const uint64_t counts[EVIDENCE_KINDS], unsigned kinds,
			       unsigned gcc_version)
{
	uint64_t sure = MAX(counts[BY_CALL], counts[BY_BRANCH]), most = 0;

	for (enum line_evidence kind = 0; kind < BY_MARK; kind++)
		most = MAX(most, counts[kind]);
	if (!(kinds & ((1U << BY_MARK) - 1)))
		return counts[BY_MARK];
	/* Code without an effect may have been sunk out of a loop, and left its mark there. */
	if (gcc_version >= GCC_WITH_FIXED_MARKS &&
	    (kinds & ~(1U << BY_COPY)) == (1U << BY_CODE | 1U << BY_MARK))
		return counts[BY_MARK];
	/* Code is hoisted and merged with its like, and either makes it run more often than its
	 * mark. */
	if (kinds & 1U << BY_MARK && !(kinds & 1U << BY_LABEL))
		return MAX(MIN(counts[BY_MARK], most), sure);
	if (counts[BY_CALL] || kinds & 1U << BY_STATEMENT)
		return MAX(MAX(counts[BY_STATEMENT], counts[BY_STORE]), sure);
	/* Nothing tells which arm ran. */
	return kinds & 1U << BY_SELECT && !sure && !counts[BY_STORE] ? most - most / 2 : most;
}

/* Counts the line of the first sighting in its scope. Returns the first sighting of the next. */
static const struct sighting *count_line(struct line_counting *counting,
					 const struct sighting *first)
{
	const struct sighting *own = first, *last = array_last(&counting->sightings), *end;
	struct source_line *line = table_at(&counting->placer->profile->lines, first->line >> 32);
	uint64_t counts[EVIDENCE_KINDS] = { 0 }, group = 0, least = UINT64_MAX, count = 0;
	unsigned kinds = 0;

	for (; own <= last && own->line == first->line; own = end) {
		enum line_evidence kind = (enum line_evidence)(own->strand >> 56);
		struct strand_count strand;

		for (end = own;
		     end <= last && end->line == own->line && end->strand == own->strand;)
			end++;
		strand = kind == BY_MEAN ? mean_of_strand(own, end)
					 : follow_strand(counting, own, end);
		if (own == first || own[-1].strand >> 32 != own->strand >> 32)
			group = 0;
		counts[kind] = saturated_sum(counts[kind], MAX(group, strand.count) - group);
		group = MAX(group, strand.count);
		kinds |= 1U << kind;
		if (kind >= BY_CALL && kind < BY_MARK)
			least = MIN(least, MIN(strand.count,
					       kind == BY_BRANCH ? UINT64_MAX : strand.least));
	}
	counts[BY_CODE] = saturated_sum(counts[BY_CODE], counts[BY_MEAN]);
	count = weigh_evidence(counts, kinds, counting->unit->gcc_version);
	/* A compiler infers what is left out. */
	if (kinds == (1U << BY_MARK | 1U << BY_LABEL))
		return own;
	line->dropped = false;
	line->is_certain |= (kinds & (1U << BY_CALL | 1U << BY_STORE)) != 0;
	line->is_test |= kinds >> BY_BRANCH & 1;
	line->count = saturated_sum(line->count, count);
	line->coldest = saturated_sum(line->coldest, MIN(least, count));
	if (placer_is_part(counting->placer, counting->unit,
			   &counting->unit->scopes.items[(uint32_t)first->line - 1]))
		line->in_part = saturated_sum(line->in_part, count);
	return own;
}

static struct source_line *line_of(const struct line_counting *counting, const struct sighting *own)
{
	return table_at(&counting->placer->profile->lines, own->line >> 32);
}

/* A line with uneven blocks is needed whole if no other line can give its hottest block a count. */
static void keep_needed_lines(struct line_counting *counting)
{
	uint64_t *others = calloc(counting->graph->blocks.count + 1, sizeof(*others)); /* by rank */

	counting->placer->profile->failed |= !others;
	array_each(own, &counting->sightings) {
		const struct source_line *line = line_of(counting, own);

		if (others && own->strand >> 56 == BY_CODE && line->coldest >= line->count / 2)
			others[own->order >> 32] = MAX(others[own->order >> 32], line->count);
	}
	array_each(own, &counting->sightings) {
		struct source_line *line = line_of(counting, own);

		if (others && own->strand >> 56 == BY_CODE && own->count >= line->count / 2 &&
		    others[own->order >> 32] < own->count / 2)
			line->coldest = line->count;
	}
	free(others);
}

/* A coroutine's first and last line hold all the blocks that suspend and resume it. */
static void drop_state_machine(struct line_counting *counting)
{
	const struct block_graph *graph = counting->graph;
	struct placer *placer = counting->placer;
	const struct flow_block *entry = graph->blocks.items;
	struct placed_code code = placer_place_code(placer, entry->start, entry->end);
	const location_t locations[] = { 0, code.site.location };

	if (!code.site.node ||
	    !scope_is_gcc_coroutine(&counting->unit->scopes.items[code.scope - 1]))
		return;
	for (size_t i = 0; i < COUNT_OF(locations); i++) {
		struct source_line *line =
			source_profile_line(placer->profile, code.site.node, locations[i]);

		if (line)
			line->coldest = 0;
	}
}

void line_counts_add(struct placer *placer, const struct source_unit *unit,
		     const struct block_graph *graph)
{
	struct line_counting counting = { placer, unit, graph,
					  .counted = calloc(graph->blocks.count + 1,
							    sizeof(*counting.counted)) };

	placer->profile->failed |= !counting.counted;
	array_each(block, &graph->blocks)
		sight_block(&counting, block);
	array_sort_by_key(&counting.sightings, count);
	for (const struct sighting *own = counting.sightings.items;
	     !placer->profile->failed && own && own <= array_last(&counting.sightings);)
		own = count_line(&counting, own);
	if (!placer->profile->failed && unit->gcc_version &&
	    unit->gcc_version < GCC_WITH_DISCRIMINATORS) {
		keep_needed_lines(&counting);
		drop_continues(placer, unit, graph);
		drop_state_machine(&counting);
	}
	if (!placer->profile->failed && !unit->gcc_version && placer->dialect == DIALECT_LLVM)
		count_bare_arms(placer, graph);
	array_free(&counting.sightings);
	free(counting.counted);
}
