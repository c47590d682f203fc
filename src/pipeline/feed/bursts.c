#include "pipeline/feed/bursts.h"

/* A CPU that has gone idle must not keep every later sample waiting. */
enum {
	MEMORY_BUDGET = 64 << 20
};

void bursts_init(struct bursts *bursts)
{
	*bursts = (struct bursts){ .streams = TABLE_OF(struct burst_stream, model) };
}

void bursts_free(struct bursts *bursts)
{
	table_each(struct burst_stream, stream, &bursts->streams) {
		bursts->unclaimed_bytes += stream->bytes.count - stream->used;
		array_free(&stream->bytes);
		array_free(&stream->segments);
	}
	table_free(&bursts->streams);
	array_each(sample, &bursts->samples)
		free((void *)sample->body.at);
	array_free(&bursts->samples);
	array_free(&bursts->survey.timestamps);
}

bool bursts_add_sample(struct bursts *bursts, const struct perf_record *sample)
{
	uint8_t *body = array_reserve(&bursts->samples, 1) ? malloc(sample->body.left + 1) : NULL;
	struct perf_record *copy;

	if (!body)
		return false;
	copy = &bursts->samples.items[bursts->samples.count++];
	*copy = *sample;
	memcpy(body, sample->body.at, sample->body.left);
	perf_record_move(copy, body);
	copy->body = reader_of(body, sample->body.left);
	bursts->memory += sizeof(*sample) + sample->body.left;
	return true;
}

static void drop_used(struct burst_stream *stream)
{
	if (!stream->used)
		return;
	array_drop_first(&stream->bytes, stream->used);
	array_drop_first(&stream->segments, stream->used_segments);
	stream->used = stream->used_segments = 0;
}

bool bursts_add_trace(struct bursts *bursts, const struct window *window)
{
	size_t size = window->handover ? window->handover : window->size, stamp = 0;
	size_t first = sync_find(window->unit, window->bytes, size, 0);
	struct burst_stream *stream;

	bursts->per_thread = window->owner == OWNER_THREAD;
	stream = table_intern(&bursts->streams,
			      &(int64_t){ bursts->per_thread ? window->tid : window->cpu });
	if (!stream || !survey_window(window, &bursts->survey))
		return false;
	drop_used(stream);
	stream->model = *window;
	if (!window->handover)
		stream->read_until = window->moment.latest;
	bursts->unclaimed_bytes += first;
	for (size_t at = first, next; at < size; at = next) {
		const struct timestamp *stamps = bursts->survey.timestamps.items;

		next = sync_find(window->unit, window->bytes, size, at + 1);
		while (stamp < bursts->survey.timestamps.count && stamps[stamp].offset < at)
			stamp++;
		if (window->perf_clock && stamp < bursts->survey.timestamps.count &&
		    stamps[stamp].offset < next)
			stream->last_time = perf_clock_time(&window->clock, stamps[stamp].ticks);
		if (!stream->last_time || bursts->memory > 2 * (size_t)MEMORY_BUDGET) {
			bursts->unclaimed_bytes += next - at;
			continue;
		}
		if (!array_reserve(&stream->bytes, next - at) ||
		    !array_push(&stream->segments,
				(struct segment){ stream->last_time, next - at,
						  at == first && (window->after_loss || first) }))
			return false;
		memcpy(stream->bytes.items + stream->bytes.count, window->bytes + at, next - at);
		stream->bytes.count += next - at;
		bursts->memory += next - at;
	}
	return true;
}

void bursts_pass_over(struct bursts *bursts, const struct window *window)
{
	bursts->untimed_until = window->moment.latest;
}

static void take_burst(struct bursts *bursts, struct burst_stream *stream, uint64_t time,
		       struct window *window)
{
	*window = stream->model;
	window->bytes = stream->bytes.items + stream->used;
	window->size = window->handover = 0;
	window->moment.earliest = UINT64_MAX;
	for (; stream->used_segments < stream->segments.count &&
	       stream->segments.items[stream->used_segments].time <= time;
	     stream->used_segments++) {
		const struct segment *segment = &stream->segments.items[stream->used_segments];

		/* A decoder would run on across the loss, so only what follows it is kept. */
		if (segment->after_loss) {
			bursts->unclaimed_bytes += window->size;
			window->bytes += window->size;
			window->size = 0;
		}
		window->size += segment->size;
		window->moment.earliest = MIN(window->moment.earliest, segment->time);
		stream->used += segment->size;
		bursts->memory -= segment->size;
	}
}

/* Frees the samples that have been handed out, once they are the greater part. */
static void drop_samples(struct bursts *bursts)
{
	size_t waiting = bursts->samples.count - bursts->first_sample;

	if (bursts->first_sample <= waiting)
		return;
	for (size_t i = 0; i < bursts->first_sample; i++)
		free((void *)bursts->samples.items[i].body.at);
	array_drop_first(&bursts->samples, bursts->first_sample);
	bursts->first_sample = 0;
}

const struct perf_record *bursts_next(struct bursts *bursts, bool ended, struct window *window)
{
	const struct perf_record *sample;

	drop_samples(bursts);
	if (bursts->first_sample == bursts->samples.count)
		return NULL;
	sample = &bursts->samples.items[bursts->first_sample];
	*window = (struct window){ 0 };
	if (sample->event->aux_pause) {
		struct burst_stream *stream =
			table_find(&bursts->streams,
				   &(int64_t){ bursts->per_thread ? sample->tid : sample->cpu });

		if (!ended && bursts->memory < MEMORY_BUDGET &&
		    (bursts->streams.count || bursts->untimed_until <= sample->stamp) &&
		    (!stream || stream->read_until <= sample->stamp))
			return NULL;
		if (stream && stream->segments.count)
			take_burst(bursts, stream, sample->time, window);
	}
	bursts->first_sample++;
	bursts->memory -= sizeof(*sample) + sample->body.left;
	return sample;
}

bool bursts_take_rest(struct bursts *bursts, struct window *window)
{
	table_each(struct burst_stream, stream, &bursts->streams) {
		if (stream->used_segments == stream->segments.count)
			continue;
		take_burst(bursts, stream, UINT64_MAX, window);
		window->after_loss = true;
		return true;
	}
	return false;
}

uint64_t bursts_oldest_stamp(const struct bursts *bursts)
{
	return bursts->first_sample < bursts->samples.count
		       ? bursts->samples.items[bursts->first_sample].stamp
		       : UINT64_MAX;
}
