#include "decode/patched/atom_search.h"

#include "decode/patched/detour.h"

/* The work for one string is linear in its length. */
enum {
	FIRST_STEPS = 4096,
	STEPS_PER_ATOM = 32
};

enum {
	/* A call that was made so often would have been seen to return. */
	TELLING_REPEATS = 8
};

/* How far one way has come. */
struct way {
	uint64_t address;
	size_t atom;
	uint8_t waits_for; /* the kind of indirect branch whose target comes next, or BRANCH_NONE */
	bool in_stub;
	unsigned surprises; /* what is possible, but rare */
	unsigned proven_calls;
	uint64_t branches; /* a hash of those taken */
	uint64_t unknown_return;
	fact_t fork;
	struct open_calls calls;
};

struct attempt {
	struct atom_search *search;
	const struct atom_string *string;
	size_t steps_left;
	struct run *run; /* the open one, if runs are wanted */
	struct fact_list assumed;
	unsigned least_cost;
	uint64_t first_branches;
};

void atom_search_forget(struct atom_search *search)
{
	memset(search->steps, 0, sizeof(*search->steps) << search->step_bits);
}

static void describe(struct code_step *step, const struct block *block)
{
	step->instructions = block->instructions;
	step->kind = block->last.kind;
	step->target = step->address + 4 * (uint64_t)block->instructions - 4 +
		       (uint64_t)(int64_t)block->last.offset;
}

/* It has neither a site nor instructions where there is no code. */
static struct code_step step_at(struct atom_search *search, uint64_t address)
{
	struct code_step *step =
		&search->steps[address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - search->step_bits)];
	struct block block = { 0 };
	struct image *image;
	uint64_t offset;

	if (step->address == address)
		return *step;
	*step = (struct code_step){ .address = address };
	if (search->source.locate(search->source.context, address, &image, &offset))
		block = block_before_site(search->long_blocks, image, offset, &step->site);
	describe(step, &block);
	return *step;
}

static void add_fact(struct fact_list *list, fact_t fact, enum fact_value value)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i].fact == fact)
			return;
	if (value != FACT_UNKNOWN && list->count < MAX_ASSUMPTIONS)
		list->items[list->count++] = (struct known_fact){ fact, value };
}

static enum fact_value consult(struct attempt *attempt, fact_t fact)
{
	enum fact_value value = facts_get(attempt->search->facts, fact);

	for (size_t i = 0; i < attempt->assumed.count; i++)
		if (attempt->assumed.items[i].fact == fact)
			return value;
	add_fact(&attempt->search->findings.consulted, fact, value);
	return value;
}

static void push_return(struct open_calls *calls, uint64_t address)
{
	calls->returns[calls->top++ % OPEN_CALLS] = address;
	calls->count = MIN(calls->count + 1, OPEN_CALLS);
}

static uint64_t pop_return(struct open_calls *calls)
{
	calls->count--;
	return calls->returns[--calls->top % OPEN_CALLS];
}

/* A call that is open where a listed string ends returns to where another one starts. */
static void weigh_open_calls(const struct attempt *attempt, struct way *way)
{
	const struct code_source *source = &attempt->search->source;

	for (unsigned i = 1; i <= way->calls.count; i++) {
		uint64_t back = way->calls.returns[(way->calls.top - i) % OPEN_CALLS];

		if (source->times_seen(source->context, back) >= attempt->string->repeats / 2)
			way->proven_calls++;
		else
			way->surprises++;
	}
}

/* After the last atom, if no exception follows. */
static enum way_end finish(const struct attempt *attempt, struct way *way)
{
	const struct atom_string *string = attempt->string;

	way->surprises += string->end == STRING_LISTED && !way->waits_for;
	if (string->repeats >= TELLING_REPEATS)
		weigh_open_calls(attempt, way);
	if (string->end != STRING_TO_ADDRESS || way->in_stub)
		return WAY_FITS;
	/* A call seldom goes to where its caller would return. */
	if (way->waits_for == BRANCH_INDIRECT_CALL)
		way->surprises += (string->returns_to && way->address != string->returns_to) ||
				  (way->calls.count > 1 &&
				   way->calls.returns[(way->calls.top - 2) % OPEN_CALLS] ==
					   string->end_address);
	/* The return stack foresees all returns but those after a switch of threads. */
	way->surprises += way->waits_for == BRANCH_RETURN && way->calls.count &&
			  attempt->search->has_return_stack;
	if (way->waits_for == BRANCH_RETURN && way->calls.count &&
	    !attempt->search->has_return_stack) {
		uint64_t expected = pop_return(&way->calls);

		if (expected & UNKNOWN_RETURN) {
			way->unknown_return = expected;
		} else if (expected != string->end_address) {
			way->surprises++;
			way->calls.count = 0;
		}
	}
	return way->waits_for || way->address == string->end_address ? WAY_FITS : WAY_REFUTED;
}

static bool next_atom(const struct attempt *attempt, struct way *way)
{
	size_t atom = way->atom++;

	return attempt->string->atoms[atom / 8] >> atom % 8 & 1;
}

static void close_run(struct attempt *attempt, place_t target)
{
	struct run *run = attempt->run;

	run->target = target;
	if (run->instructions)
		attempt->search->failed |= !array_push(&attempt->search->runs, *run);
	*run = (struct run){ .start = target,
			     .from_outside = place_image(run->end) != place_image(target) };
}

/*
 * False if the step cannot have that atom. Neoverse N1 has no taken jump to the next instruction.
 */
static bool take_step(struct attempt *attempt, struct way *way, const struct code_step *step)
{
	uint64_t next = step->address + 4 * (uint64_t)step->instructions;
	bool branches = step->kind != BRANCH_NONE && step->kind < BRANCH_UNKNOWN,
	     taken = step->kind != BRANCH_NONE && next_atom(attempt, way);

	taken |= step->kind == BRANCH_JUMP && step->target == next;
	if (branches && !taken && step->kind != BRANCH_CONDITIONAL)
		return false;
	way->address = taken && kind_is_direct(step->kind) ? step->target : next;
	if (taken && !kind_is_direct(step->kind) &&
	    (branches || step->kind == WAYPOINT_EXCEPTION_RETURN))
		way->waits_for = step->kind;
	if (branches && taken)
		way->branches = hash_mix(way->branches, next);
	if (branch_is_call(step->kind))
		push_return(&way->calls, next);
	if (!attempt->run)
		return true;
	attempt->run->end = next - 4;
	attempt->run->end_size = 4;
	attempt->run->instructions += step->instructions;
	attempt->run->exit = branches && taken ? step->kind : BRANCH_NONE;
	if (attempt->run->exit != BRANCH_NONE)
		close_run(attempt, way->waits_for ? 0 : way->address);
	return true;
}

/* A stub ends in an indirect jump. Where either is possible, one last atom may be the stub's. */
static enum way_end take_import(struct attempt *attempt, struct way *way, struct code_step *step,
				const struct patch *import)
{
	const struct code_source *source = &attempt->search->source;
	struct import_link link = source->link(source->context, way->address, import->import);
	struct way ahead;

	step->instructions = 1;
	step->kind = a64_classify(import->instruction).kind;
	step->target = link.target;
	if (way->atom == attempt->string->count || !take_step(attempt, way, step))
		return WAY_REFUTED;
	ahead = *way;
	way->in_stub = link.kind == LINK_BY_STUB ||
		       (link.kind != LINK_NEAR && way->atom + 1 == attempt->string->count &&
			attempt->string->end == STRING_LISTED && next_atom(attempt, &ahead));
	return link.kind == LINK_UNRESOLVED && !way->in_stub ? WAY_FITS_OUT_OF_CODE : WAY_FITS;
}

/* These give WAY_FITS for a way that goes on. */
static enum way_end take_code(struct attempt *attempt, struct way *way, struct code_step step)
{
	const struct patch *open = NULL;
	struct block block;

	if (step.site) {
		open = site_block(step.site, attempt->search->facts, &block);
		describe(&step, &block);
	}
	if (open && open->import)
		return take_import(attempt, way, &step, open);
	if (open) {
		way->fork = open->fact;
		return WAY_UNDECIDED;
	}
	for (const struct patch *entry = step.site; entry;
	     entry = entry->overrides ? entry - 1 : NULL)
		if (!entry->import)
			consult(attempt, entry->fact);
	if (step.kind == WAYPOINT_WAIT) {
		enum fact_value waits = attempt->search->waits != FACT_UNKNOWN
						? attempt->search->waits
						: consult(attempt, FACT_WAITS_HAVE_ATOMS);

		way->fork = FACT_WAITS_HAVE_ATOMS;
		if (waits == FACT_UNKNOWN)
			return WAY_UNDECIDED;
		step.kind = waits == FACT_TRUE ? WAYPOINT_WAIT : BRANCH_NONE;
	}
	if (step.kind != BRANCH_NONE && way->atom == attempt->string->count)
		return WAY_REFUTED;
	return take_step(attempt, way, &step) ? WAY_FITS : WAY_REFUTED;
}

/* An indirect branch with no address after it has used the return stack. */
static enum way_end take_return(const struct attempt *attempt, struct way *way)
{
	way->surprises += way->waits_for != BRANCH_RETURN;
	way->waits_for = BRANCH_NONE;
	if (!attempt->search->has_return_stack)
		return WAY_REFUTED;
	if (!way->calls.count)
		return way->calls.complete ? WAY_REFUTED : WAY_FITS_OUT_OF_CODE;
	way->address = pop_return(&way->calls);
	return way->address & UNKNOWN_RETURN ? WAY_FITS_OUT_OF_CODE : WAY_FITS;
}

/* Up to the string's end, or to a fork. */
static enum way_end follow(struct attempt *attempt, struct way *way)
{
	const struct atom_string *string = attempt->string;
	enum way_end end = WAY_FITS;

	for (; end == WAY_FITS && attempt->steps_left; attempt->steps_left--) {
		bool is_through = way->atom == string->count;
		struct code_step step;

		if (is_through && (string->end != STRING_TO_EXCEPTION || way->in_stub))
			return finish(attempt, way);
		if (way->in_stub) {
			way->in_stub = false;
			way->waits_for = BRANCH_INDIRECT;
			end = next_atom(attempt, way) ? WAY_FITS : WAY_REFUTED;
			continue;
		}
		if (way->waits_for) {
			end = take_return(attempt, way);
			continue;
		}
		step = step_at(attempt->search, way->address);
		if (!step.site && !step.instructions)
			return WAY_FITS_OUT_OF_CODE;
		if (is_through &&
		    (string->end_address - way->address) / 4 < MAX(step.instructions, 1))
			return WAY_FITS;
		end = take_code(attempt, way, step);
	}
	return end == WAY_FITS ? WAY_FITS_OUT_OF_CODE : end;
}

static void keep_common(struct fact_list *common, const struct fact_list *other, bool is_first)
{
	size_t kept = 0;

	if (is_first) {
		common->count = other->count;
		memcpy(common->items, other->items, other->count * sizeof(*other->items));
		return;
	}
	for (const struct known_fact *own = common->items; own < common->items + common->count;
	     own++)
		for (size_t i = 0; i < other->count; i++)
			if (other->items[i].fact == own->fact &&
			    other->items[i].value == own->value)
				common->items[kept++] = *own;
	common->count = kept;
}

/* Returns whether they are the same. */
static bool keep_common_calls(struct open_calls *common, const struct open_calls *other,
			      bool is_whole)
{
	bool same = is_whole && common->top == other->top && common->count == other->count;

	if (!same)
		*common = (struct open_calls){ 0 };
	for (unsigned i = 1; i <= common->count; i++) {
		uint64_t *own = &common->returns[(common->top - i) % OPEN_CALLS];

		if (*own != other->returns[(other->top - i) % OPEN_CALLS]) {
			*own = UNKNOWN_RETURN;
			same = false;
		}
	}
	return same;
}

static void add_way(struct attempt *attempt, const struct way *way, bool is_whole)
{
	struct findings *findings = &attempt->search->findings;
	unsigned cost = (way->surprises + 1) * (OPEN_CALLS + 1) - way->proven_calls;

	keep_common(&findings->certain, &attempt->assumed, !findings->ways++);
	if (cost > attempt->least_cost)
		return;
	if (cost < attempt->least_cost)
		findings->likely_ways = 0;
	attempt->least_cost = cost;
	if (!findings->likely_ways) {
		keep_common(&findings->first, &attempt->assumed, true);
		attempt->first_branches = way->branches;
		findings->branches_differ = findings->calls_differ = false;
		findings->ends_in_call = true;
		findings->unknown_return = way->unknown_return;
		findings->calls = way->calls;
	}
	findings->ends_in_call &= way->waits_for == BRANCH_INDIRECT_CALL;
	if (findings->unknown_return != way->unknown_return)
		findings->unknown_return = 0;
	findings->branches_differ |= !is_whole || way->branches != attempt->first_branches;
	keep_common(&findings->likely, &attempt->assumed, !findings->likely_ways++);
	if (findings->likely_ways > 1 || !is_whole)
		findings->calls_differ |=
			!keep_common_calls(&findings->calls, &way->calls, is_whole);
}

/* A way that is given up counts as one that fits. */
/* NOLINTNEXTLINE(misc-no-recursion): to MAX_ASSUMPTIONS at most */
static void explore(struct attempt *attempt, struct way way)
{
	struct atom_search *search = attempt->search;
	struct fact_list *assumed = &attempt->assumed;
	enum way_end end = follow(attempt, &way);

	if (end == WAY_REFUTED)
		return;
	if (end != WAY_UNDECIDED || assumed->count == MAX_ASSUMPTIONS || search->failed) {
		add_way(attempt, &way, end == WAY_FITS);
		return;
	}
	for (enum fact_value value = FACT_FALSE; value <= FACT_TRUE; value++) {
		assumed->items[assumed->count++] = (struct known_fact){ way.fork, value };
		search->failed |= !facts_set(search->facts, way.fork, value);
		explore(attempt, way);
		assumed->count--;
	}
	search->failed |= !facts_set(search->facts, way.fork, FACT_UNKNOWN);
}

/* The lists are large, and mostly stay empty. */
static void begin(struct attempt *attempt, struct atom_search *search,
		  const struct atom_string *string)
{
	struct findings *findings = &search->findings;

	attempt->search = search;
	attempt->string = string;
	attempt->steps_left = FIRST_STEPS + STEPS_PER_ATOM * string->count;
	attempt->run = NULL;
	attempt->least_cost = UINT32_MAX;
	attempt->assumed.count = findings->certain.count = findings->likely.count = 0;
	findings->consulted.count = findings->ways = findings->likely_ways = 0;
	findings->calls.count = findings->calls.top = 0;
	findings->calls.complete = false;
}

const struct findings *atom_search_explain(struct atom_search *search,
					   const struct atom_string *string,
					   const struct open_calls *calls)
{
	struct attempt attempt;

	begin(&attempt, search, string);
	explore(&attempt, (struct way){ .address = string->start, .calls = *calls });
	return &search->findings;
}

static void set_all(struct atom_search *search, const struct fact_list *list, bool forgets)
{
	for (size_t i = 0; i < list->count; i++)
		search->failed |= !facts_set(search->facts, list->items[i].fact,
					     forgets ? FACT_UNKNOWN : list->items[i].value);
}

void atom_search_believe(struct atom_search *search, const struct fact_list *list)
{
	set_all(search, list, false);
}

/*
 * For a site that jumps to an indirect call, as those of security modules do. Where strings have no
 * order, the call was made if its return address is among them.
 */
static enum fact_value judge_by_return(struct atom_search *search, const struct way *way,
				       uint64_t repeats)
{
	const struct patch *site = step_at(search, way->address).site;
	bool is_patched_to_jump = site && site->original == A64_NOP, jumps;
	struct code_step call;
	struct a64_flow jump;
	uint64_t returns;

	if (!site || site->overrides)
		return FACT_UNKNOWN;
	jump = a64_classify(is_patched_to_jump ? site->instruction : site->original);
	call = step_at(search, way->address + (uint64_t)(int64_t)jump.offset);
	if (jump.kind != BRANCH_JUMP || call.kind != BRANCH_INDIRECT_CALL)
		return FACT_UNKNOWN;
	returns = search->source.times_seen(search->source.context,
					    call.address + 4 * (uint64_t)call.instructions);
	jumps = returns >= (repeats + 1) / 2;
	if (!jumps && (returns || repeats < TELLING_REPEATS))
		return FACT_UNKNOWN;
	return (jumps == is_patched_to_jump) == site->value ? FACT_TRUE : FACT_FALSE;
}

/* One occasion can be a switch to a kernel thread, which shows nothing. */
static enum fact_value judge_by_witness(const struct code_source *source, const struct way *way)
{
	const struct witness *witness;
	struct image *image;
	uint64_t offset;
	size_t signs = 0;

	if (!source->locate(source->context, way->address, &image, &offset) ||
	    !(witness = image_witness(image, way->fork)))
		return FACT_UNKNOWN;
	for (size_t i = 0; i < COUNT_OF(witness->signs); i++)
		signs += source->times_seen(source->context,
					    way->address - offset + witness->signs[i]) > 0;
	if (signs == COUNT_OF(witness->signs))
		return FACT_TRUE;
	return source->times_seen(source->context, way->address - offset + witness->occasion) > 1
		       ? FACT_FALSE
		       : FACT_UNKNOWN;
}

/* Of the first site that is open. True if that has decided it. */
static bool judge(struct atom_search *search, const struct atom_string *string, uint64_t repeats)
{
	struct way way = { .address = string->start };
	struct attempt attempt;
	enum fact_value value;

	begin(&attempt, search, string);
	if (follow(&attempt, &way) != WAY_UNDECIDED)
		return false;
	value = judge_by_witness(&search->source, &way);
	if (value == FACT_UNKNOWN && string->end == STRING_LISTED && way.atom + 2 == string->count)
		value = judge_by_return(search, &way, repeats);
	search->failed |= !facts_set(search->facts, way.fork, value);
	return value != FACT_UNKNOWN && !search->failed;
}

/* Ways that differ only in which barrier an atom is of have the same flow, so any will do. */
void atom_search_break_tie(struct atom_search *search, const struct atom_string *string,
			   uint64_t repeats)
{
	const struct findings *findings;

	do {
		findings = atom_search_explain(search, string, &(struct open_calls){ 0 });
		if (!findings->ways)
			return;
		atom_search_believe(search, findings->branches_differ || string->end == STRING_CUT
						    ? &findings->likely
						    : &findings->first);
	} while (findings->likely_ways > 1 && judge(search, string, repeats));
}

static bool fits_without(struct atom_search *search, const struct atom_string *string,
			 const struct open_calls *calls, const struct fact_list *doubted)
{
	bool fits;

	set_all(search, doubted, true);
	fits = atom_search_explain(search, string, calls)->ways > 0;
	set_all(search, doubted, false);
	return fits;
}

/* The likeliest first: one key has changed, several have, or a capability was learnt wrongly. */
struct fact_list atom_search_suspects(struct atom_search *search, const struct atom_string *string,
				      const struct open_calls *calls)
{
	struct fact_list consulted = search->findings.consulted, keys = { 0 }, suspects[2] = { 0 },
			 *found = &suspects[true];

	for (size_t i = 0; i < consulted.count; i++) {
		struct known_fact known = consulted.items[i];

		if (fact_can_change(known.fact))
			add_fact(&keys, known.fact, known.value);
		if (fits_without(search, string, calls, &(struct fact_list){ { known }, 1 }))
			add_fact(&suspects[fact_can_change(known.fact)], known.fact,
				 known.value == FACT_TRUE ? FACT_FALSE : FACT_TRUE);
	}
	if (!found->count)
		found = keys.count > 1 && fits_without(search, string, calls, &keys)
				? &keys
				: &suspects[false];
	for (size_t i = 0; found->count > 1 && i < found->count; i++)
		found->items[i].value = FACT_UNKNOWN;
	return *found;
}

static bool take_detour(struct attempt *attempt, struct way *way)
{
	struct atom_search *search = attempt->search;
	enum detour_state state = DETOUR_GOES_ON;
	struct way ahead = *way;
	struct detour detour;
	struct image *image;
	uint64_t offset;

	if (!search->source.locate(search->source.context, way->address, &image, &offset))
		return false;
	for (detour = detour_from(image, offset);
	     state == DETOUR_GOES_ON && ahead.atom < attempt->string->count;)
		state = detour_take_atom(&detour, search->long_blocks, search->facts,
					 next_atom(attempt, &ahead));
	if (state != DETOUR_REJOINS)
		return false;
	*way = ahead;
	way->address += detour.offsets[0] - offset;
	close_run(attempt, 0);
	*attempt->run = (struct run){ .start = way->address };
	return true;
}

enum way_end atom_search_follow(struct atom_search *search, const struct atom_string *string,
				size_t *atoms)
{
	struct way way = { .address = string->start };
	struct run run = { .start = string->start };
	struct attempt attempt;
	enum way_end end;

	begin(&attempt, search, string);
	attempt.run = &run;
	search->runs.count = 0;
	*atoms = 0;
	do {
		size_t first = way.atom;

		end = follow(&attempt, &way);
		*atoms += way.atom - first;
	} while (end == WAY_UNDECIDED && take_detour(&attempt, &way));
	close_run(&attempt, 0);
	return end;
}
