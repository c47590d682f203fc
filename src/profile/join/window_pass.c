#include "profile/join/window_pass.h"

#include "profile/sample/weight.h"

static void mend_ranges(const struct window_pass *pass, struct joined_thread *thread,
			const struct piece *piece)
{
	struct tally *tally = tally_borrow(pass->counts);
	place_t emulated = join_mend(thread, pass->flow, piece, tally, pass->weight);

	tally_return(tally);
	if (!emulated)
		return;
	tally = tally_borrow(pass->emulated);
	tally_add_range(tally, &(struct range_count){ emulated, emulated, .count = pass->weight });
	tally_return(tally);
}

static void add_to_stacks(const struct window_pass *pass, struct joined_thread *thread,
			  size_t index)
{
	const struct piece *piece = &pass->flow->pieces.items[index];

	pass->stacks->source.thread = thread_name_of(&piece->task);
	window_stacks_add_piece(pass->stacks, index, &thread->stack);
	call_stack_resolve(&thread->stack, pass->flow, piece);
}

static size_t walk_end(const struct window_pass *pass)
{
	return pass->owned_by_sample ? pass->slice->end_piece : pass->decoded->end_piece;
}

static bool join_piece(const struct window_pass *pass, size_t index, struct walk_origin *origin,
		       struct error *error)
{
	const struct piece *piece = &pass->flow->pieces.items[index];
	struct joined_thread *thread = join_thread(pass->join, piece->task.tid);
	bool takes_callers = pass->history && pass->caller_limit && !pass->sample->recorded_callers;

	if (!thread)
		return fail_memory(error);
	origin->link = join_begin(pass->join, thread, piece, pass->window->cpu,
				  pass->window->owner != OWNER_ANY);
	if (pass->history)
		pass->history->links.items[pass->history->links.count++] = origin->link;
	if (!piece->hidden && pass->mends)
		mend_ranges(pass, thread, piece);
	if (!piece->hidden && pass->stacks)
		add_to_stacks(pass, thread, index);
	if (!piece->hidden && pass->walk_plan && index < walk_end(pass)) {
		if (!walk_piece(pass->walk, pass->walk_plan, origin, pass->flow, piece, thread))
			return fail_memory(error);
	} else if (takes_callers && (piece->hidden || !pass->stacks)) {
		call_stack_follow(&thread->stack, pass->flow, piece, &pass->join->effects);
		call_stack_resolve(&thread->stack, pass->flow, piece);
	}
	if (takes_callers && index + 1 == pass->slice->end_piece &&
	    !history_add_callers(pass->history, pass->slice, pass->sample, &thread->stack,
				 pass->caller_limit))
		return fail_memory(error);
	join_end(pass->join, thread, piece);
	thread->started = !piece->hidden || (pass->history && !pass->walk_plan);
	origin->instructions_left -= piece->instructions;
	return !pass->join->failed || fail_memory(error);
}

static bool add_branches(const struct window_pass *pass)
{
	struct history *history = pass->history;
	struct sample *sample = pass->sample;
	size_t limit = sample->recorded_branches ? 0 : pass->branch_limit;

	if (!history_add_branches(history, pass->slice, sample, pass->flow, pass->decoded, limit))
		return false;
	if (limit && sample->branch_count && pass->weighs_history)
		sample->weight = window_weight(sample, pass->window, pass->flow, pass->decoded,
					       history->instructions, limit);
	if (pass->counts_history && sample->branch_count)
		history_count(history->branches.items + pass->slice->first_branch,
			      sample->branch_count, pass->counts, sample->weight);
	return true;
}

bool window_pass_run(const struct window_pass *pass, struct error *error)
{
	const struct decoded *decoded = pass->decoded;
	struct walk_origin origin = { .event = pass->sample->event,
				      .clock = pass->window->clock,
				      .perf_clock = pass->window->perf_clock,
				      .cpu = pass->window->cpu,
				      .owner = pass->owned_by_sample ? pass->sample : NULL,
				      .closing_time = pass->closing_time };

	if (pass->history && !history_begin(pass->history, decoded))
		return fail_memory(error);
	for (size_t i = decoded->first_piece; pass->walk_plan && i < walk_end(pass); i++)
		origin.instructions_left += pass->flow->pieces.items[i].instructions;
	for (size_t i = decoded->first_piece; i < decoded->end_piece; i++)
		if (!join_piece(pass, i, &origin, error))
			return false;
	if (pass->stacks)
		pass->stacks->tree->end_window(pass->stacks->tree);
	return (!(pass->stacks && pass->stacks->tree->failed) &&
		(!pass->history || add_branches(pass))) ||
	       fail_memory(error);
}
