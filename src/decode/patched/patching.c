#include "decode/patched/patching.h"

enum {
	BRANCH_REACH = 128 << 20,
	/* A variant of the graph costs about as much as this many sites taken block by block. */
	VISITS_PER_VARIANT = 32768,
	/* Rare facts stay out of it, so that it also serves recordings that do not show them. */
	VISITS_PER_FACT = 32,
	/* A site that one search has left undecided seldom yields to the next. */
	WINDOWS_PER_RETRY = 64,
	RECENT_BLOCK_BITS = 12,
	MAX_BELIEFS = 1024, /* beyond which no tie is noted */
};

struct linked_import {
	uint64_t import;
	uint64_t address; /* 0 if it is not known */
	bool sought;
};

/* What block_before_site() has said. */
struct recent_block {
	place_t place;
	const struct patch *site;
	struct block block;
};

struct slow_visits {
	fact_t fact;
	size_t count;
};

void patching_free(struct patching *patching)
{
	facts_free(&patching->beliefs);
	facts_free(&patching->steady);
	facts_free(&patching->current);
	array_free(&patching->changes);
	array_free(&patching->misfits);
	table_free(&patching->links);
	table_free(&patching->slow_visits);
	free(patching->recent_blocks);
	inference_free(patching->inference);
}

void patching_believe(struct patching *patching, const struct facts *facts)
{
	patching->failed |= !facts_copy(&patching->beliefs, facts);
}

void patching_open(struct patching *patching, const struct window *window)
{
	if (!patching->links.entry_size) {
		patching->links = TABLE_OF(struct linked_import, address);
		patching->slow_visits = TABLE_OF(struct slow_visits, count);
	}
	patching->window = window;
	patching->changes.count = patching->misfits.count = 0;
	if (patching->links.count)
		table_clear(&patching->links);
	patching->failed |= !facts_copy(&patching->steady, &patching->beliefs);
}

static void add_variant(struct patching *patching, struct graph *graph)
{
	struct facts often = { 0 };
	const struct facts *last = &graph->variants[patching->variant];

	array_each(known, &patching->steady.list) {
		const struct slow_visits *visits = table_find(&patching->slow_visits, &known->fact);

		if ((visits && visits->count >= VISITS_PER_FACT) ||
		    facts_get(last, known->fact) != FACT_UNKNOWN)
			patching->failed |= !facts_set(&often, known->fact, known->value);
	}
	graph_add_variant(graph, &often);
	table_clear(&patching->slow_visits);
	patching->slow_visit_count = 0;
}

void patching_rewind(struct patching *patching, struct graph *graph)
{
	patching->failed |= !facts_copy(&patching->current, &patching->steady);
	patching->next_change = patching->next_misfit = 0;
	if (patching->slow_visit_count >= VISITS_PER_VARIANT)
		add_variant(patching, graph);
	patching->variant = graph_best_variant(graph, &patching->steady);
}

void patching_advance(struct patching *patching, size_t offset)
{
	for (; patching->next_change < patching->changes.count; patching->next_change++) {
		const struct fact_change *change = &patching->changes.items[patching->next_change];

		if (change->offset > offset)
			return;
		patching->failed |= !facts_set(&patching->current, change->fact,
					       (enum fact_value)change->value);
	}
}

struct import_link patching_link(struct patching *patching, uint64_t address, uint64_t import)
{
	struct linked_import *known = table_add(&patching->links, &import, &patching->failed);

	if (known && !known->sought) {
		known->address = tasks_find_export(patching->window->tasks, import,
						   &patching->window->moment);
		known->sought = true;
	}
	if (!known || !known->address)
		return (struct import_link){ LINK_UNRESOLVED, 0 };
	return (struct import_link){ known->address - address + BRANCH_REACH <
						     2 * (uint64_t)BRANCH_REACH
					     ? LINK_NEAR
					     : LINK_BY_STUB,
				     known->address };
}

static void count_slow_visit(struct patching *patching, const struct learner *learner,
			     const struct patch *site)
{
	const struct patch *open = site_block(site, &learner->graph->variants[patching->variant],
					      &(struct block){ 0 });
	struct slow_visits *visits =
		open && !open->import ? table_intern(&patching->slow_visits, &open->fact) : NULL;

	if (visits) {
		visits->count++;
		patching->slow_visit_count++;
	}
}

/* The same few sites are passed block by block again and again, and their table is large. */
static struct block find_block(struct patching *patching, struct learner *learner,
			       struct image *image, place_t place, const struct patch **site)
{
	size_t index = place * UINT64_C(0x9e3779b97f4a7c15) >> (64 - RECENT_BLOCK_BITS);
	struct recent_block *recent = patching->recent_blocks;

	if (!recent || recent[index].place != place) {
		struct block block =
			block_before_site(&learner->blocks, image, place_offset(place), site);

		if (!image_has_patches(image))
			return block;
		if (!recent)
			recent = patching->recent_blocks =
				calloc((size_t)1 << RECENT_BLOCK_BITS, sizeof(*recent));
		patching->failed |= !recent;
		if (!recent)
			return block;
		recent[index] = (struct recent_block){ place, *site, block };
	}
	*site = recent[index].site;
	return recent[index].block;
}

struct running_block patching_block(struct patching *patching, struct learner *learner,
				    const struct view *view, uint64_t address, size_t offset)
{
	const struct patch *site, *open;
	struct running_block running = { .block = find_block(patching, learner, view->image,
							     address + view->bias, &site) };

	if (!site)
		return running;
	patching_advance(patching, offset);
	count_slow_visit(patching, learner, site);
	open = site_block(site, &patching->current, &running.block);
	running.is_undecided = open && !open->import;
	if (open && open->import) {
		running.is_import = true;
		running.link = patching_link(patching, address, open->import);
		running.block =
			(struct block){ 1, a64_classify(open->instruction), open->instruction };
	}
	return running;
}

/* It is believed like any other fact, and no real one looks like a kernel's address. */
static fact_t fact_of_tie(const struct loss *loss)
{
	return loss->address & ~UINT64_C(1);
}

bool patching_wants_search(const struct patching *patching, const struct flow *flow,
			   const struct decoded *decoded)
{
	const struct window *window = patching->window;
	bool retries = hash_mix(hash_mix(window->position, window->size), window->handover) %
			       WINDOWS_PER_RETRY ==
		       0;

	for (size_t i = decoded->first_loss; i < decoded->end_loss; i++) {
		const struct loss *loss = &flow->losses.items[i];

		if (loss->cause == LOSS_DISAGREEMENT && loss->image &&
		    image_has_patches(images_at(flow->graph->images, loss->image)))
			return true;
		if (loss->cause == LOSS_UNDECIDED &&
		    (retries || facts_get(&patching->beliefs, fact_of_tie(loss)) == FACT_UNKNOWN))
			return true;
	}
	return false;
}

void patching_note_ties(struct patching *patching, const struct flow *flow,
			const struct decoded *decoded)
{
	for (size_t i = decoded->first_loss; i < decoded->end_loss; i++) {
		const struct loss *loss = &flow->losses.items[i];

		if (loss->cause == LOSS_UNDECIDED && patching->beliefs.list.count < MAX_BELIEFS)
			patching->failed |=
				!facts_set(&patching->beliefs, fact_of_tie(loss), FACT_TRUE);
	}
}
