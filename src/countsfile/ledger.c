#include "countsfile/ledger.h"

#include "base/sort.h"

#include <string.h>

enum {
	BEGINNING_BITS = 1 << 24
};

#define BINARY_BITS UINT64_C(0xffffffff)
/* No --binary has this hash, which is even. It says that one has chosen under those filters. */
#define ANY_BINARY UINT64_C(2)

static bool is_marker(uint64_t selection)
{
	return selection == SELECTION_ANY_PART || (selection & BINARY_BITS) == ANY_BINARY;
}

static struct ledger_input *input_at(const struct ledger *ledger, uint32_t number)
{
	return &ledger->inputs.items[number - 1];
}

bool ledger_begin(struct ledger *ledger, const char *name, struct error *error)
{
	if (!ledger->inputs.count)
		ledger->holdings = TABLE_OF(struct holding, input);
	name = names_intern(&ledger->names, name);
	return (name && array_push(&ledger->inputs, (struct ledger_input){ .name = name })) ||
	       fail_memory(error);
}

/* The counted input that has just this selection of the recording, or 0. */
static uint32_t exact_holder(const struct ledger *ledger, struct fingerprint bytes,
			     uint64_t selection)
{
	const struct holding *holding =
		table_find(&ledger->holdings, &(struct recording_id){ bytes, selection });

	return holding && input_at(ledger, holding->input)->state == INPUT_COUNTED ? holding->input
										   : 0;
}

/* The same for a selection that includes it. */
static uint32_t holder_of(const struct ledger *ledger, const struct recording_id *id)
{
	const uint64_t wider[] = { 0, id->selection & BINARY_BITS, id->selection & ~BINARY_BITS,
				   id->selection };
	uint32_t holder = 0;

	for (size_t i = 0; !holder && i < (id->selection ? COUNT_OF(wider) : 1); i++)
		holder = exact_holder(ledger, id->bytes, wider[i]);
	return holder;
}

static bool enter(struct ledger *ledger, struct fingerprint bytes, uint64_t selection)
{
	struct holding *holding =
		table_intern(&ledger->holdings, &(struct recording_id){ bytes, selection });

	if (!holding)
		return false;
	if (holding->input && input_at(ledger, holding->input)->state == INPUT_OVERLAPPING)
		holding->awaited_by = holding->input;
	holding->input = (uint32_t)ledger->inputs.count;
	return true;
}

/* --binary leaves the stacks whole, so it does not keep two parts from overlapping. */
static uint32_t sure_overlap(const struct ledger *ledger, const struct recording_id *id)
{
	uint64_t filters = id->selection & ~BINARY_BITS;
	uint32_t holder = exact_holder(ledger, id->bytes,
				       filters ? filters | ANY_BINARY : SELECTION_ANY_PART);

	return holder || !filters ? holder : exact_holder(ledger, id->bytes, ANY_BINARY);
}

bool ledger_offer(struct ledger *ledger, const struct recording_id *id, struct error *error)
{
	struct ledger_input *input = array_last(&ledger->inputs);
	uint32_t holder = holder_of(ledger, id), has_part;

	if (holder) {
		input->shares_with = holder;
		return true;
	}
	input->has_new = true;
	has_part = exact_holder(ledger, id->bytes, SELECTION_ANY_PART);
	holder = has_part ? sure_overlap(ledger, id) : 0;
	if (holder)
		input->shares_with = holder;
	else if (has_part)
		input->parts_with = has_part;
	return (enter(ledger, id->bytes, id->selection) &&
		(!id->selection || has_part || enter(ledger, id->bytes, SELECTION_ANY_PART)) &&
		(!(id->selection & BINARY_BITS) || holder ||
		 enter(ledger, id->bytes, (id->selection & ~BINARY_BITS) | ANY_BINARY))) ||
	       fail_memory(error);
}

bool ledger_is_repeat(struct ledger *ledger)
{
	struct ledger_input *input = array_last(&ledger->inputs);

	if (!input->shares_with || ledger->takes_repeats)
		return false;
	input->state = input->has_new ? INPUT_OVERLAPPING : INPUT_REPEATED;
	return true;
}

void ledger_accept(struct ledger *ledger)
{
	array_last(&ledger->inputs)->state = INPUT_COUNTED;
}

bool ledger_may_hold(struct ledger *ledger, uint64_t beginning)
{
	if (!ledger->holdings.count)
		return false;
	if (!ledger->beginnings && !(ledger->beginnings = calloc(BEGINNING_BITS / 8, 1)))
		return true;
	for (; ledger->indexed < ledger->holdings.count; ledger->indexed++) {
		const struct holding *holding = table_at(&ledger->holdings, ledger->indexed);
		uint64_t bit = holding->id.bytes.beginning % BEGINNING_BITS;

		ledger->beginnings[bit / 8] |= (uint8_t)(1 << bit % 8);
	}
	return ledger->beginnings[beginning % BEGINNING_BITS / 8] >> beginning % 8 & 1;
}

static bool check_nothing_lost(const struct ledger *ledger, struct error *error)
{
	table_each(const struct holding, holding, &ledger->holdings) {
		uint32_t number = input_at(ledger, holding->input)->state == INPUT_OVERLAPPING
					  ? holding->input
					  : holding->awaited_by;

		if (number && !is_marker(holding->id.selection) && !holder_of(ledger, &holding->id))
			return fail(error, ERROR_INPUT,
				    "%s and %s overlap in part, so their sum would count some "
				    "recordings twice; in place of one, name the inputs that it "
				    "was made from",
				    input_at(ledger, input_at(ledger, number)->shares_with)->name,
				    input_at(ledger, number)->name);
	}
	return true;
}

static void explain(const struct ledger *ledger, struct notes *notes)
{
	const struct ledger_input *repeat = NULL, *part = NULL, *old = NULL;
	bool has_recordings = false;
	size_t repeats = 0;

	array_each(input, &ledger->inputs) {
		bool is_counted = input->state == INPUT_COUNTED;

		if (!is_counted && input->state != INPUT_UNUSED && !repeats++)
			repeat = input;
		part = !part && is_counted && input->parts_with ? input : part;
		old = !old && is_counted && input->is_old_file ? input : old;
		has_recordings |= is_counted && !input->is_counts_file;
	}
	if (repeats == 1)
		notes_add(notes, NOTE_HINT, "repeated-input",
			  "%s is left out: it is already counted, in %s", repeat->name,
			  input_at(ledger, repeat->shares_with)->name);
	else if (repeats)
		notes_add(notes, NOTE_HINT, "repeated-input",
			  "%zu inputs are left out because they are already counted, such as %s, "
			  "in %s",
			  repeats, repeat->name, input_at(ledger, repeat->shares_with)->name);
	if (part)
		notes_add(notes, NOTE_HINT, "parts-of-recording",
			  "%s and %s hold what different filters chose from one "
			  "recording; both are counted, as if they had nothing in common",
			  input_at(ledger, part->parts_with)->name, part->name);
	if (old && has_recordings)
		notes_add(notes, NOTE_HINT, "unlisted-recordings",
			  "%s is from an earlier release, and does not list its recordings; one of "
			  "those that is added again counts twice",
			  old->name);
}

bool ledger_close(struct ledger *ledger, struct notes *notes, struct error *error)
{
	if (ledger->takes_repeats)
		return true;
	if (ledger->failure.kind != ERROR_NONE)
		return fail(error, ledger->failure.kind, "%s", ledger->failure.message);
	if (!check_nothing_lost(ledger, error))
		return false;
	explain(ledger, notes);
	return true;
}

/* Choosing the same binary again changes nothing. */
static uint64_t with_binary(uint64_t selection, const char *binary)
{
	uint64_t before = selection & BINARY_BITS, chosen;

	if (!binary)
		return selection;
	chosen = (XXH3_64bits(binary, strlen(binary)) & BINARY_BITS) | 1;
	return (selection & ~BINARY_BITS) |
	       (!before || before == chosen ? chosen : (before * chosen) & BINARY_BITS);
}

size_t ledger_list(struct ledger *ledger, const struct holding **list)
{
	struct holding *all = ledger->holdings.entries;
	size_t held = 0, count = 0;

	array_each(number, &ledger->empty_inputs)
		input_at(ledger, *number)->state = INPUT_UNUSED;
	for (size_t i = 0; i < ledger->holdings.count; i++) {
		if (is_marker(all[i].id.selection) ||
		    input_at(ledger, all[i].input)->state != INPUT_COUNTED)
			continue;
		all[held] = all[i];
		all[held].id.selection = with_binary(all[held].id.selection, ledger->binary);
		held++;
	}
	sort_records(all, held, sizeof(*all) / 8, sizeof(all->id) / 8);
	for (size_t i = 0; i < held; i++)
		if (!count || memcmp(&all[count - 1].id, &all[i].id, sizeof(all->id)) != 0)
			all[count++] = all[i];
	*list = all;
	return count;
}

void ledger_free(struct ledger *ledger)
{
	table_free(&ledger->holdings);
	array_free(&ledger->inputs);
	array_free(&ledger->empty_inputs);
	names_free(&ledger->names);
	free(ledger->beginnings);
	*ledger = (struct ledger){ 0 };
}
