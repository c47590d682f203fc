/*
 * Joins full trace across CPUs. A CPU-wide buffer is written out when it fills, so a thread that
 * migrates has its pieces in any order. Each piece waits until every CPU has come as far as its
 * first timestamp. An idle CPU makes them wait until the end, in a scratch file.
 */
#include "profile/join/window_pass.h"

#include "profile/join/held_pieces.h"

struct cpu_state {
	int64_t cpu;
	uint64_t time; /* its latest timestamp */
	int32_t tid;   /* of its latest piece */
	bool losing;   /* trace is missing from `time` on */
};

struct migrations {
	struct join_extension extension;
	struct join arrivals; /* mends ranges as it does for a format without stacks */
	struct held_pieces held;
	struct table cpus;
	const struct event *event;
	uint64_t lost_until; /* the latest end of a loss that has begun */
	struct flow flow;    /* of the one piece at hand */
	struct subtrees subtrees;
};

static void free_migrations(struct join_extension *extension)
{
	struct migrations *migrations = (struct migrations *)extension;

	join_free(&migrations->arrivals);
	held_pieces_free(&migrations->held);
	table_free(&migrations->cpus);
	flow_free(&migrations->flow);
	subtrees_free(&migrations->subtrees);
	free(migrations);
}

static struct migrations *migrations_of(const struct window_pass *pass)
{
	struct migrations *migrations = (struct migrations *)pass->join->extension;

	if (migrations || !(migrations = calloc(1, sizeof(*migrations))))
		return migrations;
	migrations->extension = (struct join_extension){ &migrations->arrivals, free_migrations };
	join_init(&migrations->arrivals, pass->join->gaps);
	migrations->cpus = TABLE_OF(struct cpu_state, time);
	migrations->event = pass->sample->event;
	migrations->flow.graph = pass->flow->graph;
	pass->join->extension = &migrations->extension;
	return migrations;
}

static bool follows_loss(const struct window_pass *pass)
{
	return pass->window->after_loss || pass->decoded->unsynced;
}

static bool run_as_it_comes(const struct window_pass *pass, struct error *error)
{
	if (follows_loss(pass))
		join_mark_gap(pass->join);
	if (!window_pass_run(pass, error))
		return false;
	if (pass->window->before_loss)
		join_mark_gap(pass->join);
	return true;
}

static bool mend(struct migrations *migrations, const struct window_pass *pass, struct error *error)
{
	struct window_pass mending = *pass;

	mending.join = &migrations->arrivals;
	mending.stacks = NULL;
	mending.walk_plan = NULL;
	return !mending.mends || run_as_it_comes(&mending, error);
}

/* Any thread that was not seen to be on another CPU all the while may have run in it. */
static bool end_loss(struct migrations *migrations, struct cpu_state *cpu, uint64_t time,
		     struct error *error)
{
	struct held_piece loss = { .time = cpu->time, .end_time = time, .is_loss = true };

	cpu->losing = false;
	return held_pieces_add(&migrations->held, &loss, NULL, error);
}

static bool hold(struct migrations *migrations, const struct window_pass *pass,
		 struct cpu_state *cpu, const struct piece *piece, struct error *error)
{
	const struct time_mark *times = pass->flow->times.items;
	struct joined_thread *thread = join_thread(pass->join, piece->task.tid);
	bool has_times = piece->first_time < piece->end_time;
	struct held_piece held = { .piece = *piece,
				   .time = MAX(cpu->time,
					       has_times ? times[piece->first_time].ticks : 0),
				   .clock = pass->window->clock,
				   .closing_time = pass->closing_time,
				   .cpu = pass->window->cpu,
				   .perf_clock = pass->window->perf_clock,
				   .after_loss = cpu->losing && !has_times,
				   .stays = !cpu->losing && cpu->tid == piece->task.tid };

	if (!thread)
		return fail_memory(error);
	held.end_time = MAX(held.time, has_times ? times[piece->end_time - 1].ticks : 0);
	held.ordered = piece->task.tid > 0 && (has_times || pass->window->owner != OWNER_ANY);
	if (cpu->losing && has_times && !end_loss(migrations, cpu, held.time, error))
		return false;
	if (!pass->walk_plan)
		held.piece.end_time = piece->first_time;
	thread->held++;
	*cpu = (struct cpu_state){ cpu->cpu, held.end_time, piece->task.tid,
				   cpu->losing || piece->end == END_LOST || piece->skips };
	return held_pieces_add(&migrations->held, &held, pass->flow, error);
}

static bool hold_window(struct migrations *migrations, const struct window_pass *pass,
			struct error *error)
{
	struct cpu_state *cpu = table_intern(&migrations->cpus, &(int64_t){ pass->window->cpu });

	if (!cpu)
		return fail_memory(error);
	cpu->losing |= follows_loss(pass);
	for (size_t i = pass->decoded->first_piece; i < pass->decoded->end_piece; i++)
		if (!hold(migrations, pass, cpu, &pass->flow->pieces.items[i], error))
			return false;
	cpu->losing |= pass->window->before_loss;
	return true;
}

/* With times, a loss on one CPU need not cost the threads on the others their callers. */
static void judge_losses(const struct migrations *migrations, struct join *join,
			 struct joined_thread *thread, const struct held_piece *held)
{
	bool stayed = held->stays && thread->cpu == held->cpu;
	bool lost = thread->end == END_LOST || held->after_loss ||
		    (!stayed && migrations->lost_until > thread->last_time);

	thread->epoch = join->epoch - lost;
	thread->last_time = held->end_time;
}

static bool run_held(struct migrations *migrations, const struct window_pass *model,
		     const struct held_piece *held, struct error *error)
{
	struct joined_thread *thread = join_thread(model->join, held->piece.task.tid);
	struct window window = { .clock = held->clock,
				 .perf_clock = held->perf_clock,
				 .owner = held->ordered ? OWNER_TASK : OWNER_ANY,
				 .cpu = held->cpu };
	struct decoded decoded = { .end_piece = 1, .instructions = held->piece.instructions };
	struct sample sample = { .event = migrations->event };
	struct window_pass pass = *model;
	struct window_stacks stacks;

	if (model->stacks) {
		stacks = *model->stacks;
		stacks.subtrees = &migrations->subtrees;
		stacks.flow = &migrations->flow;
		stacks.end_piece = decoded.end_piece;
		subtrees_clear(stacks.subtrees);
		pass.stacks = &stacks;
	}
	if (!thread ||
	    (model->stacks &&
	     !window_stacks_build(&stacks, &decoded, hash_mix(held->time, (uint64_t)held->cpu))))
		return fail_memory(error);
	thread->held--;
	judge_losses(migrations, model->join, thread, held);
	pass.window = &window;
	pass.flow = &migrations->flow;
	pass.decoded = &decoded;
	pass.sample = &sample;
	pass.mends = false;
	pass.closing_time = held->closing_time;
	return window_pass_run(&pass, error);
}

/* No piece that is still to come can have an earlier time. */
static uint64_t time_reached(const struct migrations *migrations, size_t cpu_count)
{
	uint64_t earliest = migrations->cpus.count < cpu_count ? 0 : UINT64_MAX;

	table_each(const struct cpu_state, cpu, &migrations->cpus)
		earliest = MIN(earliest, cpu->time);
	return earliest;
}

static bool release(struct migrations *migrations, const struct window_pass *pass, uint64_t until,
		    struct error *error)
{
	struct held_piece held;

	while (held_pieces_any_by(&migrations->held, until)) {
		if (!held_pieces_take(&migrations->held, &held, &migrations->flow, error))
			return false;
		if (held.is_loss)
			migrations->lost_until = MAX(migrations->lost_until, held.end_time);
		else if (!run_held(migrations, pass, &held, error))
			return false;
	}
	return true;
}

static bool finish(struct migrations *migrations, const struct window_pass *pass,
		   struct error *error)
{
	table_each(struct cpu_state, cpu, &migrations->cpus)
		if (cpu->losing && !end_loss(migrations, cpu, UINT64_MAX, error))
			return false;
	return release(migrations, pass, UINT64_MAX, error);
}

bool window_pass_run_trace(const struct window_pass *pass, size_t cpu_count, struct error *error)
{
	struct migrations *migrations;

	if (!pass->window->unit)
		return !pass->join->extension || finish(migrations_of(pass), pass, error);
	if (!cpu_count)
		return run_as_it_comes(pass, error);
	migrations = migrations_of(pass);
	if (!migrations)
		return fail_memory(error);
	return mend(migrations, pass, error) && hold_window(migrations, pass, error) &&
	       release(migrations, pass, time_reached(migrations, cpu_count), error);
}
