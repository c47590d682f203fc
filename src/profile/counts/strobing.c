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

/* A timestamp can be written while trace is off, and then seems to end the burst before. */
static void drop_late_times(const struct flow *flow, struct piece *piece)
{
	while (piece->end_time - piece->first_time > 1 &&
	       flow->times.items[piece->end_time - 1].step + 1 >= piece->end_step)
		piece->end_time--;
}

void strobing_end_bursts(struct flow *flow, const struct decoded *decoded, bool is_counted,
			 struct tally_user counts)
{
	for (size_t i = decoded->first_piece; i < decoded->end_piece; i++) {
		struct piece *piece = &flow->pieces.items[i];
		struct run last;

		piece->ends_burst = ends_burst(flow, decoded, i);
		if (piece->end != END_UNTRACED)
			continue;
		drop_late_times(flow, piece);
		if (is_counted && !piece->hidden && last_run(flow, piece, &last) &&
		    last.exit != BRANCH_NONE && !last.target)
			mend_branch(flow, &last, counts);
	}
}

/* The next burst may well start where the last one ended, so every interrupt counts as a pause. */
void pauses_end_bursts(struct flow *flow, const struct decoded *decoded)
{
	for (size_t i = decoded->first_piece; i < decoded->end_piece; i++) {
		struct piece *piece = &flow->pieces.items[i];

		piece->ends_burst =
			piece->end == END_UNTRACED ||
			(piece->end == END_EXCEPTION && !piece->resume_offset && !piece->kernel &&
			 (i + 1 == decoded->end_piece || !piece[1].kernel));
	}
}
