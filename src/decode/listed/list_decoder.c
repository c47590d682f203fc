#include "decode/listed/list_decoder.h"

#include "base/sort.h"
#include "code/blocks.h"
#include "decode/patched/atom_search.h"

enum {
	MAX_PASSES = 4,
	LIST_STEP_BITS = 16 /* they serve one list after another */
};

/*
 * A branch can lead to another segment, so the search goes by ELF addresses and not by offsets. To
 * it, an address is an image's ID above the distance from that image's first code.
 */
struct placed_string {
	uint64_t rarity, index; /* the frequent ones, which nothing has cut short, teach first */
	uint64_t start;
	uint64_t is_open; /* it may still teach something */
};

struct start_count {
	uint64_t address, count;
};

struct import_target {
	uint64_t import, address;
};

struct list_decoder {
	struct atom_search search;
	struct code_step steps[1 << LIST_STEP_BITS];
	struct images *images;

	/* Of the list at hand. */
	struct listed_flow *flow;
	ARRAY(struct placed_string) strings;
	struct facts facts;
	struct facts contested; /* keys that changed while it was recorded, and so stay unknown */
	struct table starts;	/* empty until it is needed */
	struct table imports, runs;
};

void list_decoder_free(struct list_decoder *decoder)
{
	if (!decoder)
		return;
	array_free(&decoder->search.runs);
	array_free(&decoder->strings);
	facts_free(&decoder->facts);
	facts_free(&decoder->contested);
	table_free(&decoder->starts);
	table_free(&decoder->imports);
	table_free(&decoder->runs);
	free(decoder);
}

static uint64_t address_at(struct image *image, uint64_t offset)
{
	const struct image_segment *first;
	uint64_t address;

	return image_segments(image, &first) && image_address(image, offset, &address) &&
			       place_image(address - first->address) == 0
		       ? place_of(image_id(image), address - first->address)
		       : 0;
}

static bool locate(void *context, uint64_t address, struct image **image, uint64_t *offset)
{
	const struct image_segment *first;

	*image = images_at(((struct list_decoder *)context)->images, place_image(address));
	return *image && image_segments(*image, &first) &&
	       image_offset(*image, first->address + place_offset(address), offset);
}

static place_t place_at(struct list_decoder *decoder, uint64_t address)
{
	struct image *image;
	uint64_t offset;

	return locate(decoder, address, &image, &offset) ? place_of(image_id(image), offset) : 0;
}

/* A list does not say where its modules were, and so not whether they needed their stubs. */
static struct import_link link_to(uint64_t target)
{
	return (struct import_link){ target ? LINK_NEAR_OR_BY_STUB : LINK_UNRESOLVED, target };
}

static struct import_link link_import(void *context, uint64_t address, uint64_t import)
{
	struct list_decoder *decoder = context;
	size_t known = decoder->imports.count;
	struct import_target *target = table_intern(&decoder->imports, &import);
	uint64_t offset;

	(void)address;
	decoder->search.failed |= !target;
	if (!target || decoder->imports.count == known)
		return link_to(target ? target->address : 0);
	for (size_t i = 0; i < decoder->flow->images.count && !target->address; i++)
		if (image_export(decoder->flow->images.items[i], import, &offset))
			target->address = address_at(decoder->flow->images.items[i], offset);
	return link_to(target->address);
}

static const struct listed_string *listed(const struct list_decoder *decoder,
					  const struct placed_string *own)
{
	return &decoder->flow->list.strings.items[own->index];
}

static uint64_t times_seen(void *context, uint64_t address)
{
	struct list_decoder *decoder = context;
	struct start_count *found;

	for (size_t i = decoder->starts.count ? SIZE_MAX : 0; i < decoder->strings.count; i++) {
		found = table_add(&decoder->starts, &decoder->strings.items[i].start,
				  &decoder->search.failed);
		if (found)
			listed_add(&found->count,
				   listed(decoder, &decoder->strings.items[i])->count);
	}
	found = table_find(&decoder->starts, &address);
	return found ? found->count : 0;
}

static void place_strings(struct list_decoder *decoder)
{
	struct listed_flow *flow = decoder->flow;

	array_each(string, &flow->list.strings) {
		struct image *image = flow->images.items[string->binary - 1];
		uint64_t branches = string->size * string->count, start;
		place_t place;

		listed_add(&flow->listed_branches, branches);
		/* An interrupt has come in a module's stub, which is left out anyway. */
		if (image_is_module(image) && image_has_stub_at(image, string->address))
			continue;
		if (!(place = listed_flow_place(flow, string->binary, string->address, branches)))
			continue;
		start = address_at(image, place_offset(place));
		if (!start || image_isa(image) != &isa_a64 || string->address % 4)
			listed_flow_lose(flow,
					 (struct listed_loss){ LOSS_UNSUPPORTED, image_id(image),
							       branches, string->address });
		else
			flow->failed |=
				!array_push(&decoder->strings,
					    (struct placed_string){
						    ~string->count,
						    (uint64_t)(string - flow->list.strings.items),
						    start, image_has_patches(image) });
	}
	sort_records(decoder->strings.items, decoder->strings.count, 4, 2);
}

static struct atom_string atoms_of(const struct list_decoder *decoder,
				   const struct placed_string *own)
{
	const struct listed_string *string = listed(decoder, own);

	return (struct atom_string){ .start = own->start,
				     .atoms = decoder->flow->list.atoms.items + string->first_byte,
				     .count = string->size,
				     .end = STRING_LISTED };
}

static void forget(struct list_decoder *decoder, const struct known_fact *facts, size_t count)
{
	for (size_t i = 0; i < count; i++)
		decoder->search.failed |= !facts_set(&decoder->facts, facts[i].fact, FACT_UNKNOWN);
}

static void contest(struct list_decoder *decoder, const struct atom_string *string)
{
	struct fact_list suspects =
		atom_search_suspects(&decoder->search, string, &(struct open_calls){ 0 });

	for (size_t i = 0; i < suspects.count; i++)
		decoder->search.failed |=
			!facts_set(&decoder->contested, suspects.items[i].fact, FACT_TRUE);
}

/* Only what must be true. Returns whether it has learnt anything. */
static bool learn(struct list_decoder *decoder)
{
	struct atom_search *search = &decoder->search;
	size_t known = decoder->facts.list.count + decoder->contested.list.count;

	array_each(own, &decoder->strings) {
		struct atom_string string = atoms_of(decoder, own);
		const struct findings *findings;

		if (!own->is_open)
			continue;
		findings = atom_search_explain(search, &string, &(struct open_calls){ 0 });
		own->is_open = findings->ways > 1;
		if (!findings->ways)
			contest(decoder, &string);
		else
			atom_search_believe(search, &findings->certain);
		forget(decoder, decoder->contested.list.items, decoder->contested.list.count);
	}
	return decoder->facts.list.count + decoder->contested.list.count > known;
}

/* Each in full before the next, since a string that was cut short suggests a wrong way. */
static void break_ties(struct list_decoder *decoder)
{
	array_each(own, &decoder->strings) {
		struct atom_string string = atoms_of(decoder, own);
		uint64_t repeats = listed(decoder, own)->count;

		if (!own->is_open)
			continue;
		atom_search_break_tie(&decoder->search, &string, repeats);
		string.repeats = repeats;
		atom_search_break_tie(&decoder->search, &string, repeats);
		forget(decoder, decoder->contested.list.items, decoder->contested.list.count);
	}
}

/* Where the list as a whole leaves a site open, the string itself may show how it was just then. */
static enum way_end follow(struct list_decoder *decoder, const struct atom_string *string,
			   size_t *atoms)
{
	struct atom_search *search = &decoder->search;
	enum way_end end = atom_search_follow(search, string, atoms);
	const struct findings *findings;
	struct fact_list likely;

	if (end == WAY_REFUTED || *atoms == string->count)
		return end;
	findings = atom_search_explain(search, string, &(struct open_calls){ 0 });
	if (!findings->ways)
		return WAY_REFUTED;
	likely = findings->likely;
	atom_search_believe(search, &likely);
	end = atom_search_follow(search, string, atoms);
	forget(decoder, likely.items, likely.count);
	return end;
}

/* A string starts where an indirect branch or an exception has led, and seldom at a sync point. */
static void describe_entry(struct list_decoder *decoder, struct run *run)
{
	place_t before = place_at(decoder, run->start - 4);

	run->after_return =
		before &&
		branch_is_call(a64_classify(instruction_at(decoder->images, before)).kind);
	run->from_outside = !run->after_return;
}

static enum loss_cause cause_of(const struct list_decoder *decoder, enum way_end end)
{
	const struct run *last =
		decoder->search.runs.count ? array_last(&decoder->search.runs) : NULL;
	bool is_unlinked = last && kind_is_direct(last->exit) && !last->target;

	return end == WAY_REFUTED			     ? LOSS_DISAGREEMENT
	       : end == WAY_FITS_OUT_OF_CODE && !is_unlinked ? LOSS_MISSING_CODE
							     : LOSS_UNDECIDED;
}

static void count_string(struct list_decoder *decoder, const struct placed_string *own)
{
	const struct listed_string *source = listed(decoder, own);
	struct atom_string string = atoms_of(decoder, own);
	struct atom_search *search = &decoder->search;
	size_t atoms;
	enum way_end end = follow(decoder, &string, &atoms);

	if (end == WAY_REFUTED)
		atoms = search->runs.count = 0;
	if (search->runs.count && search->runs.items->start == own->start)
		describe_entry(decoder, search->runs.items);
	array_each(run, &search->runs) {
		struct counted_run *counted = table_add(&decoder->runs, run, &search->failed);

		if (counted)
			listed_add(&counted->count, source->count);
	}
	listed_flow_lose(decoder->flow,
			 (struct listed_loss){ cause_of(decoder, end), place_image(own->start),
					       (string.count - atoms) * source->count,
					       source->address });
}

static void hand_over_runs(struct list_decoder *decoder)
{
	for (size_t i = 0; i < decoder->runs.count; i++) {
		struct counted_run counted = *(struct counted_run *)table_at(&decoder->runs, i);
		struct run *run = &counted.run;

		run->start = place_at(decoder, run->start);
		run->end = place_at(decoder, run->end);
		run->target = place_at(decoder, run->target);
		decoder->flow->failed |= !array_push(&decoder->flow->runs, counted);
	}
}

static struct list_decoder *list_decoder_new(struct images *images, struct table *long_blocks)
{
	struct list_decoder *decoder = calloc(1, sizeof(*decoder));

	if (!decoder)
		return NULL;
	decoder->images = images;
	decoder->starts = TABLE_OF(struct start_count, count);
	decoder->imports = TABLE_OF(struct import_target, address);
	decoder->runs = TABLE_OF(struct counted_run, count);
	decoder->search.source = (struct code_source){ locate, link_import, times_seen, decoder };
	decoder->search.long_blocks = long_blocks;
	decoder->search.steps = decoder->steps;
	decoder->search.step_bits = LIST_STEP_BITS;
	decoder->search.facts = &decoder->facts;
	decoder->search.waits = FACT_UNKNOWN;
	return decoder;
}

bool list_decode(struct list_decoder **kept, struct images *images, struct table *long_blocks,
		 struct listed_flow *flow)
{
	struct list_decoder *decoder = *kept ? *kept : list_decoder_new(images, long_blocks);

	if (!(*kept = decoder))
		return false;
	decoder->flow = flow;
	decoder->strings.count = decoder->facts.list.count = decoder->contested.list.count = 0;
	table_clear(&decoder->starts);
	table_clear(&decoder->imports);
	table_clear(&decoder->runs);
	place_strings(decoder);
	for (unsigned pass = 0; pass < MAX_PASSES && learn(decoder); pass++)
		continue;
	break_ties(decoder);
	learn(decoder);
	array_each(own, &decoder->strings)
		count_string(decoder, own);
	hand_over_runs(decoder);
	return !decoder->search.failed && !flow->failed;
}
