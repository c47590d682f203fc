#include "perf/input/stream.h"

enum {
	BLOCK_SIZE = 256 << 10,
	/* perf's rounds on a large machine are this long, and two must be kept. */
	MAX_BLOCKS_IN_MEMORY = (512 << 20) / BLOCK_SIZE,
	SWEEP_INTERVAL = 4 << 20
};

static struct stream_block *block_at(const struct stream *stream, uint64_t offset)
{
	uint64_t index = offset / BLOCK_SIZE - stream->first_block;

	return index < stream->blocks.count ? &stream->blocks.items[index] : NULL;
}

static bool move_to_scratch(struct stream *stream, struct stream_block *block, struct error *error)
{
	bool reuses = stream->free_offsets.count;
	uint64_t offset = reuses ? stream->free_offsets.items[--stream->free_offsets.count]
				 : stream->scratch.size;

	if (reuses ? !scratch_overwrite(&stream->scratch, offset, block->bytes, BLOCK_SIZE, error)
		   : !scratch_append(&stream->scratch, block->bytes, BLOCK_SIZE, error))
		return false;
	free(block->bytes);
	*block = (struct stream_block){ .scratch_offset = offset + 1 };
	stream->blocks_in_memory--;
	return true;
}

/* NOLINTBEGIN(clang-analyzer-core.NullDereference): a block in memory is in the array */
static bool add_block(struct stream *stream, struct error *error)
{
	uint8_t *bytes;

	if (stream->blocks_in_memory >= MAX_BLOCKS_IN_MEMORY &&
	    array_last(&stream->blocks)->bytes &&
	    !move_to_scratch(stream, array_last(&stream->blocks), error))
		return false;
	if (!array_reserve(&stream->blocks, 1) || !(bytes = malloc(BLOCK_SIZE)))
		return fail_memory(error);
	stream->blocks.items[stream->blocks.count++] = (struct stream_block){ .bytes = bytes };
	stream->blocks_in_memory++;
	return true;
}
/* NOLINTEND(clang-analyzer-core.NullDereference) */

bool stream_fill(struct stream *stream, uint64_t size, struct error *error)
{
	while (stream->size < size && !stream->ended) {
		size_t used = stream->size % BLOCK_SIZE;
		ssize_t step;

		if (!block_at(stream, stream->size) && !add_block(stream, error))
			return false;
		step = stream->inflow.read(stream->inflow.context,
					   array_last(&stream->blocks)->bytes + used,
					   BLOCK_SIZE - used, error);
		if (step < 0)
			return false;
		if (stream->hasher && step)
			hasher_add(stream->hasher, array_last(&stream->blocks)->bytes + used,
				   (size_t)step);
		stream->ended = !step;
		stream->size += (uint64_t)step;
	}
	return true;
}

bool stream_read(const struct stream *stream, uint64_t offset, void *bytes, size_t size,
		 struct error *error)
{
	for (size_t done = 0, step; done < size; done += step) {
		const struct stream_block *block = block_at(stream, offset + done);
		size_t skipped = (offset + done) % BLOCK_SIZE;

		step = MIN(size - done, BLOCK_SIZE - skipped);
		if (!block || (!block->bytes && !block->scratch_offset))
			return fail(error, ERROR_INPUT,
				    "a stream refers back to bytes that have passed; save it to a "
				    "file first");
		if (block->bytes)
			memcpy((char *)bytes + done, block->bytes + skipped, step);
		else if (!scratch_read(&stream->scratch, block->scratch_offset - 1 + skipped,
				       (char *)bytes + done, step, error))
			return false;
	}
	return true;
}

bool stream_wants_sweep(const struct stream *stream)
{
	return stream->size - stream->swept_size >= SWEEP_INTERVAL;
}

void stream_keep(struct stream *stream, uint64_t offset, uint64_t size)
{
	for (uint64_t at = offset - offset % BLOCK_SIZE; at < offset + size; at += BLOCK_SIZE)
		if (block_at(stream, at))
			block_at(stream, at)->needed = true;
}

void stream_sweep(struct stream *stream)
{
	size_t dropped = 0;

	stream->swept_size = stream->size;
	stream_keep(stream, stream->size, 1);
	array_each(block, &stream->blocks) {
		/* Without memory to list it, its room in the file is merely not used again. */
		if (!block->needed && block->scratch_offset)
			(void)array_push(&stream->free_offsets, block->scratch_offset - 1);
		if (!block->needed) {
			stream->blocks_in_memory -= block->bytes != NULL;
			free(block->bytes);
			*block = (struct stream_block){ 0 };
			dropped += block == stream->blocks.items + dropped;
		}
		block->needed = false;
	}
	stream->first_block += dropped;
	array_drop_first(&stream->blocks, dropped);
}

void stream_free(struct stream *stream)
{
	array_each(block, &stream->blocks)
		free(block->bytes);
	array_free(&stream->blocks);
	array_free(&stream->free_offsets);
	scratch_close(&stream->scratch);
}
