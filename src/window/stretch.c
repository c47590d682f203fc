#include "window/stretch.h"

/* When a buffer's bytes never come, its stretches must not hold up the others for ever. */
enum {
	MAX_WAITING = 1 << 16,
	AUXTRACE_ALIGNMENT = 8
};

void stretches_init(struct stretches *stretches, bool timed)
{
	*stretches = (struct stretches){ .buffers = TABLE_OF(struct aux_buffer, extents),
					 .timed = timed };
}

void stretches_free(struct stretches *stretches)
{
	table_each(struct aux_buffer, entry, &stretches->buffers)
		array_free(&entry->extents);
	table_free(&stretches->buffers);
	array_free(&stretches->waiting);
}

static uint64_t buffer_key(int32_t cpu, int32_t tid)
{
	return cpu >= 0 ? (uint64_t)cpu : UINT64_C(1) << 32 | (uint32_t)tid;
}

static struct aux_buffer *get_buffer(struct stretches *stretches, int32_t cpu, int32_t tid)
{
	size_t count = stretches->buffers.count;
	struct aux_buffer *buffer =
		table_intern(&stretches->buffers, &(uint64_t){ buffer_key(cpu, tid) });

	if (stretches->buffers.count > count) {
		buffer->cpu = cpu;
		buffer->tid = tid;
		buffer->open_since = UINT64_MAX;
	}
	return buffer;
}

static bool add_extent(struct stretches *stretches, const struct perf_record *record)
{
	const struct perf_auxtrace *auxtrace = &record->auxtrace;
	struct aux_buffer *buffer = get_buffer(stretches, auxtrace->cpu, auxtrace->tid);
	struct extent extent = { auxtrace->offset,
				 MIN(auxtrace->size, UINT64_MAX - auxtrace->offset),
				 record->position, record->part };

	stretches->per_thread |= auxtrace->cpu < 0;
	stretches->cpu_wide |= auxtrace->cpu >= 0 && auxtrace->tid == -1;
	stretches->totals.bytes += extent.size;
	stretches->totals.extents++;
	if (buffer && buffer->first_extent == buffer->extents.count)
		buffer->first_extent = buffer->extents.count = 0;
	return buffer && (!extent.size || array_push(&buffer->extents, extent));
}

static bool add_stretch(struct stretches *stretches, const struct perf_record *record)
{
	const struct perf_aux *aux = &record->aux;
	struct aux_buffer *buffer = get_buffer(stretches, record->cpu, record->tid);
	struct stretch stretch = { .start = aux->offset,
				   .end = aux->offset + MIN(aux->size, UINT64_MAX - aux->offset),
				   .flags = aux->flags,
				   .position = record->position,
				   .moment.latest = record->stamp,
				   .pid = record->pid,
				   .tid = record->tid,
				   .cpu = record->cpu };

	if (!buffer)
		return false;
	if (aux->flags & AUX_OVERWRITE) {
		stretch.start = aux->offset - MIN(aux->size, aux->offset);
		stretch.end = aux->offset;
	}
	stretch.moment.earliest =
		buffer->open_since != UINT64_MAX ? buffer->open_since : buffer->last_stamp;
	buffer->last_stamp = record->stamp;
	buffer->open_since = UINT64_MAX;
	stretches->totals.stretches += aux->size > 0;
	stretches->totals.truncated += aux->flags & AUX_TRUNCATED;
	if (stretches->first_waiting == stretches->waiting.count)
		stretches->first_waiting = stretches->past_round = stretches->waiting.count = 0;
	return array_push(&stretches->waiting, stretch);
}

bool stretches_add(struct stretches *stretches, const struct perf_record *record)
{
	struct aux_buffer *buffer;

	switch (record->type) {
	case RECORD_AUXTRACE:
		return add_extent(stretches, record);
	case RECORD_AUX:
		return add_stretch(stretches, record);
	case RECORD_ITRACE_START:
		buffer = get_buffer(stretches, record->cpu, record->task.tid);
		/* A second start with no AUX record in between does not end the trace of the first.
		 */
		if (buffer && buffer->open_since == UINT64_MAX)
			buffer->open_since = stretches->cpu_wide && buffer->last_stamp
						     ? buffer->last_stamp
						     : record->stamp;
		return buffer != NULL;
	case RECORD_SWITCH_CPU_WIDE:
		stretches->cpu_wide = true;
		return true;
	case RECORD_FINISHED_ROUND:
		stretches->past_round = stretches->waiting.count;
		return true;
	default:
		return true;
	}
}

bool stretches_end(struct stretches *stretches)
{
	stretches->ended = true;
	if (stretches->totals.stretches)
		return true;
	/* Old producers write no AUX records: each AUXTRACE record is then a stretch. */
	table_each(const struct aux_buffer, buffer, &stretches->buffers)
		array_each(extent, &buffer->extents)
			if (!array_push(&stretches->waiting,
					(struct stretch){ .start = extent->offset,
							  .end = extent->offset + extent->size,
							  .position = extent->position,
							  .moment.latest = UINT64_MAX,
							  .pid = -1,
							  .tid = buffer->tid,
							  .cpu = buffer->cpu }))
				return false;
	return true;
}

static bool has_arrived(const struct stretch *stretch)
{
	const struct aux_buffer *buffer = stretch->buffer;

	return stretch->start == stretch->end ||
	       (buffer && buffer->extents.count &&
		array_last(&buffer->extents)->offset + array_last(&buffer->extents)->size >=
			stretch->end);
}

bool stretches_next(struct stretches *stretches, struct stretch *stretch)
{
	size_t waiting = stretches->waiting.count - stretches->first_waiting;

	if (!waiting)
		return false;
	*stretch = stretches->waiting.items[stretches->first_waiting];
	stretch->buffer = table_find(
		&stretches->buffers,
		&(uint64_t){ buffer_key(stretches->per_thread ? -1 : stretch->cpu, stretch->tid) });
	/* With no time to sort by, the rest of its round can hold mappings that it needs. */
	if (!stretches->ended && waiting < MAX_WAITING &&
	    (!has_arrived(stretch) ||
	     (!stretches->timed && stretches->first_waiting >= stretches->past_round)))
		return false;
	stretches->first_waiting++;
	if (stretches->first_waiting > MAX(waiting, 1024)) {
		array_drop_first(&stretches->waiting, stretches->first_waiting);
		stretches->past_round -= MIN(stretches->past_round, stretches->first_waiting);
		stretches->first_waiting = 0;
	}
	stretch->owner = stretches->per_thread ? OWNER_THREAD
			 : stretches->cpu_wide ? OWNER_ANY
					       : OWNER_TASK;
	if (stretch->buffer) {
		stretch->after_loss = stretch->buffer->lost_tail;
		stretch->buffer->lost_tail = stretch->flags & AUX_TRUNCATED;
		stretch->start =
			MIN(MAX(stretch->start, stretch->buffer->used_until), stretch->end);
	}
	return true;
}

static void skip_missing(struct stretches *stretches, struct stretch *stretch, uint64_t until)
{
	if (until <= stretch->start)
		return;
	/* A snapshot is expected to have lost what was overwritten. */
	*(stretch->flags & AUX_OVERWRITE ? &stretches->totals.overwritten_bytes
					 : &stretches->totals.missing_bytes) +=
		until - stretch->start;
	stretch->start = until;
	stretch->after_loss = true;
}

/* perf pads the bytes of AUXTRACE, so that an extent can seem to reach into the next. */
static uint64_t extent_end(const struct aux_buffer *buffer, size_t index)
{
	const struct extent *extent = &buffer->extents.items[index];
	uint64_t end = extent->offset + extent->size;

	if (index + 1 < buffer->extents.count && extent[1].offset < end &&
	    end - extent[1].offset < AUXTRACE_ALIGNMENT)
		return extent[1].offset;
	return end;
}

bool stretches_take(struct stretches *stretches, struct stretch *stretch, size_t limit,
		    struct extent *bytes)
{
	struct aux_buffer *buffer = stretch->buffer;

	for (; stretch->start < stretch->end && buffer &&
	       buffer->first_extent < buffer->extents.count;
	     buffer->first_extent++) {
		const struct extent *extent = &buffer->extents.items[buffer->first_extent];
		uint64_t end = MIN(extent_end(buffer, buffer->first_extent), stretch->end);

		if (extent->offset >= stretch->end)
			break;
		if (end <= MAX(stretch->start, extent->offset))
			continue;
		skip_missing(stretches, stretch, extent->offset);
		*bytes = (struct extent){ stretch->start, MIN(end - stretch->start, limit),
					  extent->position + (stretch->start - extent->offset),
					  extent->part };
		buffer->used_until = stretch->start += bytes->size;
		stretches->totals.used_bytes += bytes->size;
		return true;
	}
	if (buffer && stretch->start < stretch->end)
		buffer->lost_tail = true;
	skip_missing(stretches, stretch, stretch->end);
	return false;
}

uint64_t stretches_oldest_stamp(const struct stretches *stretches)
{
	uint64_t oldest = UINT64_MAX;

	for (size_t i = stretches->first_waiting; i < stretches->waiting.count; i++)
		oldest = MIN(oldest, stretches->waiting.items[i].moment.earliest);
	table_each(const struct aux_buffer, buffer, &stretches->buffers) {
		oldest = MIN(oldest, buffer->open_since);
		if (stretches->cpu_wide)
			oldest = MIN(oldest, buffer->last_stamp);
	}
	return oldest;
}
