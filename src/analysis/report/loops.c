#include "analysis/report/loops.h"

#include "symbol/clones.h"
#include "symbol/symbols.h"

/* Each level of nesting goes through its spans again, which is quadratic in the deepest of nests.
 */
enum {
	FREE_WORK = 1 << 26,
	WORK_PER_ITEM = 64
};

#define NO_NODE UINT32_MAX

struct edge {
	uint32_t to;
	uint64_t count;
};

/* A span. */
struct node {
	uint32_t first_edge, next_edge; /* the last is before the next node's first */
	uint64_t inflow;
	uint64_t branches_in;		/* but for returns */
	uint64_t from_inside;		/* the loop at hand */
	uint32_t loop;			/* the innermost one so far, plus 1 */
	uint32_t index, lowest, caller; /* of Tarjan's search; the index is 0 before it comes */
	bool on_stack, is_header;
};

struct flow_graph {
	const struct coverage *coverage;
	struct images *images;
	struct loops *loops;
	struct node *nodes;
	ARRAY(struct edge) edges;
	uint32_t *stack, *found;
	size_t stack_size, found_count;
};

/* A tail call is none, but the way to a function's cold part and back is. */
static bool is_local_jump(struct images *images, const struct branch_count *branch)
{
	const struct function *to;

	if (branch->kind == BRANCH_RETURN || branch_is_call((unsigned)branch->kind) ||
	    branch->kind == BRANCH_EXCEPTION_RETURN ||
	    place_image(branch->from) != place_image(branch->to))
		return false;
	to = function_at_place(images, branch->to);
	if (to == function_at_place(images, branch->from))
		return true;
	return branch->kind != BRANCH_UNKNOWN &&
	       (!to || to->start != place_offset(branch->to) || to->clones & CLONE_MOVED_BLOCKS);
}

/* NO_NODE if there is none. */
static uint32_t node_starting_at(const struct flow_graph *graph, place_t place)
{
	size_t at = coverage_search(graph->coverage, place);

	return at < graph->coverage->spans.count && graph->coverage->spans.items[at].start == place
		       ? (uint32_t)at
		       : NO_NODE;
}

static uint64_t minus(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}

/* Ranges that go on, and calls that come back. `left` is what the span's other branches took. */
static bool add_fall_through(struct flow_graph *graph, uint32_t from, uint64_t left)
{
	const struct counted_span *span = &graph->coverage->spans.items[from];
	uint64_t count = span->count - span->ending;

	if (from + 1 == graph->coverage->spans.count || span[1].start != span->end)
		return true;
	count += MIN(minus(span->ending, left),
		     minus(span[1].count - count, graph->nodes[from + 1].branches_in));
	graph->nodes[from + 1].inflow += count;
	return !count || array_push(&graph->edges, (struct edge){ from + 1, count });
}

static bool add_edges(struct flow_graph *graph, const struct counts *counts)
{
	size_t next = 0;

	array_each(branch, &counts->branches) {
		uint32_t to = node_starting_at(graph, branch->to);

		if (to != NO_NODE && branch->kind != BRANCH_RETURN) {
			graph->nodes[to].branches_in += branch->count;
			graph->nodes[to].inflow += branch->count;
		}
	}
	for (uint32_t from = 0; from < graph->coverage->spans.count; from++) {
		const struct counted_span *span = &graph->coverage->spans.items[from];
		uint64_t left = 0;

		graph->nodes[from].first_edge = (uint32_t)graph->edges.count;
		for (;
		     next < counts->branches.count && counts->branches.items[next].from < span->end;
		     next++) {
			const struct branch_count *branch = &counts->branches.items[next];
			uint32_t to;

			if (branch->from < span->start || branch_is_call((unsigned)branch->kind))
				continue;
			left += branch->count;
			if (is_local_jump(graph->images, branch) &&
			    (to = node_starting_at(graph, branch->to)) != NO_NODE &&
			    !array_push(&graph->edges, (struct edge){ to, branch->count }))
				return false;
		}
		if (!add_fall_through(graph, from, left))
			return false;
	}
	graph->nodes[graph->coverage->spans.count].first_edge = (uint32_t)graph->edges.count;
	return true;
}

/* For a loop that no window saw entered: where its longest jump back goes. */
static uint32_t likely_header(const struct flow_graph *graph, const uint32_t *members, size_t count)
{
	uint32_t header = members[0], longest = 0;

	for (const uint32_t *from = members; from < members + count; from++) {
		const struct node *node = &graph->nodes[*from];

		for (uint32_t i = node->first_edge; i < node[1].first_edge; i++) {
			uint32_t to = graph->edges.items[i].to;

			if (graph->nodes[to].loop == node->loop &&
			    to<*from && * from - to> longest) {
				longest = *from - to;
				header = to;
			}
		}
	}
	return header;
}

static void measure_loop(struct flow_graph *graph, const uint32_t *members, struct loop *loop)
{
	const uint32_t *end = members + (loop->end - loop->first);
	const struct node *header = NULL;

	for (const uint32_t *member = members; member < end; member++) {
		const struct node *node = &graph->nodes[*member];

		for (uint32_t i = node->first_edge; i < node[1].first_edge; i++)
			if (graph->nodes[graph->edges.items[i].to].loop == node->loop)
				graph->nodes[graph->edges.items[i].to].from_inside +=
					graph->edges.items[i].count;
	}
	for (const uint32_t *member = members; member < end; member++) {
		struct node *node = &graph->nodes[*member];

		loop->entries += node->inflow - node->from_inside;
		node->is_header = node->inflow != node->from_inside;
		if (node->is_header && (!header || node->inflow > header->inflow ||
					(node->inflow == header->inflow && node < header)))
			header = node;
	}
	if (!header)
		header = &graph->nodes[likely_header(graph, members, (size_t)(end - members))];
	graph->nodes[header - graph->nodes].is_header = true;
	loop->header = graph->coverage->spans.items[header - graph->nodes].start;
	loop->iterations = header->inflow;
}

static bool leads_to_itself(const struct flow_graph *graph, uint32_t number)
{
	const struct node *node = &graph->nodes[number];

	for (uint32_t i = node->first_edge; !node->is_header && i < node[1].first_edge; i++)
		if (graph->edges.items[i].to == number)
			return true;
	return false;
}

/* Moves the component whose root this is from the stack to the members that have been found. */
static bool take_component(struct flow_graph *graph, uint32_t root, const struct loop *outer)
{
	uint32_t *members = graph->found + graph->found_count;
	struct loop loop = { .depth = outer->depth + 1,
			     .first = outer->first + graph->found_count };
	size_t count = 0;

	do {
		members[count] = graph->stack[--graph->stack_size];
		graph->nodes[members[count]].on_stack = false;
	} while (members[count++] != root);
	graph->found_count += count;
	if (count == 1 && !leads_to_itself(graph, root))
		return true;
	loop.end = loop.first + count;
	for (size_t i = 0; i < count; i++) {
		graph->nodes[members[i]].loop = (uint32_t)graph->loops->list.count + 1;
		graph->nodes[members[i]].from_inside = 0;
	}
	measure_loop(graph, members, &loop);
	return array_push(&graph->loops->list, loop);
}

static void visit(struct flow_graph *graph, uint32_t number, uint32_t caller)
{
	struct node *node = &graph->nodes[number];

	node->index = node->lowest = (uint32_t)(graph->found_count + graph->stack_size) + 1;
	node->caller = caller;
	node->next_edge = node->first_edge;
	node->on_stack = true;
	graph->stack[graph->stack_size++] = number;
}

/* Tarjan's algorithm, without recursion. */
static bool search_from(struct flow_graph *graph, uint32_t root, const struct loop *outer)
{
	uint32_t within = graph->nodes[root].loop;

	visit(graph, root, root);
	for (uint32_t at = root;;) {
		struct node *node = &graph->nodes[at], *caller = &graph->nodes[node->caller];

		if (node->next_edge < node[1].first_edge) {
			uint32_t to = graph->edges.items[node->next_edge++].to;
			const struct node *target = &graph->nodes[to];

			if (target->loop != within || target->is_header)
				continue;
			if (!target->index) {
				visit(graph, to, at);
				at = to;
			} else if (target->on_stack) {
				node->lowest = MIN(node->lowest, target->index);
			}
			continue;
		}
		if (node->lowest == node->index && !take_component(graph, at, outer))
			return false;
		if (at == root)
			return true;
		caller->lowest = MIN(caller->lowest, node->lowest);
		at = node->caller;
	}
}

/* Reorders its members, so that those of each inner loop are together. */
static bool find_inner_loops(struct flow_graph *graph, struct loop outer)
{
	uint32_t *members = graph->loops->members + outer.first;
	size_t count = outer.end - outer.first;

	graph->found_count = 0;
	for (size_t i = 0; i < count; i++)
		graph->nodes[members[i]].index = 0;
	for (size_t i = 0; i < count; i++)
		if (!graph->nodes[members[i]].index && !search_from(graph, members[i], &outer))
			return false;
	memcpy(members, graph->found, count * sizeof(*members));
	return true;
}

/* In spans and edges. */
static size_t size_of_loop(const struct flow_graph *graph, const struct loop *loop)
{
	size_t size = loop->end - loop->first;

	for (size_t i = loop->first; i < loop->end; i++) {
		const struct node *node = &graph->nodes[graph->loops->members[i]];

		size += node[1].first_edge - node->first_edge;
	}
	return size;
}

bool loops_find(struct loops *loops, const struct coverage *coverage, const struct counts *counts,
		struct images *images)
{
	size_t count = coverage->spans.count;
	struct flow_graph graph = { coverage,
				    images,
				    loops,
				    calloc(count + 1, sizeof(struct node)),
				    .stack = calloc(count + 1, sizeof(uint32_t)),
				    .found = calloc(count + 1, sizeof(uint32_t)) };
	int64_t work_left;
	bool found;

	loops->members = calloc(count + 1, sizeof(*loops->members));
	found = graph.nodes && graph.stack && graph.found && loops->members &&
		array_reserve(&graph.edges, count + 1) && graph.edges.items &&
		add_edges(&graph, counts);
	for (uint32_t i = 0; found && i < count; i++)
		loops->members[i] = i;
	found = found && find_inner_loops(&graph, (struct loop){ .end = count });
	work_left = FREE_WORK + WORK_PER_ITEM * (int64_t)(count + graph.edges.count);
	for (size_t i = 0; found && i < loops->list.count && !loops->unsearched_depth; i++) {
		work_left -= (int64_t)size_of_loop(&graph, &loops->list.items[i]);
		if (work_left < 0)
			loops->unsearched_depth = loops->list.items[i].depth;
		else
			found = find_inner_loops(&graph, loops->list.items[i]);
	}
	free(graph.nodes);
	free(graph.stack);
	free(graph.found);
	array_free(&graph.edges);
	return found;
}

void loops_free(struct loops *loops)
{
	array_free(&loops->list);
	free(loops->members);
}
