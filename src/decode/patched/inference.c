/*
 * Learns from one window what its kernel has patched. Most facts hold throughout. Where a string
 * contradicts what was believed, a key has changed: each string that shows that key's value is
 * then a proof, and the key is known between two proofs that agree.
 */
#include "base/sort.h"
#include "decode/packet.h"
#include "decode/patched/patching.h"
#include "decode/survey.h"

enum {
	MAX_LEARNING_PASSES = 6,
	WINDOW_STEP_BITS = 13
};

struct window_string {
	struct atom_string string;
	size_t offset, first_byte; /* of its address packet in the window, and of its atoms */
	bool follows;		   /* the string before it, so the open calls carry over */
	bool empties_stack;	   /* the trace unit's return stack starts afresh with it */
	bool explained, misfits;
	bool is_contested; /* it may pass a site whose key has changed */
};

/* Of an address, or with a hash of the rest, of a whole string. */
struct sightings {
	uint64_t address, hash;
	uint64_t count, first;
};

struct proof {
	fact_t fact;
	uint64_t string, value;
};

struct inference {
	struct atom_search search;
	struct code_step steps[1 << WINDOW_STEP_BITS];
	struct patching *patching;
	struct image_view view; /* the latest */
	struct image *image;

	ARRAY(struct window_string) strings;
	ARRAY(uint8_t) atoms;
	struct facts contested; /* their values mean nothing */
	ARRAY(struct proof) proofs;
	struct table starts, distinct; /* of struct sightings; empty until they are needed */
};

/* Of the packets so far. */
struct string_reader {
	struct inference *inference;
	struct packet_parser parser;
	bool has_trace_info, is_open, in_exception, at_branch_target, empties_stack;
};

void inference_free(struct inference *inference)
{
	if (!inference)
		return;
	array_free(&inference->strings);
	array_free(&inference->atoms);
	array_free(&inference->proofs);
	table_free(&inference->starts);
	table_free(&inference->distinct);
	facts_free(&inference->contested);
	free(inference);
}

static bool locate(void *context, uint64_t address, struct image **image, uint64_t *offset)
{
	struct inference *inference = context;
	const struct window *window = inference->patching->window;
	struct image_view *view = &inference->view;
	struct mapping mapping;

	if (address < view->start || address >= view->end) {
		if (tasks_locate_traced(window->tasks, NULL, address, &window->moment, &mapping) !=
			    LOOKUP_FOUND ||
		    !image_view(mapping.image, &mapping.range, address, view))
			return false;
		inference->image = mapping.image;
	}
	*image = inference->image;
	*offset = place_offset(address + view->bias);
	return true;
}

static struct import_link link_import(void *context, uint64_t address, uint64_t import)
{
	return patching_link(((struct inference *)context)->patching, address, import);
}

static uint64_t times_seen(void *context, uint64_t address)
{
	struct inference *inference = context;
	struct sightings *found;

	for (size_t i = inference->starts.count ? SIZE_MAX : 0; i < inference->strings.count; i++) {
		found = table_add(
			&inference->starts,
			&(struct sightings){ .address = inference->strings.items[i].string.start },
			&inference->search.failed);
		if (found)
			found->count++;
	}
	found = table_find(&inference->starts, &(struct sightings){ .address = address });
	return found ? found->count : 0;
}

static void add_atoms(struct inference *inference, struct atoms atoms)
{
	struct window_string *last = array_last(&inference->strings);
	size_t at = last->first_byte + last->string.count / 8, used = last->string.count % 8;
	uint32_t bits = atoms.taken << used;

	if (!array_reserve(&inference->atoms, sizeof(bits))) {
		inference->search.failed = true;
		return;
	}
	bits |= used ? inference->atoms.items[at] : 0;
	memcpy(inference->atoms.items + at, &bits, sizeof(bits));
	last->string.count += atoms.count;
	inference->atoms.count = last->first_byte + (last->string.count + 7) / 8;
}

static void take_address(struct string_reader *reader, size_t offset)
{
	struct inference *inference = reader->inference;
	const struct packet_parser *parser = &reader->parser;
	struct window_string next = { .string.start = parser->addresses[0],
				      .offset = offset,
				      .first_byte = inference->atoms.count,
				      .follows = reader->is_open,
				      .empties_stack = reader->empties_stack };

	if (reader->is_open) {
		struct atom_string *last = &array_last(&inference->strings)->string;

		last->end_address = parser->addresses[0];
		last->end = reader->in_exception && !reader->at_branch_target ? STRING_TO_EXCEPTION
									      : STRING_TO_ADDRESS;
	}
	reader->is_open = !reader->in_exception && parser->has_context && parser->aarch64 &&
			  parser->exception_level > 0;
	if (reader->is_open && !array_push(&inference->strings, next)) {
		inference->search.failed = true;
		reader->is_open = false;
	}
	reader->in_exception = reader->empties_stack = false;
}

static void take_packet(struct string_reader *reader, const struct packet *packet, size_t offset)
{
	switch (packet->kind) {
	case PACKET_ATOMS:
		if (reader->is_open)
			add_atoms(reader->inference, packet->atoms);
		reader->empties_stack = false;
		break;
	case PACKET_ADDRESS:
		take_address(reader, offset);
		break;
	case PACKET_EXCEPTION:
		reader->in_exception = true;
		reader->at_branch_target = packet->at_branch_target;
		break;
	case PACKET_TRACE_INFO:
	case PACKET_TRACE_ON:
		reader->is_open &= packet->kind == PACKET_TRACE_INFO &&
				   !reader->inference->search.has_return_stack;
		reader->empties_stack = true;
		break;
	case PACKET_CONTEXT:
	case PACKET_SYNC:
	case PACKET_TIMESTAMP:
	case PACKET_CYCLE_COUNT:
	case PACKET_IGNORED:
		break;
	default:
		reader->is_open = reader->in_exception = false;
	}
}

static void read_strings(struct inference *inference, size_t from, size_t to)
{
	const struct window *window = inference->patching->window;
	struct string_reader reader = { .inference = inference };
	struct packet packet;

	packet_parser_init(&reader.parser, window->unit);
	for (size_t at = from; at < to;) {
		packet_parse(&reader.parser, window->bytes + at, to - at, &packet);
		reader.has_trace_info |= packet.kind == PACKET_TRACE_INFO;
		if (reader.has_trace_info)
			take_packet(&reader, &packet, at);
		if (packet.kind != PACKET_INVALID && packet.kind != PACKET_OVERFLOW &&
		    packet.kind != PACKET_DISCARD) {
			at += packet.size;
			continue;
		}
		reader = (struct string_reader){ .inference = inference };
		packet_parser_init(&reader.parser, window->unit);
		at = sync_find(window->unit, window->bytes, to, at + 1);
	}
	array_each(own, &inference->strings)
		own->string.atoms =
			own->string.count ? inference->atoms.items + own->first_byte : NULL;
}

static void ready_calls(const struct window_string *own, struct open_calls *calls, bool carries)
{
	if (!own->follows || !carries)
		*calls = (struct open_calls){ .complete = own->empties_stack };
}

static void add_proofs(struct inference *inference, const struct window_string *own,
		       const struct fact_list *list)
{
	for (const struct known_fact *known = list->items; known < list->items + list->count;
	     known++)
		if (facts_get(&inference->contested, known->fact) != FACT_UNKNOWN)
			inference->search.failed |= !array_push(
				&inference->proofs,
				(struct proof){ known->fact,
						(uint64_t)(own - inference->strings.items),
						known->value });
}

static void contest(struct inference *inference, struct window_string *own,
		    const struct open_calls *calls)
{
	struct fact_list suspects = atom_search_suspects(&inference->search, &own->string, calls);

	own->misfits = own->explained = !suspects.count;
	for (size_t i = 0; i < suspects.count; i++)
		inference->search.failed |=
			!facts_set(&inference->contested, suspects.items[i].fact, FACT_TRUE);
	add_proofs(inference, own, &suspects);
	atom_search_believe(&inference->search, &suspects);
}

/*
 * Security modules are called from a row of sites, each with its own key and its own indirect call.
 * The atoms are the same whichever is on, and only the return tells. True once it has come.
 */
static bool track_return(struct inference *inference, const struct window_string *own,
			 const struct findings *findings, struct open_calls *calls)
{
	uint64_t caller = findings->unknown_return / 2; /* counted from 1 */

	if (findings->likely_ways > 1 && findings->ends_in_call && !own->string.returns_to)
		calls->returns[(calls->top - 1) % OPEN_CALLS] =
			2 * (uint64_t)(own - inference->strings.items + 1) | UNKNOWN_RETURN;
	if (caller)
		inference->strings.items[caller - 1].string.returns_to = own->string.end_address;
	return caller != 0;
}

/*
 * Going through all the strings is slow, but keeps track of the open calls. Returns whether what it
 * has learnt may decide a string that it had to leave open.
 */
static bool learn(struct inference *inference, bool from_all)
{
	struct atom_search *search = &inference->search;
	struct open_calls calls = { 0 };
	bool has_open = false, may_decide = false;

	array_each(own, &inference->strings) {
		const struct findings *findings;

		if (own->explained && !from_all)
			continue;
		ready_calls(own, &calls, from_all);
		findings = atom_search_explain(search, &own->string, &calls);
		own->explained = findings->likely_ways == 1;
		if (!findings->ways) {
			contest(inference, own, &calls);
			calls = (struct open_calls){ 0 };
			continue;
		}
		atom_search_believe(&inference->search, &findings->likely);
		has_open |= findings->likely_ways > 1;
		may_decide |= has_open && findings->likely.count;
		calls = findings->calls;
		may_decide |= track_return(inference, own, findings, &calls);
	}
	return may_decide;
}

/* Returns whether it has learnt anything. */
static bool break_ties(struct inference *inference)
{
	size_t known = inference->search.facts->list.count;

	array_each(own, &inference->strings)
		if (!own->explained)
			atom_search_break_tie(&inference->search, &own->string, 1);
	return inference->search.facts->list.count > known;
}

/* An earlier string that is the same, or else this one. With a return stack, none is the same. */
static const struct window_string *first_like(struct inference *inference,
					      const struct window_string *own)
{
	const struct atom_string *string = &own->string;
	struct sightings key = { .address = string->start,
				 .hash = hash_mix(hash_mix(string->count, string->end),
						  string->end_address) },
			 *found;

	if (inference->search.has_return_stack)
		return own;
	for (size_t i = 0; i < (string->count + 7) / 8; i++)
		key.hash = hash_mix(key.hash, string->atoms[i]);
	found = table_intern(&inference->distinct, &key);
	if (found && !found->count++)
		found->first = (uint64_t)(own - inference->strings.items);
	inference->search.failed |= !found;
	return found ? &inference->strings.items[found->first] : own;
}

static void gather_proofs(struct inference *inference)
{
	bool has_stack = inference->search.has_return_stack;
	struct open_calls calls = { 0 };

	array_each(own, &inference->strings) {
		const struct window_string *first = first_like(inference, own);
		const struct findings *findings;

		own->misfits = first->misfits;
		if (first != own && !first->is_contested)
			continue;
		ready_calls(own, &calls, has_stack);
		findings = atom_search_explain(&inference->search, &own->string, &calls);
		add_proofs(inference, own, &findings->likely);
		own->is_contested = findings->ways > 1 || findings->certain.count || has_stack;
		own->misfits = !findings->ways;
		calls = findings->calls;
	}
	sort_records(inference->proofs.items, inference->proofs.count, 3, 3);
}

static void add_change(struct inference *inference, uint64_t string, fact_t fact, uint64_t value)
{
	if (string < inference->strings.count)
		inference->search.failed |=
			!array_push(&inference->patching->changes,
				    (struct fact_change){ inference->strings.items[string].offset,
							  fact, value });
}

/* Leaves one proof for a string, and none that stands alone between two that agree on the rest. */
static void weed_proofs(struct inference *inference)
{
	struct proof *proofs = inference->proofs.items;
	size_t kept = 0;

	array_each(proof, &inference->proofs)
		if (!kept || proofs[kept - 1].fact != proof->fact ||
		    proofs[kept - 1].string != proof->string)
			proofs[kept++] = *proof;
	inference->proofs.count = kept;
	for (size_t i = 1; i + 1 < kept; i++)
		if (proofs[i - 1].fact == proofs[i + 1].fact &&
		    proofs[i - 1].value != FACT_UNKNOWN &&
		    proofs[i - 1].value == proofs[i + 1].value &&
		    proofs[i].value != proofs[i - 1].value)
			proofs[i].value = FACT_UNKNOWN;
}

/* `before` is what was believed when the window began. */
static void plot_changes(struct inference *inference, const struct facts *before)
{
	struct patching *patching = inference->patching;
	uint64_t value = FACT_UNKNOWN, since = 0;

	array_each(proof, &inference->proofs) {
		if (proof == inference->proofs.items || proof[-1].fact != proof->fact) {
			value = facts_get(before, proof->fact);
			value = value == FACT_UNKNOWN ? proof->value : value;
			since = 0;
			if (value == proof->value)
				add_change(inference, 0, proof->fact, value);
		}
		if (value != proof->value && since < proof->string)
			add_change(inference, since, proof->fact, FACT_UNKNOWN);
		if (value != proof->value)
			add_change(inference, proof->string, proof->fact, proof->value);
		value = proof->value;
		since = proof->string + 1;
		inference->search.failed |=
			!facts_set(&patching->beliefs, proof->fact, (enum fact_value)value);
	}
	sort_records(patching->changes.items, patching->changes.count, 3, 3);
}

static void check_changes(struct inference *inference)
{
	struct patching *patching = inference->patching;
	struct open_calls calls = { 0 };

	inference->search.failed |= !facts_copy(&patching->current, &patching->steady);
	inference->search.facts = &patching->current;
	patching->next_change = 0;
	array_each(own, &inference->strings) {
		const struct findings *findings;

		if (!own->is_contested)
			continue;
		patching_advance(patching, own->offset);
		ready_calls(own, &calls, inference->search.has_return_stack);
		findings = atom_search_explain(&inference->search, &own->string, &calls);
		own->misfits = !findings->ways;
		calls = findings->calls;
	}
}

static void forget_contested(struct inference *inference)
{
	array_each(known, &inference->contested.list)
		inference->search.failed |=
			!facts_set(&inference->patching->beliefs, known->fact, FACT_UNKNOWN);
}

static void follow_changes(struct inference *inference)
{
	struct patching *patching = inference->patching;

	forget_contested(inference);
	break_ties(inference);
	forget_contested(inference);
	gather_proofs(inference);
	weed_proofs(inference);
	inference->search.failed |= !facts_copy(&patching->current, &patching->steady) ||
				    !facts_copy(&patching->steady, &patching->beliefs);
	plot_changes(inference, &patching->current);
	check_changes(inference);
}

/* The first pass has explained all the others. A fault may show only at the next address. */
static void find_troubled(struct inference *inference, const struct flow *flow,
			  const struct decoded *decoded)
{
	array_each(own, &inference->strings)
		own->explained = true;
	for (size_t i = decoded->first_loss; i < decoded->end_loss; i++) {
		const struct loss *loss = &flow->losses.items[i];
		size_t at = array_search(own, &inference->strings, own->offset < loss->offset);

		for (at -= MIN(at, 2);
		     at < inference->strings.count &&
		     inference->strings.items[at].offset <= loss->offset + loss->bytes;
		     at++)
			inference->strings.items[at].explained = false;
	}
}

static void learn_until_stuck(struct inference *inference, bool from_all)
{
	for (unsigned pass = 0; pass < MAX_LEARNING_PASSES; pass++) {
		bool may_decide = learn(inference, from_all);

		if (inference->contested.list.count || !(break_ties(inference) || may_decide))
			return;
	}
}

/* Whether a tie is left that a call or a return may break. */
static bool has_open_calls(struct inference *inference)
{
	array_each(own, &inference->strings) {
		const struct findings *findings =
			own->explained ? NULL
				       : atom_search_explain(&inference->search, &own->string,
							     &(struct open_calls){ 0 });

		if (findings && findings->likely_ways > 1 && own->string.end == STRING_TO_ADDRESS &&
		    findings->calls_differ)
			return true;
	}
	return false;
}

static struct inference *ready_inference(struct patching *patching, struct table *long_blocks)
{
	const struct trace_unit *unit = patching->window->unit;
	struct inference *inference = patching->inference;

	if (!inference) {
		inference = patching->inference = calloc(1, sizeof(*inference));
		if (!inference)
			return NULL;
		inference->starts = inference->distinct = TABLE_OF(struct sightings, count);
	}
	inference->patching = patching;
	table_clear(&inference->starts);
	table_clear(&inference->distinct);
	inference->view = (struct image_view){ 0 };
	inference->strings.count = inference->atoms.count = 0;
	inference->contested.list.count = inference->proofs.count = 0;
	inference->search.source =
		(struct code_source){ locate, link_import, times_seen, inference };
	inference->search.long_blocks = long_blocks;
	inference->search.steps = inference->steps;
	inference->search.step_bits = WINDOW_STEP_BITS;
	inference->search.facts = &patching->beliefs;
	inference->search.has_return_stack = unit_has_return_stack(unit);
	inference->search.waits = unit_waits_have_atoms(unit) ? FACT_TRUE : FACT_FALSE;
	atom_search_forget(&inference->search);
	return inference;
}

bool patching_infer(struct patching *patching, struct table *long_blocks, const struct flow *flow,
		    const struct decoded *decoded)
{
	struct inference *inference;
	bool has_learnt;

	/* With speculation, not every atom is of a branch that ran. */
	if (!unit_can_hand_over(patching->window->unit))
		return false;
	inference = ready_inference(patching, long_blocks);
	patching->failed |= !inference;
	if (!inference)
		return false;
	read_strings(inference, decoded->padding + decoded->unsynced,
		     survey_handover(patching->window).end);
	find_troubled(inference, flow, decoded);
	learn_until_stuck(inference, inference->search.has_return_stack);
	if (!inference->search.has_return_stack && !inference->contested.list.count &&
	    has_open_calls(inference))
		learn_until_stuck(inference, true);
	has_learnt = inference->contested.list.count ||
		     patching->beliefs.list.count > patching->steady.list.count;
	if (inference->contested.list.count)
		follow_changes(inference);
	else
		patching->failed |= !facts_copy(&patching->steady, &patching->beliefs);
	array_each(own, &inference->strings)
		if (own->misfits)
			patching->failed |= !array_push(&patching->misfits, own->offset);
	patching->failed |= inference->search.failed;
	return !patching->failed && (has_learnt || patching->misfits.count);
}
