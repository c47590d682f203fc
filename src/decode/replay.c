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
	state = table_at(&native->memo->states, native->memo_state - 1);
	builder->open = state->open;
	native->has_address = state->next != 0;
	native->awaits_target = !native->has_address;
	native->address = state->next - builder->locator.view.bias;
	builder->expected = state->next_is_due ? native->address : 0;
	native->memo_state = 0;
}

/* Decodes a group that the memo does not have, and adds it unless something unusual happened. */
static void learn(struct native *native, uint64_t address, struct memo_entry entry)
{
	struct builder *builder = native->builder;
	struct flow *flow = builder->flow;
	size_t steps = flow->steps.count, pieces = flow->pieces.count,
	       switches = builder->locator.switches;
	uint64_t instructions = builder->piece.instructions, branches = builder->piece.branches;

	replay_leave(native);
	if (entry.target)
		native_address(native, address);
	/* Offsets must not depend on where groups end, which differs from worker to worker. */
	for (uint64_t atoms = (uint32_t)entry.input; atoms && !builder->needs_sync; atoms >>= 8) {
		builder->offset = native->at - (size_t)(71 - __builtin_clzll(atoms)) / 8;
		native_atoms(native, packet_atoms((uint8_t)atoms));
	}
	native->memo_state = entry.next_state = capture(native);
	instructions = builder->piece.instructions - instructions;
	if (!entry.next_state || flow->pieces.count != pieces ||
	    builder->locator.switches != switches || instructions > UINT32_MAX)
		return;
	entry.instructions = (uint32_t)instructions;
	entry.branches = (uint32_t)(builder->piece.branches - branches);
	builder->failed |= !steps_join(builder->steps, flow->steps.items + steps,
				       flow->steps.count - steps, &entry.step) ||
			   !memo_add(native->memo, &entry);
}

/* Switches to the view of an indirect branch's target. False if the memo cannot go there. */
static bool follow(struct native *native, uint32_t state, uint64_t address)
{
	const struct memo_state *known = table_at(&native->memo->states, state - 1);
	struct locator *locator = &native->builder->locator;
	struct view before = locator->view;

	/* A state that has an address is relative to the view in use. */
	if (!known->next && locator_view(locator, address)->whole)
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

	/* The return stack is state that the memo does not hold. */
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
