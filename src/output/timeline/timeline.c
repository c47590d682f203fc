/* Control flow as the moments at which calls begin and end. It knows nothing of time. */
#include "output/timeline/timeline_internal.h"

#include "code/blocks.h"
#include "isa/a64_stack.h"
#include "symbol/symbols.h"

void timeline_free(struct timeline *timeline)
{
	labels_free(&timeline->labels);
	array_free(&timeline->marks);
	array_free(&timeline->anchors);
}

void timeline_start_batch(struct timeline *timeline)
{
	timeline->marks.count = timeline->anchors.count = 0;
	timeline->position = timeline->gaps = 0;
}

static void add_mark(struct timeline *timeline, enum mark_kind kind, uint32_t label)
{
	timeline->failed |=
		!array_push(&timeline->marks, (struct mark){ .position = timeline->position,
							     .label = label,
							     .kind = kind,
							     .gaps = timeline->gaps });
}

/* Closes the calls at `depth` and deeper. */
static void close_from(struct timeline *timeline, struct timeline_thread *thread, int64_t depth)
{
	while (thread->frames.count && array_last(&thread->frames)->depth >= depth) {
		if (array_last(&thread->frames)->shown)
			add_mark(timeline, MARK_CLOSE, 0);
		thread->frames.count--;
	}
}

/* `site` is that of a label. */
static void open_frame(struct timeline *timeline, struct timeline_thread *thread, int32_t depth,
		       place_t place, place_t site, bool earlier)
{
	uint32_t name, label = labels_find(&timeline->labels, place, &name);
	/* A call that began earlier goes around every slice so far, and deepens them all. */
	uint32_t height = earlier ? thread->height + 1 : (uint32_t)thread->frames.count + 1;
	struct timeline_frame frame = { depth, name, height <= timeline->depth_limit };

	if (timeline->is_listing)
		label = labels_add_site(&timeline->labels, label, site, earlier || !site);
	timeline->too_deep += !frame.shown;
	if (!array_push(&thread->frames, frame)) {
		timeline->failed = true;
	} else if (frame.shown) {
		thread->height = MAX(thread->height, height);
		add_mark(timeline, earlier ? MARK_OPEN_EARLIER : MARK_OPEN, label);
	}
}

static bool has_returned(const struct timeline_thread *thread)
{
	return thread->exit == BRANCH_RETURN || thread->exit == BRANCH_EXCEPTION_RETURN;
}

static void enter_run(struct timeline *timeline, struct timeline_thread *thread,
		      const struct run *run, int32_t depth)
{
	const struct timeline_frame *top;
	bool earlier;
	uint32_t name;

	if (!thread->begun) {
		add_mark(timeline, MARK_BEGIN, 0);
		thread->begun = true;
		thread->exit = BRANCH_NONE;
		thread->last = 0;
		thread->height = 0;
		thread->depth = thread->lowest_depth = depth;
	}
	/* Untraced code can call again after a return, so that the depth never seems to fall. */
	close_from(timeline, thread,
		   has_returned(thread) ? MIN(thread->depth, (int64_t)depth + 1)
					: (int64_t)depth + 1);
	top = thread->frames.count ? array_last(&thread->frames) : NULL;
	if (top && top->depth < depth && thread->frames.count == timeline->depth_limit) {
		timeline->too_deep += depth > thread->depth;
		return;
	}
	labels_find(&timeline->labels, run->start, &name);
	if (top && top->depth == depth && top->name == name)
		return;
	/* A tail call takes the place of its caller. */
	close_from(timeline, thread, depth);
	earlier = depth < thread->lowest_depth;
	open_frame(timeline, thread, depth, run->start,
		   earlier ? place_of_call(timeline->labels.images, run->start, thread->last)
			   : thread->last,
		   earlier);
	thread->lowest_depth = MIN(thread->lowest_depth, depth);
}

uint32_t timeline_stop_label(struct timeline *timeline, const struct timeline_thread *thread)
{
	/* A fault stops the trace before its instruction, and a system call after itself. */
	bool is_at_last = !thread->next ||
			  a64_is_system_call(instruction_at(timeline->labels.images, thread->last));
	place_t place = is_at_last ? thread->last : thread->next;
	uint32_t name;

	return labels_add_site(&timeline->labels, labels_find(&timeline->labels, place, &name),
			       place, false);
}

void timeline_end(struct timeline *timeline, struct timeline_thread *thread)
{
	if (timeline->is_listing && thread->begun)
		add_mark(timeline, MARK_STOP, timeline_stop_label(timeline, thread));
	close_from(timeline, thread, INT64_MIN);
	thread->begun = false;
}

static void add_anchor(struct timeline *timeline, uint64_t position, uint64_t time)
{
	/* A clock that stands still or steps back says nothing new. */
	if (!timeline->anchors.count || time > array_last(&timeline->anchors)->time)
		timeline->failed |= !array_push(&timeline->anchors,
						(struct anchor){ position, time, timeline->gaps });
}

void timeline_add_passage(struct timeline *timeline, struct timeline_thread *thread,
			  const struct passage *passage)
{
	size_t next_time = 0;

	if (passage->link == LINK_START || passage->link == LINK_GAP)
		timeline_end(timeline, thread);
	timeline->gaps += passage->link == LINK_GAP;
	if (passage->link == LINK_GAP || passage->link == LINK_UNTRACED)
		add_mark(timeline, passage->link == LINK_GAP ? MARK_GAP : MARK_UNTRACED, 0);
	for (size_t i = 0; i < passage->run_count; i++) {
		const struct run *run = &passage->runs[i];

		enter_run(timeline, thread, run, passage->depths[i]);
		for (; next_time < passage->time_count && passage->times[next_time].run <= i;
		     next_time++)
			add_anchor(timeline, timeline->position,
				   passage->times[next_time].nanoseconds);
		timeline->position += run->instructions;
		thread->depth = passage->depths[i];
		thread->exit = run->exit;
		thread->last = run->end;
		thread->next = run->exit == BRANCH_NONE ? run_next(run) : run->target;
	}
	for (; next_time < passage->time_count; next_time++)
		add_anchor(timeline, timeline->position, passage->times[next_time].nanoseconds);
}

static uint32_t frame_name(struct labels *labels, const struct sample *sample, size_t index)
{
	uint32_t name;

	labels_find(labels, labels_frame_place(labels, sample, index), &name);
	return name;
}

void timeline_end_at_sample(struct timeline *timeline, struct timeline_thread *thread,
			    const struct sample *sample)
{
	size_t open;
	bool agrees = thread->begun;

	/* The sample may come after the last run's return or call, and before its target ran. */
	if (has_returned(thread))
		close_from(timeline, thread, thread->depth);
	open = thread->frames.count + branch_is_call(thread->exit);
	/* Only a stack that lines up with the trace can be trusted to continue it. */
	if (thread->frames.count)
		agrees = open <= sample->caller_count &&
			 frame_name(&timeline->labels, sample, open - 1) ==
				 thread->frames.items[0].name;
	timeline_end(timeline, thread);
	for (size_t i = open; agrees && i <= sample->caller_count; i++) {
		place_t place = labels_frame_place(&timeline->labels, sample, i);

		open_frame(timeline, thread, 0, place, place, true);
		timeline_end(timeline, thread);
	}
}
