/*
 * The native decoder's inner loop. Trace is mostly an address packet and some atom packets, over
 * and over; each such group is one lookup in the memo, and one step of flow.
 */
#include "decode/native.h"

/* The loop reads whole words, so it leaves the last bytes of a window to the parser. */
enum {
	USUAL_GROUP = 9,
	LONGEST_GROUP = 13
};

#define LIKELY(condition) __builtin_expect(!!(condition), 1)

static uint64_t load_word(const uint8_t *bytes)
{
	uint64_t word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

static const struct memo_state *state_at(const struct native *native, uint32_t number)
{
	return table_at(&native->memo->states, number - 1);
}

/* The memo's number for the decoder's state, or 0 if it cannot hold that state. */
static uint32_t capture(struct native *native)
{
	struct builder *builder = native->builder;
	const struct view *view = &builder->locator.view;
	struct memo_state state = { .open = builder->open,
				    .next_is_due = builder->expected != 0,
				    .waits_have_atoms = native->waits_have_atoms };
	uint32_t number;

	if (!builder->in_piece || builder->checkpoint_due || builder->losing ||
	    native->in_exception || !view->whole || !(native->has_address || native->awaits_target))
		return 0;
	if (native->has_address) {
		if (!view_holds(view, native->address) ||
		    (builder->expected && builder->expected != native->address))
			return 0;
		state.next = native->address + view->bias;
	}
	number = memo_state(native->memo, &state);
	builder->failed |= !number;
	return number;
}

void replay_leave(struct native *native)
{
	struct builder *builder = native->builder;
	const struct memo_state *state;

	if (!native->memo_state)
		return;
	state = state_at(native, native->memo_state);
	builder->open = state->open;
	native->has_address = state->next != 0;
	native->awaits_target = !native->has_address;
	native->address = state->next - builder->locator.view.bias;
	builder->expected = state->next_is_due ? native->address : 0;
	native->memo_state = 0;
}

/* The flow before a group that the memo does not have. */
struct lesson {
	size_t steps, pieces, switches;
	uint64_t instructions, branches;
};

static struct lesson begin_lesson(struct native *native, place_t target, uint64_t address)
{
	const struct builder *builder = native->builder;

	replay_leave(native);
	if (target)
		native_address(native, address);
	return (struct lesson){ builder->flow->steps.count, builder->flow->pieces.count,
				builder->locator.switches, builder->piece.instructions,
				builder->piece.branches };
}

/* Adds what has been decoded since, unless something unusual happened. */
static void end_lesson(struct native *native, const struct lesson *before, struct memo_entry entry)
{
	struct builder *builder = native->builder;
	const struct flow *flow = builder->flow;
	uint64_t instructions = builder->piece.instructions - before->instructions;

	native->memo_state = entry.next_state = capture(native);
	if (!entry.next_state || flow->pieces.count != before->pieces ||
	    builder->locator.switches != before->switches || instructions > UINT32_MAX)
		return;
	entry.instructions = (uint32_t)instructions;
	entry.branches = (uint16_t)(builder->piece.branches - before->branches);
	builder->failed |= !steps_join(builder->steps, flow->steps.items + before->steps,
				       flow->steps.count - before->steps, &entry.step) ||
			   !memo_add(native->memo, &entry);
}

static void learn(struct native *native, uint64_t address, struct memo_entry entry)
{
	struct builder *builder = native->builder;
	struct lesson lesson = begin_lesson(native, entry.target, address);

	/* Offsets must not depend on where groups end, which differs from worker to worker. */
	for (uint64_t atoms = (uint32_t)entry.input; atoms && !builder->needs_sync; atoms >>= 8) {
		builder->offset = native->at - (size_t)(71 - __builtin_clzll(atoms)) / 8;
		native_atoms(native, packet_atoms((uint8_t)atoms));
	}
	end_lesson(native, &lesson, entry);
}

/* Switches to the view of an indirect branch's target. False if the memo cannot go there. */
static bool follow(struct native *native, uint32_t state, uint64_t address)
{
	struct locator *locator = &native->builder->locator;
	struct view before = locator->view;

	/* A state that has an address is relative to the view in use. */
	if (!state_at(native, state)->next && locator_view(locator, address)->whole)
		return true;
	locator->view = before;
	return false;
}

/* Returns whether it stopped at a group that it then learnt. */
static bool replay_known(struct native *native)
{
	struct builder *builder = native->builder;
	struct view *view = &builder->locator.view;
	const uint8_t *at = native->bytes + native->at,
		      *last = native->bytes + native->size - USUAL_GROUP;
	uint64_t *history = native->parser.addresses, newest = history[0], second = history[1],
		 third = history[2];
	uint32_t *step = builder->flow->steps.items + builder->flow->steps.count,
		 state = native->memo_state;
	struct memo_entry *slots = native->memo->slots, missed = { 0 };
	unsigned shift = native->memo->shift;
	uint32_t stop = 0x80U << 8 * native->memo->width;
	uint64_t instructions = 0, branches = 0;

	while (at <= last) {
		const struct memo_entry *entry;
		uint64_t header = *at, target = 0, input;
		uint32_t packets, others;

		if (header < FIRST_ATOM_HEADER) {
			uint64_t word = load_word(at + 1), address = (word & 0x7f) << 2;
			size_t size;

			if (header == 0x95) {
				uint64_t is_long = word >> 7 & 1,
					 mask = 0x1ff | (-is_long & 0x1fe00);

				address = (newest & ~mask) |
					  ((address | (word & 0xff00) << 1) & mask);
				size = 2 + is_long;
			} else if (header - 0x90 < 3) {
				address = header == 0x90 ? newest : header == 0x91 ? second : third;
				size = 1;
			} else if (header == 0x9a) {
				address |= (word & 0x7f00) << 1 | (word & 0xffff0000) |
					   newest >> 32 << 32;
				size = 5;
			} else if (header == 0x9d && last - at >= LONGEST_GROUP - USUAL_GROUP) {
				address |= (word & 0x7f00) << 1 | word >> 16 << 16;
				size = 9;
			} else {
				break;
			}
			if (!LIKELY(view_holds(view, address)) && !follow(native, state, address))
				break;
			third = second;
			second = newest;
			newest = address;
			target = address + view->bias;
			at += size;
		}
		/* An atom packet is a byte with its top two bits set. */
		memcpy(&packets, at, sizeof(packets));
		others = (~(packets & packets << 1) & 0x80808080) | stop;
		input = (uint64_t)state << 32 | (packets & (((others & -others) >> 7) - 1));
		at += (unsigned)__builtin_ctz(others) / 8;
		entry = memo_slot(slots, shift, target, input);
		if (!LIKELY(entry->input)) {
			missed = (struct memo_entry){ .target = target, .input = input };
			break;
		}
		state = entry->next_state;
		*step++ = entry->step;
		instructions += entry->instructions;
		branches += entry->branches;
	}
	history[0] = newest;
	history[1] = second;
	history[2] = third;
	native->at = (size_t)(at - native->bytes);
	native->memo_state = state;
	builder->flow->steps.count = (size_t)(step - builder->flow->steps.items);
	builder->piece.instructions += instructions;
	builder->piece.branches += branches;
	if (!missed.input)
		return false;
	learn(native, newest, missed);
	return true;
}

void replay(struct native *native)
{
	struct builder *builder = native->builder;

	if (native->has_return_stack || native->size - native->at < USUAL_GROUP)
		return;
	if (!native->memo_state)
		native->memo_state = capture(native);
	while (native->memo_state && !builder->failed) {
		/* A group is at least one byte and at most one step. */
		builder->failed = !array_reserve(&builder->flow->steps, native->size - native->at);
		if (builder->failed || !replay_known(native))
			break;
	}
}

/* The memo does not hold the return stack, so a group ends at the first atom that uses it. */
static unsigned learn_until_call(struct native *native, uint64_t address, struct memo_entry entry,
				 struct atoms atoms)
{
	struct lesson lesson = begin_lesson(native, entry.target, address);
	unsigned top = native->return_top;

	for (; entry.atoms < atoms.count && native->has_address && !entry.calls; entry.atoms++) {
		native_atoms(native, (struct atoms){ atoms.taken >> entry.atoms, 1 });
		entry.calls = native->return_top != top;
	}
	end_lesson(native, &lesson, entry);
	return entry.atoms;
}

/* Goes on from `address`, unless that is 0, and returns how many of the atoms it has used. */
static unsigned replay_until_call(struct native *native, uint64_t address, struct atoms atoms)
{
	struct builder *builder = native->builder;
	uint64_t bias = builder->locator.view.bias;
	/* Bit 31 sets these apart from groups of whole packets. */
	struct memo_entry key = { .target = address ? address + bias : 0,
				  .input = (uint64_t)native->memo_state << 32 | 1U << 31 |
					   1U << atoms.count | atoms.taken };
	const struct memo_entry *entry =
		memo_slot(native->memo->slots, native->memo->shift, key.target, key.input);

	if (!entry->input)
		return learn_until_call(native, address, key, atoms);
	native->memo_state = entry->next_state;
	builder->failed |= !array_push(&builder->flow->steps, entry->step);
	builder->piece.instructions += entry->instructions;
	builder->piece.branches += entry->branches;
	if (entry->calls)
		native_push_return(native,
				   run_next(&state_at(native, entry->next_state)->open) - bias);
	return entry->atoms;
}

static bool can_go_to(struct native *native, uint64_t address)
{
	return address && (view_holds(&native->builder->locator.view, address) ||
			   follow(native, native->memo_state, address));
}

bool replay_packet(struct native *native, struct packet *packet)
{
	struct atoms *atoms = &packet->atoms;

	if (!native->has_return_stack || packet->has_context || native->parser.thumb ||
	    (packet->kind != PACKET_ADDRESS && packet->kind != PACKET_ATOMS))
		return false;
	if (!native->memo_state)
		native->memo_state = capture(native);
	if (packet->kind == PACKET_ADDRESS && native->memo_state &&
	    can_go_to(native, native->parser.addresses[0])) {
		replay_until_call(native, native->parser.addresses[0], *atoms);
		return true;
	}
	while (atoms->count && native->memo_state) {
		uint64_t address = 0;
		unsigned used;

		if (!state_at(native, native->memo_state)->next) {
			if (!native->return_count || !can_go_to(native, native_peek_return(native)))
				return false;
			address = native_pop_return(native);
		}
		used = replay_until_call(native, address, *atoms);
		*atoms = (struct atoms){ atoms->taken >> used, atoms->count - used };
	}
	return packet->kind == PACKET_ATOMS && !atoms->count;
}
