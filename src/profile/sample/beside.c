#include "profile/sample/beside.h"

#include "profile/join/walk.h"

enum {
	MAX_WAITING = 1 << 19,
	/* How far ahead the end of an interrupt is looked for. */
	PIECES_AHEAD = 256
};

#define NOT_HERE SIZE_MAX

struct waiting {
	struct sample sample; /* it owns its recorded callers and branches */
	bool is_written;
};

struct queue {
	int64_t tid;
	ARRAY(struct waiting) samples; /* in time order, from `first` on */
	size_t first;
	uint64_t last_time; /* of the thread's trace */
};

/* One piece's passage through a queue. */
struct matcher {
	struct beside *beside;
	const struct beside_output *output;
	const struct window *window;
	const struct flow *flow;
	const struct piece *piece;
	struct joined_thread *thread;
	size_t followed; /* the step up to which the thread's stack and branches are */
	/* The piece's end lies between these times, with the interrupt that follows it. */
	uint64_t end_earliest, end_latest;
	uint64_t events_at_end; /* a bit for each that has had a sample there */
	bool kernel_follows;
};

void beside_init(struct beside *beside)
{
	*beside = (struct beside){ .queues = TABLE_OF(struct queue, samples) };
	join_init(&beside->join, GAPS_BRIDGED);
}

static void free_sample(struct waiting *waiting)
{
	free((void *)waiting->sample.callers);
	free((void *)waiting->sample.branches);
	*waiting = (struct waiting){ .sample.time = waiting->sample.time, .is_written = true };
}

void beside_free(struct beside *beside)
{
	table_each(struct queue, queue, &beside->queues) {
		array_each(waiting, &queue->samples)
			free_sample(waiting);
		array_free(&queue->samples);
	}
	table_free(&beside->queues);
	join_free(&beside->join);
	array_free(&beside->callers);
	array_free(&beside->branches);
}

static bool write_waiting(struct beside *beside, struct waiting *waiting,
			  const struct sample *with_history, const struct beside_output *output)
{
	bool written =
		output->write(output->context, with_history ? with_history : &waiting->sample,
			      with_history != NULL);

	free_sample(waiting);
	beside->waiting--;
	return written;
}

static void drop_written(struct queue *queue)
{
	size_t left;

	while (queue->first < queue->samples.count && queue->samples.items[queue->first].is_written)
		queue->first++;
	left = queue->samples.count - queue->first;
	if (left && queue->first > left) {
		array_drop_first(&queue->samples, queue->first);
		queue->first = 0;
	} else if (!left) {
		array_free(&queue->samples);
		queue->first = 0;
	}
}

static void *copy_of(const void *items, size_t size)
{
	void *copy = size ? malloc(size) : NULL;

	return copy ? memcpy(copy, items, size) : NULL;
}

bool beside_add_sample(struct beside *beside, const struct sample *sample,
		       const struct beside_output *output)
{
	struct queue *queue;
	struct sample *copy;

	if (!sample->has_time || beside->waiting == MAX_WAITING)
		return output->write(output->context, sample, false);
	queue = table_intern(&beside->queues, &(int64_t){ sample->thread.tid });
	if (!queue || !array_push(&queue->samples, (struct waiting){ *sample, false }))
		return fail_memory(output->error);
	beside->waiting++;
	copy = &array_last(&queue->samples)->sample;
	copy->callers = copy_of(sample->callers, sample->caller_count * sizeof(*sample->callers));
	copy->branches =
		copy_of(sample->branches, sample->branch_count * sizeof(*sample->branches));
	return ((copy->callers || !sample->caller_count) &&
		(copy->branches || !sample->branch_count)) ||
	       fail_memory(output->error);
}

static uint64_t time_of(const struct matcher *matcher, size_t mark)
{
	return perf_clock_time(&matcher->window->clock, matcher->flow->times.items[mark].ticks);
}

static void bound_end(struct matcher *matcher, const struct decoded *decoded, uint64_t last_time)
{
	const struct piece *piece = matcher->piece,
			   *end = matcher->flow->pieces.items + decoded->end_piece;
	bool has_resumed = piece->end != END_EXCEPTION;
	size_t mark = piece->end_time;

	/* A timestamp after its last run may have been written once the interrupt was over. */
	while (mark > piece->first_time &&
	       matcher->flow->times.items[mark - 1].step >= piece->end_step &&
	       piece->end_step > piece->first_step)
		mark--;
	matcher->end_earliest = mark > piece->first_time ? time_of(matcher, mark - 1) : last_time;
	matcher->end_latest =
		matcher->window->handover ? matcher->end_earliest : matcher->window->moment.latest;
	matcher->kernel_follows = piece + 1 < end && piece[1].kernel;
	for (const struct piece *next = piece + 1; next < end; next++) {
		has_resumed |= next - piece > PIECES_AHEAD ||
			       (next->task.tid == piece->task.tid &&
				(next->start_address == piece->end_address || !next->kernel));
		if (has_resumed && next->first_time < next->end_time) {
			matcher->end_latest = time_of(matcher, next->first_time);
			return;
		}
	}
}

static bool was_taken_at_end(const struct matcher *matcher, const struct sample *sample)
{
	const struct piece *piece = matcher->piece;

	if (piece->end != END_EXCEPTION || sample->time < matcher->end_earliest ||
	    matcher->events_at_end >> sample->event->index % 64 & 1)
		return false;
	if (sample->ip.runtime == piece->end_address)
		return true;
	/* Its IP is hidden, or in a kernel that is not traced. */
	return (!sample->ip.runtime || sample->kernel) && !piece->kernel &&
	       !matcher->kernel_follows && piece->end_time > piece->first_time &&
	       matcher->flow->times.items[piece->end_time - 1].step >= piece->end_step;
}

/* With no interrupt in the trace: the run that has the IP, between the timestamps around it. */
static size_t find_inside(const struct matcher *matcher, const struct sample *sample)
{
	const struct piece *piece = matcher->piece;
	const struct flow *flow = matcher->flow;
	size_t after = binary_search(i, piece->first_time, piece->end_time,
				     time_of(matcher, i) <= sample->time);
	size_t first, end;

	if (after == piece->first_time || after == piece->end_time)
		return NOT_HERE;
	first = MAX(flow->times.items[after - 1].step, matcher->followed);
	end = MIN(flow->times.items[after].step + 1, piece->end_step);
	for (size_t step = first; step < end; step++) {
		struct run run = graph_run(flow->graph, flow->steps.items[step]);

		if (sample->ip.place >= run.start && sample->ip.place <= run.end)
			return step;
	}
	return NOT_HERE;
}

static void follow_to(struct matcher *matcher, size_t step)
{
	size_t limit = matcher->output->branch_limit;
	struct sampling *last = &matcher->thread->sampling;
	struct piece part = *matcher->piece;
	struct run_cursor cursor;

	part.first_step = matcher->followed;
	part.end_step = matcher->followed = step;
	if (matcher->output->caller_limit) {
		call_stack_follow(&matcher->thread->stack, matcher->flow, &part,
				  &matcher->beside->join.effects);
		call_stack_resolve(&matcher->thread->stack, matcher->flow, &part);
	}
	if (part.end_step - part.first_step > 2 * limit) {
		part.first_step = part.end_step - 2 * limit;
		last->count = 0;
		last->interrupted = false;
	}
	cursor = runs_of(matcher->flow, &part);
	for (const struct run *run; limit && (run = next_run(&cursor));)
		ring_add(last, matcher->flow, matcher->piece, run, limit);
}

static bool write_at(struct matcher *matcher, struct waiting *waiting, size_t step)
{
	const struct beside_output *output = matcher->output;
	struct beside *beside = matcher->beside;
	struct sample sample = waiting->sample;

	follow_to(matcher, step);
	if (!sample.ip.runtime)
		sample.leaf =
			(struct address){ matcher->piece->end_address, matcher->piece->end_place };
	/* The calls between the trace and a kernel that is not in it are not known. */
	if (!sample.recorded_callers &&
	    (!sample.kernel || matcher->piece->kernel || !sample.ip.runtime)) {
		sample.callers = beside->callers.items;
		sample.caller_count = call_stack_callers(
			&matcher->thread->stack, beside->callers.items, output->caller_limit);
		sample.whole_stack = call_stack_shortfall(&matcher->thread->stack,
							  output->caller_limit) == SHORT_NOT;
	}
	if (!sample.recorded_branches) {
		sample.branches = beside->branches.items;
		sample.branch_count = ring_copy(&matcher->thread->sampling, beside->branches.items,
						output->branch_limit);
	}
	return write_waiting(beside, waiting, &sample, output);
}

static bool match_samples(struct matcher *matcher, struct queue *queue)
{
	const struct window *window = matcher->window;

	for (size_t i = queue->first; i < queue->samples.count; i++) {
		struct waiting *waiting = &queue->samples.items[i];
		const struct sample *sample = &waiting->sample;
		size_t step;

		if (sample->time > matcher->end_latest)
			break;
		if (waiting->is_written || (window->owner != OWNER_THREAD && sample->cpu >= 0 &&
					    window->cpu >= 0 && sample->cpu != window->cpu))
			continue;
		step = was_taken_at_end(matcher, sample) ? matcher->piece->end_step
							 : find_inside(matcher, sample);
		if (step == matcher->piece->end_step)
			matcher->events_at_end |= UINT64_C(1) << sample->event->index % 64;
		if (step != NOT_HERE ? !write_at(matcher, waiting, step)
				     : sample->time < matcher->end_earliest &&
					       !write_waiting(matcher->beside, waiting, NULL,
							      matcher->output))
			return false;
	}
	drop_written(queue);
	return true;
}

static bool add_piece(struct matcher *matcher, const struct decoded *decoded)
{
	const struct piece *piece = matcher->piece;
	const struct window *window = matcher->window;
	struct join *join = &matcher->beside->join;
	struct queue *queue = table_intern(&matcher->beside->queues, &(int64_t){ piece->task.tid });
	struct joined_thread *thread = matcher->thread = join_thread(join, piece->task.tid);

	if (!queue || !thread ||
	    !ring_begin_piece(
		    thread, piece,
		    join_begin(join, thread, piece, window->cpu, window->owner != OWNER_ANY),
		    matcher->output->branch_limit))
		return fail_memory(matcher->output->error);
	if (!piece->hidden && queue->first < queue->samples.count) {
		bound_end(matcher, decoded, MAX(queue->last_time, window->moment.earliest));
		if (!match_samples(matcher, queue))
			return false;
	}
	follow_to(matcher, piece->end_step);
	if (piece->end_time > piece->first_time && window->owner != OWNER_ANY)
		queue->last_time = time_of(matcher, piece->first_time);
	join_end(join, thread, piece);
	thread->started = !piece->hidden;
	return !join->failed || fail_memory(matcher->output->error);
}

static bool has_times(const struct flow *flow, const struct decoded *decoded)
{
	for (size_t i = decoded->first_piece; i < decoded->end_piece; i++)
		if (flow->pieces.items[i].end_time > flow->pieces.items[i].first_time)
			return true;
	return false;
}

bool beside_add_window(struct beside *beside, const struct window *window, const struct flow *flow,
		       const struct decoded *decoded, const struct beside_output *output)
{
	bool is_timed = window->perf_clock && has_times(flow, decoded);

	if (!array_reserve(&beside->callers, output->caller_limit) ||
	    !array_reserve(&beside->branches, output->branch_limit))
		return fail_memory(output->error);
	if (window->after_loss || decoded->unsynced)
		join_mark_gap(&beside->join);
	for (size_t i = decoded->first_piece; is_timed && i < decoded->end_piece; i++) {
		const struct piece *piece = &flow->pieces.items[i];

		if (!add_piece(&(struct matcher){ beside, output, window, flow, piece,
						  .followed = piece->first_step },
			       decoded))
			return false;
	}
	if (window->before_loss || (!is_timed && decoded->instructions))
		join_mark_gap(&beside->join);
	return true;
}

bool beside_drain(struct beside *beside, const struct beside_output *output)
{
	table_each(struct queue, queue, &beside->queues) {
		array_each(waiting, &queue->samples)
			if (!waiting->is_written && !write_waiting(beside, waiting, NULL, output))
				return false;
		drop_written(queue);
	}
	return true;
}
