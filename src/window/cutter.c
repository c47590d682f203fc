#include "window/cutter.h"

enum {
	READ_SIZE = 64 << 10,
	/* Sizes do not depend on -j, so neither does the result. */
	WINDOW_SIZE = 128 << 10,
	HANDOVER_SIZE = 256,
	/* Splitting costs a few branches where a decoder cannot hand over, so it is rarer. */
	LOSSY_WINDOW_SIZE = 8 << 20,
	MAX_WINDOW_SIZE = 16 << 20,
};

static bool is_raw(const struct cutter *cutter)
{
	return cutter->stretch.flags & AUX_RAW || cutter->units->kind == TRACE_SPE;
}

static const struct trace_unit *unit_of(const struct cutter *cutter, unsigned id)
{
	return id ? trace_units_by_id(cutter->units, cutter->stretch.cpu, id)
		  : trace_units_by_cpu(cutter->units, cutter->stretch.cpu);
}

/* Where the next window is to begin, or 0 if the stream is not ready to be cut. */
static size_t find_cut(struct cutter *cutter, unsigned id, const struct trace_unit *unit)
{
	const struct byte_stream *stream = &cutter->deframer.streams[id];
	size_t smallest = unit_can_hand_over(unit) ? WINDOW_SIZE : LOSSY_WINDOW_SIZE, usable, cut;

	if (unit->protocol == PROTOCOL_SPE)
		return stream->count;
	if (stream->count < smallest + HANDOVER_SIZE)
		return 0;
	usable = stream->count - HANDOVER_SIZE;
	cut = sync_find(unit, stream->items, usable, MAX(smallest, cutter->searched[id]));
	cutter->searched[id] = usable - sync_size(unit);
	return cut < usable || cut >= MAX_WINDOW_SIZE ? cut : 0;
}

static bool cut_stream(struct cutter *cutter, unsigned id, struct window *window)
{
	struct byte_stream *stream = &cutter->deframer.streams[id];
	const struct stretch *stretch = &cutter->stretch;
	const struct trace_unit *unit;
	size_t cut;

	if (cutter->handed_out[id]) {
		array_drop_first(stream, cutter->handed_out[id]);
		cutter->handed_out[id] = cutter->searched[id] = 0;
	}
	if (!stream->count)
		return false;
	unit = unit_of(cutter, id);
	if (!unit) {
		cutter->orphan_bytes += stream->count;
		stream->count = 0;
		return false;
	}
	cut = cutter->draining ? stream->count : find_cut(cutter, id, unit);
	if (!cut)
		return false;
	*window = (struct window){ .bytes = stream->items,
				   .size = cut,
				   .unit = unit,
				   .moment = stretch->moment,
				   .owner = stretch->owner,
				   .pid = stretch->pid,
				   .tid = stretch->tid,
				   .cpu = id ? unit->cpu : stretch->cpu,
				   .position = stretch->position,
				   .after_loss = cutter->stream_after_loss[id] };
	if (cut < stream->count && unit_can_hand_over(unit)) {
		window->handover = cut;
		window->size += HANDOVER_SIZE;
	}
	/* A shared sink holds the trace of other CPUs, of which this record says nothing. */
	if (stretch->owner == OWNER_TASK && window->cpu != stretch->cpu) {
		window->owner = OWNER_ANY;
		window->pid = window->tid = -1;
	}
	window->before_loss =
		cutter->draining && (cutter->loss_follows || stretch->flags & AUX_TRUNCATED);
	cutter->stream_after_loss[id] = false;
	cutter->handed_out[id] = cut;
	return true;
}

static void note_loss(struct cutter *cutter)
{
	memset(cutter->stream_after_loss, true, sizeof(cutter->stream_after_loss));
	cutter->deframer.id = 0;
	cutter->deframer.id_seen = false;
}

static bool split_frames(struct cutter *cutter)
{
	struct byte_stream *input = &cutter->input;
	size_t used = deframe(&cutter->deframer, input->items + cutter->input_used,
			      input->count - cutter->input_used, &cutter->loss_follows);

	cutter->input_used += used;
	cutter->draining = cutter->loss_follows;
	return used != SIZE_MAX || fail_memory(cutter->error);
}

static bool read_more(struct cutter *cutter)
{
	struct byte_stream *to = is_raw(cutter) ? &cutter->deframer.streams[0] : &cutter->input;
	size_t unsplit = cutter->input.count - cutter->input_used;
	struct extent *bytes = &cutter->taken;

	if (unsplit >= FRAME_SIZE)
		return split_frames(cutter);
	if (!bytes->size && !stretches_take(cutter->stretches, &cutter->stretch, READ_SIZE, bytes))
		cutter->in_stretch = false;
	cutter->loss_follows = cutter->in_stretch && cutter->stretch.after_loss;
	cutter->draining = cutter->loss_follows || !cutter->in_stretch;
	cutter->stretch.after_loss = false;
	if (cutter->draining) {
		cutter->input.count = cutter->input_used = 0;
		return true;
	}
	if (cutter->input_used) {
		memmove(cutter->input.items, cutter->input.items + cutter->input_used, unsplit);
		cutter->input.count = unsplit;
		cutter->input_used = 0;
	}
	if (!array_reserve(to, bytes->size))
		return fail_memory(cutter->error);
	if (!perf_file_read(cutter->file, bytes->part, bytes->position, to->items + to->count,
			    (size_t)bytes->size))
		return false;
	to->count += (size_t)bytes->size;
	bytes->size = 0;
	return true;
}

bool cutter_next(struct cutter *cutter, struct window *window)
{
	for (;;) {
		if (cutter->in_stretch || cutter->draining)
			for (unsigned ids = is_raw(cutter) ? 1 : TRACE_ID_COUNT;
			     cutter->next_id < ids; cutter->next_id++)
				if (cut_stream(cutter, cutter->next_id, window))
					return true;
		if (cutter->draining && cutter->loss_follows)
			note_loss(cutter);
		cutter->draining = false;
		cutter->next_id = 0;
		if (!cutter->in_stretch) {
			if (!stretches_next(cutter->stretches, &cutter->stretch))
				return false;
			cutter->in_stretch = true;
			cutter->deframer.id = 0;
			cutter->deframer.id_seen = false;
		}
		if (!read_more(cutter))
			return false;
	}
}

void cutter_sweep(struct cutter *cutter)
{
	const struct table *buffers = &cutter->stretches->buffers;

	if (!perf_file_wants_sweep(cutter->file))
		return;
	table_each(const struct aux_buffer, buffer, buffers) {
		for (size_t at = buffer->first_extent; at < buffer->extents.count; at++) {
			const struct extent *extent = &buffer->extents.items[at];
			uint64_t used =
				MIN(MAX(buffer->used_until, extent->offset) - extent->offset,
				    extent->size);

			if (used < extent->size)
				perf_file_keep(cutter->file, extent->position + used,
					       extent->size - used);
		}
	}
	perf_file_sweep(cutter->file);
}

void cutter_free(struct cutter *cutter)
{
	array_free(&cutter->input);
	deframer_free(&cutter->deframer);
}
