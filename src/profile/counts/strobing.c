#include "profile/counts/strobing.h"

enum {
	/* How far ahead a thread's next piece is looked for. */
	PIECES_AHEAD = 64
};

static bool last_run(const struct flow *flow, const struct piece *piece, struct run *last)
{
	struct run_cursor cursor = runs_of(flow, piece);
	const struct run *run = previous_run(&cursor);

	if (run)
		*last = *run;
	return run != NULL;
}

bool flow_shows_strobing(const struct flow *flow, const struct decoded *decoded)
{
	for (size_t i = decoded->first_piece; !decoded->by_opencsd && i + 1 < decoded->end_piece;
	     i++) {
		const struct piece *piece = &flow->pieces.items[i];
		struct run last;

		if (piece->end == END_UNTRACED && !piece->kernel && !piece->hidden &&
		    piece[1].task.tid == piece->task.tid && last_run(flow, piece, &last) &&
		    last.exit == BRANCH_NONE &&
		    a64_classify(instruction_at(flow->graph->images, last.end)).kind ==
			    BRANCH_CONDITIONAL)
			return true;
	}
	return false;
}

/* A burst can also end while the kernel runs untraced. */
static bool ends_burst(const struct flow *flow, const struct decoded *decoded, size_t index)
{
	const struct piece *piece = &flow->pieces.items[index];

	for (size_t i = index + 1;
	     piece->end == END_EXCEPTION && i < MIN(decoded->end_piece, index + PIECES_AHEAD);
	     i++) {
		const struct piece *next = &flow->pieces.items[i];

		if (next->task.tid == piece->task.tid)
			return !next->kernel && next->start_address != piece->end_address &&
			       next->start_address !=
				       piece->end_address + (uint64_t)piece->resume_offset;
	}
	return piece->end == END_UNTRACED;
}

static void mend_branch(const struct flow *flow, const struct run *last, struct tally_user counts)
{
	struct images *images = flow->graph->images;
	struct image *image = images_at(images, place_image(last->end));
	struct branch_count branch = { last->end, 0, last->exit, -(uint64_t)COUNT_ONE, 0 };
	uint64_t target = place_offset(last->end) +
			  (uint64_t)a64_classify(instruction_at(images, last->end)).offset;
	bool has_target = kind_is_direct(last->exit) && image_isa(image) == &isa_a64 &&
			  target == place_offset(target) && image_code(image, target).size &&
			  !image_patch_at(image, place_offset(last->end));
	struct tally *tally = tally_borrow(counts);

	tally_add_branch(tally, &branch);
	branch.to = place_of(image_id(image), target);
	branch.count = COUNT_ONE;
	if (has_target)
		tally_add_branch(tally, &branch);
	tally_return(tally);
}

size_t strobing_end_bursts(struct flow *flow, const struct decoded *decoded, bool is_counted,
			   struct tally_user counts)
{
	size_t bursts = 0;

	for (size_t i = decoded->first_piece; i < decoded->end_piece; i++) {
		struct piece *piece = &flow->pieces.items[i];
		struct run last;

		if (!ends_burst(flow, decoded, i))
			continue;
		if (is_counted && !piece->hidden && piece->end == END_UNTRACED &&
		    last_run(flow, piece, &last) && last.exit != BRANCH_NONE && !last.target)
			mend_branch(flow, &last, counts);
		piece->end = END_LOST;
		bursts++;
	}
	return bursts;
}
