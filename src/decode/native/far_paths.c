/*
 * The paths of a large program lie far apart in memory, and most of the time would go to waiting
 * for each in turn. But the packets alone say which line of the table a group needs. So all the
 * groups of a stretch are read first, with hardly a branch, and their lines fetched together.
 */
#include "decode/native/native_internal.h"

enum {
	SHORTEST_REACH = 32,
	VIEW_SLOT_BITS = 5,
	VIEW_GUESS_SHIFT = 18
};

/* Where the bits of an address come from: an earlier address, and the word after the header. */
struct address_form {
	uint64_t kept, high;
	uint32_t low, middle; /* before they are shifted */
	uint32_t size, age;
};

/* clang-format off */
#define EARLIER(age) { UINT64_MAX, 0, 0, 0, 1, age }
#define LONG_32 { ~UINT64_C(0xffffffff), 0xffff0000, 0x7f, 0x7f00, 5, 0 }
#define LONG_64 { 0, ~UINT64_C(0xffff), 0x7f, 0x7f00, 9, 0 }

/* As read_address(), by the header's low half above the top bit of the next byte. */
static const struct address_form address_forms[32] = {
	EARLIER(0), EARLIER(0), EARLIER(1), EARLIER(1), EARLIER(2), EARLIER(2),
	[0x5 * 2] = { ~UINT64_C(0x1ff), 0, 0x7f, 0, 2, 0 },
		    { ~UINT64_C(0x1ffff), 0, 0x7f, 0xff00, 3, 0 },
	[0xa * 2] = LONG_32, LONG_32,
	[0xd * 2] = LONG_64, LONG_64,
};
/* clang-format on */

/*
 * Calls between libraries are too frequent for a branch, so an address's view is guessed by its
 * high bits. A view has the same slot in every window, and so the guesses last.
 */
struct view_slot {
	uint64_t start, size, bias;
};

static __attribute__((noinline)) const struct view_slot *
fill_view_slot(const struct traversal *walk, struct view_slot *slots, uint8_t *guess,
	       uint64_t address)
{
	const struct view *view = locator_known_view(&walk->builder->locator, address);

	if (!view || !view->whole)
		return NULL;
	*guess = (uint8_t)(place_image(address + view->bias) % (1U << VIEW_SLOT_BITS));
	slots[*guess] = (struct view_slot){ view->start, view->size, view->bias };
	return &slots[*guess];
}

/* Returns the group after the last, which has only its start and history. */
IN_LOOP struct group *read_groups(const struct traversal *walk, bool has_timestamps)
{
	struct habits *habits = walk->native->habits;
	struct view_slot views[1 << VIEW_SLOT_BITS] = { 0 };
	place_t place = walk->native->parser.addresses[0] + walk->builder->locator.view.bias;
	struct path_table table = { walk->graph->paths, FAR_PATH_BITS };
	/* A group takes at least a byte. */
	const uint8_t *at = walk->done.at, *last = MIN(walk->end - LONGEST_GROUP,
						       at + MAX(habits->reach, SHORTEST_REACH) - 1);
	uint64_t *newest = habits->addresses + 2;

	for (int age = 0; age < 3; age++)
		newest[-age] = walk->native->parser.addresses[age];
	for (struct group *group = habits->groups;; group++) {
		struct path_key key = { 0 };
		uint64_t header = *at;

		group->start = at;
		group->history = newest;
		if (UNLIKELY(at > last))
			return group;
		if (LIKELY(header - 0x90 < 0x10)) {
			uint64_t word = load_word(at + 1);
			const struct address_form *form =
				&address_forms[(header - 0x90) * 2 + (word >> 7 & 1)];
			uint64_t address = (*(newest - form->age) & form->kept) |
					   (word & form->high) | (word & form->middle) << 1 |
					   (word & form->low) << 2;
			uint8_t *guess = &habits->view_guesses[(address >> VIEW_GUESS_SHIFT) %
							       (1U << VIEW_GUESS_BITS)];
			const struct view_slot *view = &views[*guess];

			if (UNLIKELY(!form->size) ||
			    (UNLIKELY(address - view->start >= view->size) &&
			     !(view = fill_view_slot(walk, views, guess, address))))
				return group;
			*++newest = address;
			at += form->size;
			group->target = key.target = place = address + view->bias;
		} else if (header >= FIRST_ATOM_HEADER) {
			group->target = 0;
			/* The last address stands for the position, which is not known yet. */
			key.target = ~place;
		} else {
			return group;
		}
		at = read_atoms(at, last, has_timestamps, PACKETS_AFTER_ADDRESS, &key.packets);
		group->packets = key.packets;
		group->line = path_line_of(table, key, 0);
		__builtin_prefetch(group->line);
	}
}

static __attribute__((noinline)) const struct group *read_any_groups(const struct traversal *walk)
{
	return walk->native->has_timestamps ? read_groups(walk, true) : read_groups(walk, false);
}

/* Goes by known paths, and returns the first group that is none. */
static __attribute__((noinline)) const struct group *
follow_groups(struct traversal *walk, const struct group *first, const struct group *end)
{
	struct path_table table = { walk->graph->paths, FAR_PATH_BITS };
	uint64_t instructions = walk->done.instructions, branches = walk->done.branches;
	uint32_t *step = walk->done.step, position = position_of(walk);
	const struct group *group = first;

	for (; group < end; group++) {
		const struct path_result *result =
			find_path(table, group->line,
				  (struct path_key){ group->packets, group->target, position });

		if (UNLIKELY(!result))
			break;
		position = result->position;
		*step++ = result->step;
		instructions += result->instructions;
		branches += result->branches;
	}
	for (int age = 0; age < 3; age++)
		walk->native->parser.addresses[age] = group->history[-age];
	if (group->history != first->history)
		locator_view(&walk->builder->locator, *group->history);
	walk->done = (struct position){ group->start,
					step,
					position >> ROW_LENGTH_BITS,
					position & MAX_ROW_LENGTH,
					.instructions = instructions,
					.branches = branches };
	return group;
}

bool native_take_far_paths(struct traversal *walk)
{
	struct path_table table = { walk->graph->paths, FAR_PATH_BITS };
	struct habits *habits = walk->native->habits;
	const struct group *group = habits->groups, *end = read_any_groups(walk);
	const uint8_t *start = walk->done.at;

	if (group == end)
		return native_take_packets(
			walk, NO_ATOMS, start > walk->end - LONGEST_GROUP ? walk->end : start + 1);
	for (; (group = follow_groups(walk, group, end)) < end; group++) {
		struct path_key key = { group->packets, group->target, position_of(walk) };

		if (!native_learn_path(walk, table, group->line, key, group[1].start)) {
			habits->reach = (size_t)(group->start - start);
			return false;
		}
	}
	habits->reach = MIN(2 * MAX(habits->reach, SHORTEST_REACH), LONGEST_REACH);
	return true;
}
