#include "profile/join/walk.h"

/* A jump in the timestamps must not turn into samples without end. */
enum {
	MAX_SAMPLES_AT_ONE_INSTRUCTION = 1024
};

struct walker {
	struct walk *walk;
	const struct walk_plan *plan;
	const struct walk_origin *origin;
	const struct flow *flow;
	const struct piece *piece;
	struct joined_thread *thread;
	uint64_t instructions; /* of the piece, before the run at hand */
	size_t next_time;
	/* A switch of stacks ends a passage within the piece. These are of the one at hand. */
	enum passage_link link;
	size_t first_run, first_time;
	uint64_t instructions_left;
};

bool ring_begin_piece(struct joined_thread *thread, const struct piece *piece,
		      enum passage_link link, size_t limit)
{
	struct sampling *last = &thread->sampling;

	if (link != LINK_CONTINUE)
		last->count = 0;
	last->interrupted |= piece->start_address - thread->end_address.runtime > 4;
	return !limit || last->ring || (last->ring = calloc(limit, sizeof(*last->ring)));
}

void ring_add(struct sampling *last, const struct flow *flow, const struct piece *piece,
	      const struct run *run, size_t limit)
{
	struct branch *branch;

	if (run->exit == BRANCH_NONE || !limit)
		return;
	branch = &last->ring[last->count++ % limit];
	*branch = branch_of(flow, piece, run);
	branch->interrupted = last->interrupted;
	last->interrupted = false;
}

size_t ring_copy(const struct sampling *last, struct branch *branches, size_t limit)
{
	for (size_t i = 0; i < MIN(last->count, limit); i++)
		branches[i] = last->ring[(last->count - 1 - i) % limit];
	return (size_t)MIN(last->count, limit);
}

static bool gather_times(struct walk *walk, const struct walk_origin *origin,
			 const struct flow *flow, const struct piece *piece)
{
	size_t step = piece->first_step;
	uint64_t instructions = 0;

	walk->times.count = walk->time_instructions.count = 0;
	for (size_t i = piece->first_time; origin->clock.known && i < piece->end_time; i++) {
		const struct time_mark *mark = &flow->times.items[i];
		uint64_t time = perf_clock_time(&origin->clock, mark->ticks);

		for (; step < MIN(mark->step, piece->end_step); step++)
			instructions +=
				graph_run(flow->graph, flow->steps.items[step]).instructions;
		if (walk->times.count)
			time = MAX(time, array_last(&walk->times)->nanoseconds);
		if (!array_push(&walk->times,
				(struct passage_time){ step - piece->first_step, time }) ||
		    !array_push(&walk->time_instructions, instructions))
			return false;
	}
	return true;
}

/* Between two timestamps, instructions are taken to be evenly spaced. There must be one. */
static uint64_t time_at(struct walker *walker, uint64_t instructions)
{
	const struct passage_time *times = walker->walk->times.items;
	const uint64_t *positions = walker->walk->time_instructions.items;
	size_t count = walker->walk->times.count, next;

	while (walker->next_time < count && positions[walker->next_time] <= instructions)
		walker->next_time++;
	next = walker->next_time;
	if (next == 0 || next == count)
		return times[next ? next - 1 : 0].nanoseconds;
	return times[next - 1].nanoseconds +
	       (uint64_t)((double)(times[next].nanoseconds - times[next - 1].nanoseconds) *
			  (double)(instructions - positions[next - 1]) /
			  (double)(positions[next] - positions[next - 1]));
}

/* A sample at the run's instruction number `index`, from 0. */
static bool emit_sample(struct walker *walker, const struct run *run, uint64_t index)
{
	const struct walk_plan *plan = walker->plan;
	const struct walk_origin *origin = walker->origin;
	struct call_stack *stack = &walker->thread->stack;
	struct walk *walk = walker->walk;
	place_t place = run_is_uniform(run)		 ? run_instruction(run, index)
			: index + 1 == run->instructions ? run->end
							 : run->start;
	bool timed = origin->perf_clock && walk->times.count;
	struct sample sample = {
		.thread = thread_name_of(&walker->piece->task),
		.cpu = origin->cpu,
		.has_time = timed || origin->closing_time,
		.time = timed ? time_at(walker, walker->instructions + index)
			      : origin->closing_time,
		.kernel = walker->piece->kernel,
		.event = origin->event,
		.period = plan->interval,
		.ip = { flow_address(walker->flow, walker->piece, place), place },
		.callers = walk->callers.items,
		.branches = walk->branches.items,
		.branch_count = ring_copy(&walker->thread->sampling, walk->branches.items,
					  plan->branch_limit),
		.weight = COUNT_ONE,
	};
	enum shortfall shortfall;

	sample.leaf = sample.ip;
	call_stack_resolve(stack, walker->flow, walker->piece);
	sample.caller_count = call_stack_callers(stack, walk->callers.items, plan->caller_limit);
	shortfall = call_stack_shortfall(stack, plan->caller_limit);
	sample.whole_stack = shortfall == SHORT_NOT;
	if (plan->caller_limit && !plan->interval_is_time)
		plan->shortfalls[shortfall] += plan->interval;
	return plan->sample(plan->context, &sample);
}

static bool sample_by_instructions(struct walker *walker, const struct run *run)
{
	uint64_t interval = walker->plan->interval, *since = &walker->thread->sampling.instructions;

	for (uint64_t at = interval - *since; at <= run->instructions; at += interval)
		if (!emit_sample(walker, run, at - 1))
			return false;
	*since = (*since + run->instructions) % interval;
	return true;
}

static bool sample_by_time(struct walker *walker, const struct run *run)
{
	uint64_t *due = &walker->thread->sampling.next_time;

	/* On any other clock, not even the length of a tick is certain. */
	if (!walker->origin->perf_clock || !walker->walk->times.count)
		return true;
	for (uint64_t index = 0; index < run->instructions; index++) {
		uint64_t now = time_at(walker, walker->instructions + index + 1);

		if (now > *due &&
		    (now - *due) / walker->plan->interval > MAX_SAMPLES_AT_ONE_INSTRUCTION)
			*due = now;
		for (; *due <= now && *due + walker->plan->interval > *due;
		     *due += walker->plan->interval)
			if (!emit_sample(walker, run, index))
				return false;
	}
	return true;
}

static bool sample_run(struct walker *walker, const struct run *run)
{
	if (!(walker->plan->interval_is_time ? sample_by_time : sample_by_instructions)(walker,
											run))
		return false;
	ring_add(&walker->thread->sampling, walker->flow, walker->piece, run,
		 walker->plan->branch_limit);
	return true;
}

static bool start_sampling(struct walker *walker)
{
	const struct walk_plan *plan = walker->plan;
	struct joined_thread *thread = walker->thread;
	struct sampling *sampling = &thread->sampling;
	struct walk *walk = walker->walk;

	/* What was left of the interval goes on from the piece's start. */
	if (plan->interval_is_time && walk->times.count)
		sampling->next_time = walk->times.items[0].nanoseconds +
				      (sampling->next_time ? sampling->next_time : plan->interval);
	return ring_begin_piece(thread, walker->piece, walker->origin->link, plan->branch_limit) &&
	       array_reserve(&walk->branches, plan->branch_limit) &&
	       array_reserve(&walk->callers, plan->caller_limit);
}

/* The runs that have been gathered, with the times that were read during them. */
static bool emit_passage(struct walker *walker, bool is_last)
{
	const struct walk_origin *origin = walker->origin;
	struct walk *walk = walker->walk;
	uint64_t left = origin->instructions_left - walker->instructions;
	struct passage passage = { .thread = thread_name_of(&walker->piece->task),
				   .cpu = origin->cpu,
				   .link = walker->link,
				   .runs = walk->runs.items,
				   .depths = walk->depths.items,
				   .run_count = walk->runs.count,
				   .times = walk->times.count
						    ? walk->times.items + walker->first_time
						    : NULL,
				   .perf_clock = origin->perf_clock,
				   .owner = origin->owner,
				   .instructions_left = walker->instructions_left,
				   .closing_time = origin->closing_time };

	for (; walker->first_time < walk->times.count; walker->first_time++, passage.time_count++) {
		struct passage_time *time = &walk->times.items[walker->first_time];

		if (!is_last && time->run >= walker->first_run + passage.run_count)
			break;
		time->run -= walker->first_run;
	}
	walker->first_run += passage.run_count;
	walker->instructions_left = left;
	walker->link = LINK_START;
	walk->runs.count = walk->depths.count = 0;
	return walker->plan->passage(walker->plan->context, &passage);
}

static bool add_to_passage(struct walker *walker, const struct run *run)
{
	struct call_stack *stack = &walker->thread->stack;
	struct walk *walk = walker->walk;

	if (stack->restarted && walk->runs.count && !emit_passage(walker, false))
		return false;
	if (stack->restarted && walker->link != LINK_GAP)
		walker->link = LINK_START;
	stack->restarted = false;
	walk->failed = !array_push(&walk->runs, *run) ||
		       !array_push(&walk->depths, call_stack_depth(stack));
	return !walk->failed;
}

bool walk_piece(struct walk *walk, const struct walk_plan *plan, const struct walk_origin *origin,
		const struct flow *flow, const struct piece *piece, struct joined_thread *thread)
{
	struct walker walker = { walk,
				 plan,
				 origin,
				 flow,
				 piece,
				 thread,
				 .link = origin->link,
				 .instructions_left = origin->instructions_left };
	struct run_cursor cursor = runs_of(flow, piece);
	const struct run *run;

	walk->runs.count = walk->depths.count = 0;
	walk->failed = !gather_times(walk, origin, flow, piece) ||
		       (plan->sample && !start_sampling(&walker));
	while (!walk->failed && (run = next_run(&cursor))) {
		if ((plan->passage && !add_to_passage(&walker, run)) ||
		    (plan->sample && !sample_run(&walker, run)))
			return false;
		if (exit_moves_stack(run->exit))
			call_stack_apply(&thread->stack, call_effect_of(flow->graph, cursor.number),
					 flow, piece);
		walker.instructions += run->instructions;
	}
	call_stack_resolve(&thread->stack, flow, piece);
	if (plan->sample && plan->interval_is_time && walk->times.count)
		thread->sampling.next_time -=
			MIN(array_last(&walk->times)->nanoseconds, thread->sampling.next_time - 1);
	return !walk->failed && (!plan->passage || emit_passage(&walker, true));
}

void walk_free(struct walk *walk)
{
	array_free(&walk->runs);
	array_free(&walk->depths);
	array_free(&walk->times);
	array_free(&walk->time_instructions);
	array_free(&walk->branches);
	array_free(&walk->callers);
}
