/*
 * The writer that all timeline formats share: a track for each thread and a slice for each call.
 * A format supplies its encoder.
 */
#include "output/timeline/timeline_internal.h"

#include "base/reader.h"

#include <inttypes.h>

enum {
	MARKS_PER_DRAIN = 256
};

struct track {
	int32_t pid, tid;
	const char *comm, *process_comm;
	struct timeline_thread flow;
	struct thread_clock clock;
	struct slice_stack stack;
	uint64_t instructions; /* before the batch at hand */
};

/* What a sample without trace leaves in the spool. Its labels follow, outermost first. */
struct sampled_stack {
	uint64_t time, period;
	uint64_t instructions; /* that it stands for */
	uint32_t track, depth;
};

static struct track *track_at(const struct tracks *tracks, size_t index)
{
	return table_at(&tracks->list, index);
}

void tracks_close(void *writer)
{
	struct tracks *tracks = writer;

	for (size_t i = 0; i < tracks->list.count; i++) {
		array_free(&track_at(tracks, i)->flow.frames);
		array_free(&track_at(tracks, i)->stack.open);
		array_free(&track_at(tracks, i)->stack.held);
	}
	table_free(&tracks->list);
	array_free(&tracks->window.frames);
	spool_stream_free(&tracks->stacks);
	spool_close(&tracks->spool);
	if (tracks->slices.state)
		tracks->slices.encoder->close(tracks->slices.state);
	free(tracks->slices.state);
	slice_limit_free(tracks->limit);
	timeline_free(&tracks->timeline);
}

void tracks_open(void *writer, const struct output *output)
{
	const struct encoder *encoder = output->format->encoder;
	struct tracks *tracks = writer;
	uint64_t limit = output->max_slices   ? output->max_slices
			 : output->last_calls ? UINT64_MAX
					      : encoder->default_limit;

	tracks->output = output;
	tracks->list = TABLE_OF(struct track, comm);
	if (limit != UINT64_MAX)
		tracks->limit = slice_limit_new(limit, MAX(limit, encoder->default_limit));
	tracks->slices = (struct slices){ .encoder = encoder,
					  .limit = tracks->limit,
					  .shortest = output->min_duration.amount,
					  .by_instructions = output->min_duration.in_instructions };
	tracks->timeline.is_listing = encoder->is_listing;
	tracks->timeline.depth_limit =
		encoder->is_listing ? LISTING_DEPTH_LIMIT : TIMELINE_DEPTH_LIMIT;
	labels_init(&tracks->timeline.labels, output->profile->images);
	if ((limit == UINT64_MAX || tracks->limit) &&
	    (tracks->slices.state = calloc(1, encoder->state_size)))
		encoder->open(tracks->slices.state, output, &tracks->timeline.labels);
	else
		(void)fail_memory(output->error);
}

static bool has_memory(const struct tracks *tracks)
{
	return !(tracks->timeline.failed || tracks->timeline.labels.failed ||
		 tracks->slices.failed) ||
	       fail_memory(tracks->output->error);
}

static bool drain(const struct tracks *tracks)
{
	return has_memory(tracks) &&
	       (!tracks->limit || slice_limit_drain(tracks->limit, tracks->output->error)) &&
	       tracks->slices.encoder->drain(tracks->slices.state);
}

/* NULL when memory runs out. */
static struct track *track_of(struct tracks *tracks, const struct thread_name *thread, int32_t cpu)
{
	struct track_id id = { MAX(thread->pid, 0), thread->tid, 0 };
	struct track *track;

	if (thread->tid <= 0)
		id.tid = CPU_TRACK_BASE + 1 + MIN(MAX(cpu, -1), CPU_TRACK_BASE - 2);
	else if (thread->pid < 0)
		id.pid = thread->tid;
	track = table_add(&tracks->list, &id, &tracks->timeline.failed);
	if (!track)
		return NULL;
	id.number = table_index(&tracks->list, track);
	track->stack.track = id;
	if (thread->comm)
		track->comm = thread->comm;
	if (thread->process_comm)
		track->process_comm = thread->process_comm;
	return track;
}

static void close_down_to(struct tracks *tracks, struct track *track, size_t depth)
{
	while (track->stack.open.count > depth)
		slices_close(&tracks->slices, &track->stack,
			     (struct track_point){ track->clock.now++, track->instructions });
}

static void end_calls(struct tracks *tracks, struct track *track)
{
	if (tracks->timeline.is_listing && track->flow.begun)
		slices_instant(
			&tracks->slices, &track->stack,
			(struct instant){ track->clock.now, INSTANT_STOP,
					  timeline_stop_label(&tracks->timeline, &track->flow) });
	close_down_to(tracks, track, 0);
	track->flow.frames.count = 0;
	track->flow.begun = false;
}

static void draw_mark(struct tracks *tracks, struct track *track, const struct mark *mark,
		      enum slice_timing timing)
{
	struct track_point point = { mark->time, track->instructions + mark->position };

	switch (mark->kind) {
	case MARK_BEGIN:
		slices_begin(&tracks->slices, &track->stack, point);
		break;
	case MARK_OPEN:
	case MARK_OPEN_EARLIER:
		slices_open(&tracks->slices, &track->stack, mark->label,
			    mark->kind == MARK_OPEN ? point : track->stack.begin, timing);
		break;
	case MARK_CLOSE:
		slices_close(&tracks->slices, &track->stack, point);
		break;
	case MARK_GAP:
	case MARK_UNTRACED:
	case MARK_STOP:
		slices_instant(&tracks->slices, &track->stack,
			       (struct instant){ mark->time, mark->kind - MARK_GAP + INSTANT_GAP,
						 mark->label });
	}
}

static bool draw_batch(struct tracks *tracks, struct track *track, bool timestamped)
{
	for (size_t i = 0; i < tracks->timeline.marks.count; i++) {
		if ((tracks->slices.failed || i % MARKS_PER_DRAIN == 0) && !drain(tracks))
			return false;
		draw_mark(tracks, track, &tracks->timeline.marks.items[i],
			  timestamped ? TIMING_TIMESTAMPS : TIMING_ESTIMATED);
	}
	track->instructions += tracks->timeline.position;
	timeline_start_batch(&tracks->timeline);
	return has_memory(tracks);
}

bool tracks_record(void *writer, const struct perf_record *record)
{
	struct tracks *tracks = writer;

	if (!record->has_time || !record->time || tracks->has_timed_record)
		return true;
	tracks->has_timed_record = true;
	if (record->type == RECORD_COMM && record->task.exec)
		tracks->launch_time = record->time;
	return true;
}

/*
 * Unless the recording says that timestamps are virtual time, they may tick at any rate. They are
 * of no use if they make a passage last longer than the recording had run by its end.
 */
static bool check_clock(struct tracks *tracks, const struct passage *passage)
{
	uint64_t start = tracks->launch_time, first, last;

	if (passage->perf_clock || !passage->time_count)
		return true;
	first = passage->times[0].nanoseconds;
	last = passage->times[passage->time_count - 1].nanoseconds;
	tracks->foreign_clock = true;
	tracks->wrong_clock |= start && passage->closing_time > start && last > first &&
			       last - first > passage->closing_time - start;
	return !tracks->wrong_clock;
}

bool tracks_passage(void *writer, const struct passage *given)
{
	struct passage *passage = &(struct passage){ 0 };
	struct tracks *tracks = writer;
	struct track *track;

	*passage = *given;
	if (!check_clock(tracks, given))
		passage->time_count = 0;
	tracks->has_trace |= passage->run_count > 0;
	if (passage->owner) {
		tracks->in_window = true;
		if (passage->time_count)
			tracks->window_on_perf_clock = passage->perf_clock;
		timeline_add_passage(&tracks->timeline, &tracks->window, passage);
		return has_memory(tracks);
	}
	track = track_of(tracks, &passage->thread, passage->cpu);
	if (!track)
		return has_memory(tracks);
	/* Open calls end where the trace did, and not where it goes on. */
	if (passage->link == LINK_START || passage->link == LINK_GAP)
		end_calls(tracks, track);
	timeline_add_passage(&tracks->timeline, &track->flow, passage);
	clock_time_passage(&track->clock, &tracks->timeline, passage);
	return draw_batch(tracks, track, track->clock.pace > 0);
}

static bool draw_window(struct tracks *tracks, struct track *track, const struct sample *sample,
			uint64_t *time)
{
	struct timeline *timeline = &tracks->timeline;

	tracks->in_window = false;
	/* Another input may have had full trace of a thread with the same ID. */
	end_calls(tracks, track);
	timeline_end_at_sample(timeline, &tracks->window, sample);
	*time = clock_time_window(&track->clock, timeline, sample, tracks->window_on_perf_clock);
	if (!has_memory(tracks) || !draw_batch(tracks, track, timeline->anchors.count > 0))
		return false;
	slices_begin(&tracks->slices, &track->stack, track->stack.begin);
	return true;
}

static bool spool_stack(struct tracks *tracks, const struct track *track,
			const struct sample *sample, uint64_t time)
{
	struct sampled_stack stack = {
		time, sample->period,
		sample->event->unit == UNIT_INSTRUCTIONS ? sample->period : tracks->slices.shortest,
		table_index(&tracks->list, track),
		(uint32_t)MIN(sample->caller_count + 1, TIMELINE_DEPTH_LIMIT)
	};
	struct labels *labels = &tracks->timeline.labels;
	size_t too_deep = sample->caller_count + 1 - stack.depth;

	tracks->timeline.too_deep += too_deep;
	text_add_bytes(&tracks->stacks.text, &stack, sizeof(stack));
	for (size_t i = sample->caller_count + 1; i-- > too_deep;) {
		uint32_t name,
			label = labels_find(labels, labels_frame_place(labels, sample, i), &name);

		text_add_bytes(&tracks->stacks.text, &label, sizeof(label));
	}
	return spool_drain(&tracks->spool, &tracks->stacks, tracks->output->error);
}

bool tracks_sample(void *writer, const struct sample *sample)
{
	struct tracks *tracks = writer;
	struct track *track = track_of(tracks, &sample->thread, sample->cpu);
	uint32_t name, leaf = labels_find(&tracks->timeline.labels, sample->leaf.place, &name);
	uint64_t time;

	if (!has_memory(tracks) || !track)
		return false;
	if (!tracks->in_window)
		time = clock_time_sample(&track->clock, sample);
	else if (!draw_window(tracks, track, sample, &time))
		return false;
	if (tracks->timeline.is_listing)
		return drain(tracks);
	if (!tracks->has_trace && !spool_stack(tracks, track, sample, time))
		return false;
	slices_sample(&tracks->slices, &track->stack, sample, leaf, time);
	return drain(tracks);
}

/*
 * A stack stands for the time since the thread's previous sample, or for its period in nanoseconds
 * if the thread seems to have slept. Frames that two stacks in a row share become one slice.
 */
static void draw_stack(struct tracks *tracks, const struct sampled_stack *stack,
		       struct reader *labels)
{
	struct track *track = track_at(tracks, stack->track);
	uint64_t start = stack->time - MIN(stack->period, stack->time);
	const struct labels *known = &tracks->timeline.labels;
	bool shared = true;

	if (start > track->clock.now && start - track->clock.now > stack->period) {
		close_down_to(tracks, track, 0);
		track->clock.now = MAX(track->clock.now, start);
	} else if (!track->stack.open.count) {
		track->clock.now = MAX(track->clock.now, start);
	}
	for (size_t i = 0; i < stack->depth; i++) {
		uint32_t label = read_u32(labels);

		shared = shared && i < track->stack.open.count &&
			 labels_at(known, track->stack.open.items[i].slice.label)->name ==
				 labels_at(known, label)->name;
		if (shared)
			continue;
		close_down_to(tracks, track, i);
		slices_open(&tracks->slices, &track->stack, label,
			    (struct track_point){ track->clock.now, track->instructions },
			    TIMING_SAMPLED);
	}
	close_down_to(tracks, track, stack->depth);
	track->clock.now = MAX(track->clock.now + 1, stack->time);
	track->instructions += stack->instructions;
}

static bool draw_stacks(void *writer, const char *bytes, size_t size)
{
	struct reader reader = reader_of(bytes, size);
	struct tracks *tracks = writer;
	struct sampled_stack stack;
	const uint8_t *stored;

	while ((stored = read_bytes(&reader, sizeof(stack)))) {
		memcpy(&stack, stored, sizeof(stack));
		draw_stack(tracks, &stack, &reader);
		if (!drain(tracks))
			return false;
	}
	return true;
}

static void name_track(struct tracks *tracks, const struct track *track, struct table *processes)
{
	size_t known = processes->count;
	const char *comm = track->comm ? track->comm : "", *process = NULL;
	char name[128];

	if (track->tid > CPU_TRACK_BASE)
		snprintf(name, sizeof(name), "%.64s (CPU %d)", comm,
			 track->tid - CPU_TRACK_BASE - 1);
	tracks->timeline.failed |= !table_intern(processes, &(int64_t){ track->pid });
	if (processes->count > known) {
		/* The main thread has the latest name, if the process called exec. */
		const struct track *leader =
			table_find(&tracks->list, (int32_t[]){ track->pid, track->pid });

		process = (leader ? leader : track)->process_comm;
		process = process ? process : comm;
	}
	tracks->slices.encoder->name(tracks->slices.state, &track->stack.track,
				     track->tid > CPU_TRACK_BASE ? name : comm, process);
}

static struct slice_stack *stack_of(void *tracks, uint32_t number)
{
	return &track_at(tracks, number)->stack;
}

static bool end_tracks(struct tracks *tracks)
{
	struct table processes = SET_OF(int64_t);
	bool written;

	for (size_t i = 0; i < tracks->list.count; i++) {
		struct track *track = track_at(tracks, i);

		end_calls(tracks, track);
		slices_begin(&tracks->slices, &track->stack, (struct track_point){ 0 });
	}
	written = drain(tracks) &&
		  (!tracks->limit || slice_limit_draw(tracks->limit, &tracks->slices, stack_of,
						      tracks, tracks->output));
	for (size_t i = 0; written && i < tracks->list.count; i++) {
		name_track(tracks, track_at(tracks, i), &processes);
		written = drain(tracks);
	}
	table_free(&processes);
	return written;
}

static void add_notes(const struct tracks *tracks)
{
	struct notes *notes = tracks->output->notes;
	bool is_listing = tracks->timeline.is_listing;
	const char *untimed =
		is_listing ? "the calls have no times"
			   : "the lengths of slices are estimated from instruction counts";

	if (tracks->slices.too_short)
		notes_add(notes, NOTE_HINT, "short-calls",
			  "%" PRIu64 " calls were left out, since they are shorter than "
			  "--min-duration %" PRIu64 "%s",
			  tracks->slices.too_short, tracks->slices.shortest,
			  tracks->slices.by_instructions ? "i" : "ns");
	if (tracks->timeline.too_deep)
		notes_add(notes, NOTE_WARNING, "depth-limit",
			  "%" PRIu64 " calls were left out, since %s shows only %" PRIu32 " levels",
			  tracks->timeline.too_deep, is_listing ? "the list" : "Perfetto",
			  tracks->timeline.depth_limit);
	if (tracks->wrong_clock)
		notes_add(notes, NOTE_WARNING, "timestamp-rate",
			  "the trace's timestamps tick faster than the recording's clock allows, "
			  "so %s",
			  untimed);
	else if (tracks->foreign_clock)
		notes_add(notes, NOTE_HINT, "timestamp-rate",
			  "the recording does not say that its timestamps are virtual time, so all "
			  "%s may be too long or too short by one factor",
			  is_listing ? "times" : "slices");
	else if (tracks->slices.has_estimates)
		notes_add(notes, NOTE_HINT, "estimated-time",
			  "the trace has no timestamps, so %s; for real times, record with -T -e "
			  "cs_etm/timestamp=1/u",
			  untimed);
	if (!tracks->has_trace)
		notes_add(notes, NOTE_HINT, "sampled-stacks",
			  "no trace was decoded, so the slices show sampled stacks, not calls");
}

bool tracks_finish(void *writer)
{
	struct tracks *tracks = writer;
	const struct output *output = tracks->output;

	if (!tracks->has_trace && !tracks->stacks.text.count && !tracks->stacks.chunks.count)
		return fail(output->error, ERROR_EMPTY,
			    tracks->timeline.is_listing
				    ? "no trace was decoded, and samples alone do not show calls; "
				      "`auxprof info` says what the recording holds"
				    : "there are no samples and no decoded instructions to draw");
	if ((!tracks->has_trace &&
	     !spool_replay(&tracks->spool, &tracks->stacks, draw_stacks, tracks, output->error)) ||
	    !end_tracks(tracks))
		return false;
	add_notes(tracks);
	return images_check(output->profile->images, output->error) &&
	       tracks->slices.encoder->finish(tracks->slices.state);
}
