#include "decode/memo.h"

enum {
	FIRST_SHIFT = 64 - 12,
	CACHE_LINE = 64
};

static size_t slot_count(unsigned shift)
{
	return (size_t)1 << (64 - shift);
}

static struct memo_entry *new_slots(unsigned shift)
{
	size_t size = slot_count(shift) * sizeof(struct memo_entry);
	struct memo_entry *slots = aligned_alloc(CACHE_LINE, size);

	return slots ? memset(slots, 0, size) : NULL;
}

bool memo_init(struct memo *memo)
{
	*memo = (struct memo){ .states = SET_OF(struct memo_state),
			       .slots = new_slots(FIRST_SHIFT),
			       .width = MEMO_WIDTH,
			       .shift = FIRST_SHIFT };
	return memo->slots != NULL;
}

uint32_t memo_state(struct memo *memo, const struct memo_state *state)
{
	const struct memo_state *known = table_intern(&memo->states, state);

	return known ? table_index(&memo->states, known) + 1 : 0;
}

static void place_entry(struct memo_entry *slots, unsigned shift, const struct memo_entry *entry)
{
	*memo_slot(slots, shift, entry->target, entry->input) = *entry;
}

bool memo_add(struct memo *memo, const struct memo_entry *entry)
{
	if (memo->count * 2 >= slot_count(memo->shift)) {
		struct memo_entry *slots = new_slots(memo->shift - 1);

		if (!slots)
			return false;
		for (size_t i = 0; i < slot_count(memo->shift); i++)
			if (memo->slots[i].input)
				place_entry(slots, memo->shift - 1, &memo->slots[i]);
		free(memo->slots);
		memo->slots = slots;
		memo->shift--;
	}
	place_entry(memo->slots, memo->shift, entry);
	memo->count++;
	return true;
}

void memo_clear(struct memo *memo)
{
	memset(memo->slots, 0, slot_count(memo->shift) * sizeof(*memo->slots));
	memo->count = 0;
	table_clear(&memo->states);
}

void memo_free(struct memo *memo)
{
	table_free(&memo->states);
	free(memo->slots);
}
