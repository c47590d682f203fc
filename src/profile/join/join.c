#include "profile/join/join.h"

void join_init(struct join *join, enum gaps gaps)
{
	*join = (struct join){ .threads = TABLE_OF(struct joined_thread, started), .gaps = gaps };
}

static void free_thread(struct joined_thread *thread)
{
	call_stack_free(&thread->stack);
	free(thread->sampling.ring);
}

void join_free(struct join *join)
{
	join_clear(join);
	table_free(&join->threads);
	free(join->effects);
	join->effects = NULL;
	if (join->extension)
		join->extension->free(join->extension);
}

void join_mark_gap(struct join *join)
{
	join->epoch++;
}

void join_clear(struct join *join)
{
	for (size_t i = 0; i < join->threads.count; i++)
		free_thread(table_at(&join->threads, i));
	table_clear(&join->threads);
}

void join_drop_exited(struct join *join, struct tasks *tasks)
{
	size_t count = join->threads.count;

	if (join->extension)
		join_drop_exited(join->extension->join, tasks);
	/* The table is filled again in place: an entry only ever moves down. */
	table_clear(&join->threads);
	for (size_t i = 0; i < count; i++) {
		struct joined_thread thread = *(struct joined_thread *)table_at(&join->threads, i);

		if (thread.held || tasks_find(tasks, -1, (int32_t)thread.tid,
					      &(struct moment){ 0, UINT64_MAX, UINT64_MAX })
					   .process)
			*(struct joined_thread *)table_intern(&join->threads, &thread) = thread;
		else
			free_thread(&thread);
	}
}

struct joined_thread *join_thread(struct join *join, int32_t tid)
{
	struct joined_thread *thread = table_add(&join->threads, &(int64_t){ tid }, &join->failed);

	return thread;
}

static bool resumes(uint64_t interrupted, uint64_t address, int64_t offset)
{
	return interrupted && (address == interrupted || address == interrupted + (uint64_t)offset);
}

static bool continues(struct joined_thread *thread, const struct piece *piece)
{
	struct address back;

	switch (thread->end) {
	case END_EXCEPTION:
		if (resumes(thread->end_address.runtime, piece->start_address,
			    thread->resume_offset))
			return true;
		if (piece->kernel)
			call_stack_push(&thread->stack, thread->end_address, FRAME_EXCEPTION);
		return piece->kernel;
	case END_EXCEPTION_RETURN:
		back = call_stack_leave_exception(&thread->stack);
		thread->end_address = back;
		thread->resume_offset = -4;
		return !back.runtime || resumes(back.runtime, piece->start_address, 4) ||
		       resumes(back.runtime, piece->start_address, -4);
	case END_DETOUR:
		return true;
	case END_CONTEXT:
	case END_HANDOVER:
		return piece->start_address == thread->end_address.runtime;
	default:
		return false;
	}
}

static bool was_interrupted(const struct joined_thread *thread)
{
	return thread->end == END_EXCEPTION || thread->end == END_EXCEPTION_RETURN;
}

static void bridge(struct joined_thread *thread, const struct piece *piece)
{
	if (was_interrupted(thread))
		call_stack_divert(&thread->stack, thread->end_address, thread->resume_offset,
				  piece->start_address);
	else if (piece->first_step < piece->end_step || piece->end != END_NO_CODE)
		call_stack_bridge(&thread->stack,
				  (struct address){ piece->start_address, piece->start_place },
				  piece->start_image);
}

static void ready_stack(const struct join *join, struct joined_thread *thread,
			const struct piece *piece, enum passage_link link, enum shortfall cause)
{
	struct call_stack *stack = &thread->stack;

	if (link == LINK_UNTRACED && join->gaps == GAPS_BRIDGED && !thread->skipped) {
		bridge(thread, piece);
	} else if (link != LINK_CONTINUE) {
		call_stack_clear(stack, join->gaps == GAPS_BRIDGED ? cause : SHORT_WINDOW);
		stack->restarted = thread->skipped && join->gaps == GAPS_BRIDGED;
	}
	/* A thread that was only waiting in a system call will return from its root. */
	if (piece->start == START_AT_ENTRY && (link != LINK_CONTINUE || !stack->frames.count))
		call_stack_start(stack, true);
	else if (piece->start == START_AFTER_SYSTEM_CALL && link == LINK_START &&
		 join->gaps != GAPS_IN_SAMPLES)
		call_stack_start(stack, false);
	if (!piece->task.alone)
		call_stack_share(stack);
}

enum passage_link join_begin(struct join *join, struct joined_thread *thread,
			     const struct piece *piece, int32_t cpu, bool ordered)
{
	enum passage_link link;
	enum shortfall cause = SHORT_GAP;

	if (!thread->started || thread->program != piece->task.program) {
		link = LINK_START;
		cause = SHORT_START;
	} else if (thread->epoch != join->epoch || thread->ended_burst) {
		link = LINK_GAP;
	} else {
		link = continues(thread, piece)		   ? LINK_CONTINUE
		       : join->gaps == GAPS_BETWEEN_BURSTS ? LINK_GAP
							   : LINK_UNTRACED;
	}
	if (link == LINK_START || link == LINK_GAP) {
		thread->cuts[0].address = thread->cuts[1].address = 0;
	} else if (!ordered &&
		   (cpu != thread->cpu || (link == LINK_UNTRACED && was_interrupted(thread)))) {
		/* It may have been on another CPU meanwhile. */
		link = LINK_GAP;
		cause = SHORT_MIGRATION;
	}
	ready_stack(join, thread, piece, link, cause);
	thread->cpu = cpu;
	return link;
}

static void count_range(struct tally *tally, struct run run, uint64_t weight)
{
	struct range_count range = range_count_of(&run, weight);

	if (run.instructions)
		tally_add_range(tally, &range);
}

place_t join_mend(struct joined_thread *thread, const struct flow *flow, const struct piece *piece,
		  struct tally *tally, uint64_t weight)
{
	struct cut *cut = &thread->cuts[piece->kernel];
	struct run_cursor forward = runs_of(flow, piece), backward = runs_of(flow, piece);
	const struct run *first = next_run(&forward), *last = previous_run(&backward);
	bool joins = cut->address && (piece->start_address == cut->address ||
				      (cut->emulated && piece->start_address == cut->address + 4));
	struct run open = joins ? cut->run : (struct run){ 0 };
	place_t emulated = 0;

	if (first && joins &&
	    (!open.instructions || place_image(open.start) == place_image(first->start))) {
		if (open.instructions && piece->start_address != cut->address)
			emulated = run_next(&open);
		count_range(tally, open, -weight);
		count_range(tally, *first, -weight);
		open.start = open.instructions ? open.start : first->start;
		open.end = first->end;
		open.instructions += first->instructions;
		count_range(tally, open, weight);
	} else if (first) {
		open = *first;
	}
	if (last && last->exit != BRANCH_NONE)
		open = (struct run){ .after_return = last->exit == BRANCH_RETURN,
				     .from_outside =
					     place_image(last->end) != place_image(last->target) };
	else if (last && next_run(&forward))
		open = *last;
	*cut = (struct cut){ open,
			     piece->end == END_EXCEPTION || piece->end == END_CONTEXT ||
					     piece->end == END_HANDOVER
				     ? piece->end_address
				     : 0,
			     piece->resume_offset > 0 };
	return emulated;
}

void join_end(struct join *join, struct joined_thread *thread, const struct piece *piece)
{
	thread->started = true;
	thread->program = piece->task.program;
	thread->epoch = join->epoch;
	thread->end = piece->end;
	thread->end_address = (struct address){ piece->end_address, piece->end_place };
	thread->resume_offset = piece->resume_offset;
	thread->skipped = piece->skips;
	thread->ended_burst = piece->ends_burst;
	join->failed |= thread->stack.failed;
	if (piece->end == END_LOST)
		join_mark_gap(join);
}
