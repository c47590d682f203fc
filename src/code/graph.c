/*
 * A thread fills in numbers of its own, and then offers them to the hash table. If another thread
 * was first, it takes that one's instead. Numbers so depend on timing, and no result may.
 */
#include "code/graph.h"

#include "base/pages.h"

enum {
	FIRST_RUN = (ROW_OUTSIDE >> ROW_LENGTH_BITS) + 1,
	FIRST_CAPACITY = 1 << 15,
	FIRST_SLOT_BITS = 14,
	/* From this many entries on, each table is at least a huge page. */
	LARGE_CAPACITY = HUGE_PAGE_SIZE / sizeof(uint64_t),
	NUMBERS_AT_ONCE = 512,
	SLOTS_AT_ONCE = 128,
	CACHE_LINE = 64,
};

#define PATHS_SIZE (sizeof(struct path_line) << FAR_PATH_BITS)
#define STACK_PATHS_SIZE (sizeof(struct path_line) << NEAR_PATH_BITS)

static size_t slot_count(const struct graph *graph)
{
	return (size_t)1 << (64 - graph->slot_shift);
}

bool graph_init(struct graph *graph, struct images *images)
{
	*graph = (struct graph){ .images = images,
				 .links = pages_alloc(FIRST_CAPACITY * sizeof(*graph->links)),
				 .places = pages_alloc(FIRST_CAPACITY * sizeof(*graph->places)),
				 .run_variants = pages_alloc(FIRST_CAPACITY),
				 .variant_count = 1,
				 .slots = pages_alloc(sizeof(*graph->slots) << FIRST_SLOT_BITS),
				 .slot_shift = 64 - FIRST_SLOT_BITS,
				 .capacity = FIRST_CAPACITY,
				 .paths = pages_alloc(PATHS_SIZE),
				 .stack_paths = pages_alloc(STACK_PATHS_SIZE),
				 .lock = PTHREAD_MUTEX_INITIALIZER,
				 .changed = PTHREAD_COND_INITIALIZER,
				 .count = FIRST_RUN };
	if (graph->links)
		graph->links[0].form = FORM_SEQUENCE;
	return graph->links && graph->places && graph->run_variants && graph->slots &&
	       graph->paths && graph->stack_paths;
}

void graph_end_decoding(struct graph *graph)
{
	pages_free(graph->paths, PATHS_SIZE);
	pages_free(graph->stack_paths, STACK_PATHS_SIZE);
	if (graph->slots)
		pages_free(graph->slots, slot_count(graph) * sizeof(*graph->slots));
	graph->paths = graph->stack_paths = NULL;
	graph->slots = NULL;
}

void graph_free(struct graph *graph)
{
	graph_end_decoding(graph);
	pages_free(graph->links, graph->capacity * sizeof(*graph->links));
	pages_free(graph->places, graph->capacity * sizeof(*graph->places));
	pages_free(graph->run_variants, graph->capacity);
	for (unsigned i = 0; i < graph->variant_count; i++)
		facts_free(&graph->variants[i]);
	*graph = (struct graph){ 0 };
}

static void await_growth(struct graph *graph)
{
	while (graph->growing)
		pthread_cond_wait(&graph->changed, &graph->lock);
}

static void count_out(struct graph *graph)
{
	if (!--graph->threads_inside && graph->growing)
		pthread_cond_broadcast(&graph->changed);
}

void graph_enter(struct graph *graph)
{
	pthread_mutex_lock(&graph->lock);
	await_growth(graph);
	graph->threads_inside++;
	pthread_mutex_unlock(&graph->lock);
}

void graph_leave(struct graph *graph)
{
	pthread_mutex_lock(&graph->lock);
	count_out(graph);
	pthread_mutex_unlock(&graph->lock);
}

uint8_t graph_best_variant(const struct graph *graph, const struct facts *facts)
{
	unsigned best = 0;

	for (unsigned i = 1, count = graph->variant_count; i < count; i++)
		if (graph->variants[i].list.count > graph->variants[best].list.count &&
		    facts_include(facts, &graph->variants[i]))
			best = i;
	return (uint8_t)best;
}

void graph_add_variant(struct graph *graph, struct facts *facts)
{
	pthread_mutex_lock(&graph->lock);
	if (graph->variant_count < MAX_VARIANTS &&
	    graph->variants[graph_best_variant(graph, facts)].list.count < facts->list.count) {
		graph->variants[graph->variant_count] = *facts;
		graph->variant_count++;
	} else {
		facts_free(facts);
	}
	pthread_mutex_unlock(&graph->lock);
}

/* It is not even read until there is a second variant, so that other code does not pay for it. */
static uint8_t variant_of(const struct graph *graph, uint32_t number)
{
	return graph->variant_count > 1 ? graph->run_variants[number] : 0;
}

static struct probe loose_probe(const struct graph *graph, const struct run *run, unsigned variant)
{
	return graph_probe(graph, hash_mix(run->end, run->target) + variant, run->start);
}

static uint64_t slot_value(uint32_t number, row_t row)
{
	return (uint64_t)number << 32 | row;
}

/* Where a run that has a slot belongs, and what that slot holds. */
static struct probe find_home(const struct graph *graph, uint32_t number, uint64_t *value)
{
	const struct run_link *link = &graph->links[number];
	uint32_t length = link->instructions > 0;
	struct run run;

	*value = slot_value(number, atomic_load_explicit(&link->next, memory_order_relaxed));
	if (link->form == FORM_EDGE)
		return graph_probe(graph, graph->places[number].start,
				   graph->places[number].target);
	run = graph_run(graph, number);
	if (link->form != FORM_ROW_START)
		return loose_probe(graph, &run, variant_of(graph, number));
	while (number + length < graph->count && link[length].form == FORM_IN_ROW)
		length++;
	*value = slot_value(number, number << ROW_LENGTH_BITS | length);
	return graph_row_probe(graph, &run, variant_of(graph, number));
}

/* In the order of their numbers: what was seen first tends to be hot, and gets its own slot. */
static void fill_slots(struct graph *graph)
{
	enum {
		AT_ONCE = 32
	};
	uint64_t values[AT_ONCE];
	struct probe homes[AT_ONCE];

	for (uint32_t number = FIRST_RUN, end = graph->count; number < end;) {
		size_t count = 0;

		for (; count < AT_ONCE && number < end; number++) {
			unsigned form = graph->links[number].form;

			if (form == FORM_UNUSED || form == FORM_IN_ROW || form == FORM_SEQUENCE)
				continue;
			homes[count] = find_home(graph, number, &values[count]);
			__builtin_prefetch(&graph->slots[homes[count++].slot], 1);
		}
		for (size_t i = 0; i < count; i++) {
			while (graph_search(graph, &homes[i]))
				homes[i].slot++;
			atomic_store_explicit(&graph->slots[homes[i].slot],
					      homes[i].tag | values[i], memory_order_relaxed);
		}
	}
}

static size_t grown(size_t capacity)
{
	return capacity == 1 << FIRST_SLOT_BITS ? 4 * capacity : 2 * MAX(capacity, LARGE_CAPACITY);
}

static bool grow_slots(struct graph *graph)
{
	size_t count = grown(slot_count(graph));
	void *slots = pages_alloc(count * sizeof(*graph->slots));

	if (!slots)
		return false;
	pages_free(graph->slots, slot_count(graph) * sizeof(*graph->slots));
	graph->slots = slots;
	graph->slot_shift = 64 - (unsigned)__builtin_ctzll(count);
	fill_slots(graph);
	return true;
}

static bool grow_runs(struct graph *graph)
{
	size_t old = graph->capacity, capacity = MAX(2 * old, 2 * (size_t)LARGE_CAPACITY);
	void *links = capacity <= MAX_RUNS ? pages_alloc(capacity * sizeof(*graph->links)) : NULL;
	void *places = links ? pages_alloc(capacity * sizeof(*graph->places)) : NULL;
	void *variants = places ? pages_alloc(capacity) : NULL;

	if (!variants) {
		pages_free(links, capacity * sizeof(*graph->links));
		pages_free(places, capacity * sizeof(*graph->places));
		return false;
	}
	if (graph->variant_count > 1)
		pages_move(variants, graph->run_variants, old);
	else
		pages_free(graph->run_variants, old);
	graph->run_variants = variants;
	graph->links = pages_move(links, graph->links, old * sizeof(*graph->links));
	graph->places = pages_move(places, graph->places, old * sizeof(*graph->places));
	graph->capacity = (uint32_t)capacity;
	return true;
}

static bool lacks_numbers(const struct graph *graph)
{
	return graph->capacity - graph->count < NUMBERS_AT_ONCE;
}

static bool lacks_slots(const struct graph *graph)
{
	return graph->slots_promised + SLOTS_AT_ONCE > slot_count(graph) / 2;
}

/* With the lock, from inside. */
static bool make_room(struct graph *graph)
{
	bool made = true;

	count_out(graph);
	await_growth(graph);
	if (lacks_numbers(graph) || lacks_slots(graph)) {
		graph->growing = true;
		while (graph->threads_inside)
			pthread_cond_wait(&graph->changed, &graph->lock);
		made = (!lacks_numbers(graph) || grow_runs(graph)) &&
		       (!lacks_slots(graph) || grow_slots(graph));
		graph->growing = false;
		pthread_cond_broadcast(&graph->changed);
	}
	graph->threads_inside++;
	return made;
}

/* Enough for any one addition. */
static bool reserve(struct learner *learner)
{
	struct graph *graph = learner->graph;
	bool has_numbers = learner->end - learner->next >= MAX_ROW_LENGTH, made;

	if (has_numbers && learner->slots_left)
		return true;
	pthread_mutex_lock(&graph->lock);
	made = make_room(graph);
	if (made && !has_numbers) {
		if (learner->end != graph->count)
			learner->next = graph->count;
		learner->end = atomic_fetch_add(&graph->count, NUMBERS_AT_ONCE) + NUMBERS_AT_ONCE;
	}
	if (made && !learner->slots_left) {
		learner->slots_left = SLOTS_AT_ONCE;
		graph->slots_promised += SLOTS_AT_ONCE;
	}
	pthread_mutex_unlock(&graph->lock);
	return made;
}

static void store(struct graph *graph, uint32_t number, const struct run *run, enum run_form form,
		  row_t next)
{
	graph->links[number] = (struct run_link){ .next = next,
						  .instructions = (uint16_t)run->instructions,
						  .exit = run->exit & 7U,
						  .after_return = run->after_return & 1U,
						  .from_outside = run->from_outside & 1U,
						  .form = form & 7U };
	graph->places[number] = (struct run_places){ run->start, run->target };
}

/* Keeps the learner's next `count` numbers, if the slot is still free. */
static bool publish(struct learner *learner, struct probe probe, uint32_t count, row_t row)
{
	struct graph *graph = learner->graph;
	uint64_t vacant = 0;

	if (graph->variant_count > 1)
		graph->run_variants[learner->next] = learner->variant;
	if (!atomic_compare_exchange_strong(&graph->slots[probe.slot], &vacant,
					    probe.tag | slot_value(learner->next, row))) {
		memset(&graph->links[learner->next], 0, count * sizeof(*graph->links));
		return false;
	}
	learner->next += count;
	learner->slots_left--;
	return true;
}

static bool is_loose(const struct graph *graph, uint32_t number, const struct run *run)
{
	struct run held;

	if (graph->places[number].start != run->start || graph->links[number].form < FORM_LOOSE)
		return false;
	held = graph_run(graph, number);
	return memcmp(&held, run, sizeof(held)) == 0;
}

uint32_t graph_add_run(struct learner *learner, const struct run *run)
{
	bool wide = !run_is_uniform(run) || run->instructions > UINT16_MAX;
	struct graph *graph = learner->graph;

	if (!reserve(learner))
		return 0;
	for (struct probe probe = loose_probe(graph, run, learner->variant);;) {
		uint64_t held = graph_search(graph, &probe);
		uint32_t number = learner->next;

		if (held && is_loose(graph, slot_run(held), run) &&
		    variant_of(graph, slot_run(held)) == learner->variant)
			return slot_run(held);
		probe.slot += held != 0;
		if (held)
			continue;
		store(graph, number, run, wide ? FORM_WIDE : FORM_LOOSE, ROW_UNKNOWN);
		graph->places[number + 1] =
			(struct run_places){ run->end,
					     (uint64_t)run->end_size << 32 | run->instructions };
		if (publish(learner, probe, wide ? 2 : 1, 0))
			return number;
	}
}

uint32_t graph_add_sequence(struct learner *learner, const uint32_t *runs, uint32_t count)
{
	struct graph *graph = learner->graph;
	size_t size = count * sizeof(*runs);
	uint32_t number;

	if (!reserve(learner))
		return 0;
	number = learner->next;
	graph->links[number] =
		(struct run_link){ .instructions = (uint16_t)count, .form = FORM_SEQUENCE };
	memcpy(&graph->places[number], runs, size);
	learner->next += (uint32_t)((size - 1) / sizeof(*graph->places)) + 1;
	return number;
}

static struct block variant_block(struct learner *learner, struct image *image, uint64_t offset)
{
	const struct patch *site;
	struct block block = block_before_site(&learner->blocks, image, offset, &site);

	if (site)
		site_block(site, &learner->graph->variants[learner->variant], &block);
	return block;
}

/*
 * Fills in the learner's next numbers, and returns how many. The row stops short of whatever is
 * rare enough for the decoder to take block by block, such as a barrier.
 */
static uint32_t read_row(struct learner *learner, struct run run, struct image *image,
			 struct code code)
{
	struct graph *graph = learner->graph;
	uint64_t offset = place_offset(run.start),
		 segment_size = code.segment_end - code.segment_start;
	bool has_patches = image_has_patches(image);
	uint32_t length = 0;

	store(graph, learner->next, &run, FORM_ROW_START, ROW_OUTSIDE);
	while (length < MAX_ROW_LENGTH && offset < code.segment_end) {
		struct block block = has_patches ? variant_block(learner, image, offset)
						 : block_in(&learner->blocks, image, offset, &code);
		uint64_t distance = (uint64_t)(int64_t)block.last.offset - 4;
		row_t next = ROW_INDIRECT;

		run.instructions += block.instructions;
		offset += 4 * (uint64_t)block.instructions;
		if (!block.instructions || block.last.kind >= BRANCH_UNKNOWN ||
		    run.instructions > UINT16_MAX)
			break;
		if (block.last.kind == BRANCH_NONE)
			continue;
		run.exit = block.last.kind;
		run.target = 0;
		if (kind_is_direct(run.exit)) {
			run.target = run.start + 4 * (uint64_t)run.instructions + distance;
			next = offset + distance - code.segment_start < segment_size ? ROW_UNKNOWN
										     : ROW_OUTSIDE;
		}
		store(graph, learner->next + length, &run, length ? FORM_IN_ROW : FORM_ROW_START,
		      next);
		length++;
		if (run.exit != BRANCH_CONDITIONAL)
			break;
	}
	return length;
}

static bool is_row(const struct graph *graph, uint64_t held, const struct run *run)
{
	const struct run_link *link = &graph->links[slot_run(held)];

	return (row_t)held >> ROW_LENGTH_BITS == slot_run(held) &&
	       graph->places[slot_run(held)].start == run->start &&
	       link->after_return == run->after_return && link->from_outside == run->from_outside;
}

/* How a row was entered is part of its runs, since the counts tell those apart. */
static row_t row_after(struct learner *learner, uint32_t from, place_t target)
{
	struct graph *graph = learner->graph;
	struct run run = { .start = target,
			   .after_return = graph->links[from].exit == BRANCH_RETURN,
			   .from_outside =
				   place_image(graph_start(graph, from)) != place_image(target) };
	struct image *image = images_at(graph->images, place_image(target));
	struct code code = image_code(image, place_offset(target));

	/* While the table is searched. */
	__builtin_prefetch(code.bytes);
	__builtin_prefetch(code.size > CACHE_LINE ? code.bytes + CACHE_LINE : code.bytes);
	if (!reserve(learner))
		return 0;
	for (struct probe probe = graph_row_probe(graph, &run, learner->variant);;) {
		uint64_t held = graph_search(graph, &probe);
		row_t row;

		if (held && is_row(graph, held, &run) &&
		    variant_of(graph, slot_run(held)) == learner->variant)
			return (row_t)held;
		probe.slot += held != 0;
		if (held)
			continue;
		row = learner->next << ROW_LENGTH_BITS | read_row(learner, run, image, code);
		if (publish(learner, probe, MAX(row_length(row), 1), row))
			return row;
	}
}

row_t graph_link(struct learner *learner, uint32_t run)
{
	struct graph *graph = learner->graph;
	row_t row = row_after(learner, run, graph->places[run].target);

	if (row)
		atomic_store_explicit(&graph->links[run].next, row, memory_order_release);
	return row;
}

uint64_t graph_add_edge(struct learner *learner, uint32_t from, place_t target)
{
	struct graph *graph = learner->graph;
	row_t row = row_after(learner, from, target);
	struct run edge;

	if (!row || !reserve(learner))
		return 0;
	edge = graph_run(graph, from);
	edge.start = from;
	edge.target = target;
	for (struct probe probe = graph_probe(graph, from, target);;) {
		uint64_t held = graph_search(graph, &probe);

		if (graph_is_edge(graph, held, from, target))
			return held;
		probe.slot += held != 0;
		if (held)
			continue;
		store(graph, learner->next, &edge, FORM_EDGE, row);
		publish(learner, probe, 1, row);
	}
}
