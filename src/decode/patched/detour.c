#include "decode/patched/detour.h"

enum {
	MAX_DETOUR_ATOMS = 16,
	MAX_BLOCKS_PER_ATOM = 64
};

static bool add_way(struct detour *detour, uint64_t offset)
{
	for (unsigned i = 0; i < detour->ways; i++)
		if (detour->offsets[i] == offset)
			return true;
	if (detour->ways == MAX_DETOUR_WAYS)
		return false;
	detour->offsets[detour->ways++] = offset;
	return true;
}

/* Past a block's branch the way has had its atom, and else it still waits for it. */
static bool pass_block(struct detour *waiting, struct detour *served, uint64_t offset,
		       struct block block, bool taken)
{
	uint64_t next = offset + 4 * (uint64_t)block.instructions;

	if (block.last.kind == BRANCH_NONE)
		return block.instructions && add_way(waiting, next);
	/* Then this way was not the one. */
	if (block.last.kind == BRANCH_JUMP && !taken && block.last.offset != 4)
		return true;
	return (block.last.kind == BRANCH_CONDITIONAL || block.last.kind == BRANCH_JUMP) &&
	       add_way(served, taken ? next - 4 + (uint64_t)(int64_t)block.last.offset : next);
}

static struct block one_instruction(uint32_t instruction)
{
	return (struct block){ 1, a64_classify(instruction), instruction };
}

/* Ways in one block have met, at the last of their offsets. */
static bool have_met(struct detour *detour, struct table *long_blocks)
{
	uint64_t first = UINT64_MAX, last = 0;
	const struct patch *site;

	for (unsigned i = 0; i < detour->ways; i++) {
		first = MIN(first, detour->offsets[i]);
		last = MAX(last, detour->offsets[i]);
	}
	if (first < last) {
		struct block block = block_before_site(long_blocks, detour->image, first, &site);

		if ((last - first) / 4 + (block.last.kind != BRANCH_NONE) > block.instructions)
			return false;
	}
	detour->offsets[0] = last;
	return true;
}

enum detour_state detour_take_atom(struct detour *detour, struct table *long_blocks,
				   const struct facts *facts, bool taken)
{
	struct detour waiting = *detour;

	detour->ways = 0;
	for (unsigned blocks = 0; waiting.ways; blocks++) {
		uint64_t offset = waiting.offsets[--waiting.ways];
		const struct patch *site;
		struct block block = block_before_site(long_blocks, detour->image, offset, &site);

		if (site && site_block(site, facts, &block)) {
			if (site->import || site->overrides ||
			    !pass_block(&waiting, detour, offset, one_instruction(site->original),
					taken))
				return DETOUR_FAILS;
			block = one_instruction(site->instruction);
		}
		if (blocks == MAX_BLOCKS_PER_ATOM ||
		    !pass_block(&waiting, detour, offset, block, taken))
			return DETOUR_FAILS;
	}
	if (!detour->ways)
		return DETOUR_FAILS;
	if (have_met(detour, long_blocks))
		return DETOUR_REJOINS;
	return ++detour->atoms < MAX_DETOUR_ATOMS ? DETOUR_GOES_ON : DETOUR_FAILS;
}
