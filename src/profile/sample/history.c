#include "profile/sample/history.h"

#include "symbol/symbols.h"

static size_t last_piece_end(const struct flow *flow, const struct decoded *decoded,
			     const struct sample *sample)
{
	size_t newest = decoded->first_piece;

	/* The window ends in the handler of the sampling interrupt if the kernel is traced. */
	for (size_t i = decoded->end_piece; i-- > decoded->first_piece;) {
		const struct piece *piece = &flow->pieces.items[i];

		if (piece->end == END_LOST)
			break;
		if (piece->task.tid != sample->thread.tid)
			continue;
		if (piece->end == END_EXCEPTION && piece->end_address == sample->ip.runtime)
			return i + 1;
		if (!piece->kernel)
			return sample->kernel && newest > i ? newest : i + 1;
		if (sample->kernel)
			newest = MAX(newest, i + 1);
	}
	return newest;
}

/* Flow that stops at missing code, or on leaving an address filter, does not lead to the sample. */
static bool leads_to(const struct flow *flow, const struct piece *piece, struct address ip)
{
	struct run_cursor cursor = runs_of(flow, piece);
	const struct run *last = previous_run(&cursor);
	struct image *image;

	if (piece->end != END_UNTRACED || !ip.runtime)
		return piece->end != END_NO_CODE;
	if (!last || place_image(last->end) != place_image(ip.place))
		return false;
	image = images_at(flow->graph->images, place_image(ip.place));
	return image_function(image, place_offset(ip.place)) ==
	       image_function(image, place_offset(last->end));
}

size_t history_end(const struct flow *flow, const struct decoded *decoded,
		   const struct sample *sample)
{
	size_t end = last_piece_end(flow, decoded, sample);

	return end > decoded->first_piece &&
			       leads_to(flow, &flow->pieces.items[end - 1], sample->ip)
		       ? end
		       : decoded->first_piece;
}

static bool add_branches(struct history *history, const struct flow *flow,
			 const struct decoded *decoded, size_t end, struct sample *sample,
			 size_t limit)
{
	const struct piece *pieces = flow->pieces.items, *later = NULL;

	for (size_t i = end; i-- > decoded->first_piece && sample->branch_count < limit;) {
		struct run_cursor cursor = runs_of(flow, &pieces[i]);
		const struct run *run;

		if (pieces[i].task.tid != sample->thread.tid)
			continue;
		if (later && sample->branch_count &&
		    later->start_address - pieces[i].end_address > 4)
			array_last(&history->branches)->interrupted = true;
		later = &pieces[i];
		while (sample->branch_count < limit && (run = previous_run(&cursor))) {
			history->instructions += run->instructions;
			if (run->exit == BRANCH_NONE)
				continue;
			if (!array_push(&history->branches, branch_of(flow, later, run)))
				return false;
			sample->branch_count++;
		}
		if (history->links.items[i - decoded->first_piece] != LINK_CONTINUE)
			break;
	}
	return true;
}

static void find_leaf(const struct flow *flow, const struct piece *piece, struct sample *sample)
{
	struct run_cursor cursor = runs_of(flow, piece);
	const struct run *last = previous_run(&cursor);

	if (piece->end_address)
		sample->leaf = (struct address){ piece->end_address, piece->end_place };
	else if (last)
		sample->leaf = (struct address){ flow_address(flow, piece, last->end), last->end };
}

bool history_begin(struct history *history, const struct decoded *decoded)
{
	history->links.count = 0;
	history->instructions = 0;
	return array_reserve(&history->links, decoded->end_piece - decoded->first_piece);
}

bool history_add_callers(struct history *history, struct history_slice *slice,
			 struct sample *sample, struct call_stack *stack, size_t limit)
{
	if (!array_reserve(&history->callers, limit))
		return false;
	slice->first_caller = history->callers.count;
	sample->caller_count =
		call_stack_callers(stack, history->callers.items + slice->first_caller, limit);
	sample->whole_stack = call_stack_shortfall(stack, limit) == SHORT_NOT;
	history->callers.count += sample->caller_count;
	return true;
}

bool history_add_branches(struct history *history, struct history_slice *slice,
			  struct sample *sample, const struct flow *flow,
			  const struct decoded *decoded, size_t limit)
{
	if (slice->end_piece == decoded->first_piece)
		return true;
	if (!sample->ip.runtime)
		find_leaf(flow, &flow->pieces.items[slice->end_piece - 1], sample);
	if (!limit)
		return true;
	slice->first_branch = history->branches.count;
	return add_branches(history, flow, decoded, slice->end_piece, sample, limit);
}

void history_attach(const struct history *history, const struct history_slice *slice,
		    struct sample *sample)
{
	sample->callers =
		sample->caller_count ? history->callers.items + slice->first_caller : NULL;
	sample->branches =
		sample->branch_count ? history->branches.items + slice->first_branch : NULL;
}

void history_count(const struct branch *branches, size_t count, struct tally_user user,
		   uint64_t weight)
{
	struct tally *tally = tally_borrow(user);

	for (size_t i = 0; i < count; i++) {
		const struct branch *branch = &branches[i], *before = branch + 1;

		if (branch->from.place || branch->to.place)
			tally_add_branch(
				tally, &(struct branch_count){ branch->from.place, branch->to.place,
							       branch->kind, weight,
							       branch->mispredicted ? weight : 0 });
		if (i + 1 < count && !branch->interrupted && before->to.place &&
		    branch->from.place - before->to.place < LONGEST_RANGE)
			tally_add_range(
				tally, &(struct range_count){ before->to.place, branch->from.place,
							      before->kind == BRANCH_RETURN,
							      place_image(before->from.place) !=
								      place_image(before->to.place),
							      weight });
	}
	tally_return(tally);
}

void history_free(struct history *history)
{
	array_free(&history->branches);
	array_free(&history->callers);
	array_free(&history->links);
}
