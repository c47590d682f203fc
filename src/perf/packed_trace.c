#include "perf/packed_trace.h"

#include "base/io/unzstd.h"
#include "perf/perf_internal.h"

#include <inttypes.h>

enum {
	MEMORY_BUDGET = 256 << 20,
	FIRST_WORK = 1 << 30,
	/* Beyond that. Trace packs to a tenth or so, and is unpacked twice. */
	WORK_PER_BYTE = 4096
};

static void make_room(struct packed_trace *trace)
{
	size_t held = 0;

	for (size_t i = 0; i < UNPACKED_FRAMES; i++) {
		held += trace->slots[i].bytes.capacity;
		if (held <= MEMORY_BUDGET)
			continue;
		text_free(&trace->slots[i].bytes);
		trace->slots[i].number = 0;
	}
}

/* NULL on an error. */
static const struct text *unpack(struct packed_trace *trace, const struct source *source,
				 size_t index, const char **fault, struct error *error)
{
	const struct packed_frame *frame = &trace->frames.items[index];
	struct unpacked_frame *slot = &trace->slots[frame->slot];
	uint8_t *packed;

	if (slot->number == index + 1)
		return &slot->bytes;
	if (trace->work / WORK_PER_BYTE > source->size + FIRST_WORK / WORK_PER_BYTE) {
		error_set(error, ERROR_INPUT,
			  "%s: by byte %" PRIu64 ", its trace expands past the limit of %d bytes "
			  "for each byte of the file",
			  source->name, frame->position, WORK_PER_BYTE);
		return NULL;
	}
	make_room(trace);
	slot->number = 0;
	packed = malloc(frame->packed_size);
	if (packed && source_read(source, frame->position, packed, frame->packed_size, error)) {
		*fault = unzstd(reader_of(packed, frame->packed_size), MAX_EXPANSION, &slot->bytes);
		slot->number = index + 1;
		trace->work += slot->bytes.count + frame->packed_size;
	}
	if (!packed || slot->bytes.failed)
		(void)fail_memory(error);
	free(packed);
	return error->kind == ERROR_NONE ? &slot->bytes : NULL;
}

bool packed_trace_add(struct packed_trace *trace, const struct source *source,
		      struct perf_record *record, struct notes *notes, struct error *error)
{
	struct packed_frame frame = { record->position, MIN(record->auxtrace.size, MAX_EXPANSION),
				      .slot = (uint32_t)record->auxtrace.cpu % UNPACKED_FRAMES };
	const char *fault = NULL;
	const struct text *bytes;

	if (!array_push(&trace->frames, frame))
		return fail_memory(error);
	if (!(bytes = unpack(trace, source, trace->frames.count - 1, &fault, error)))
		return false;
	if (fault && !trace->has_damage)
		notes_add(notes, NOTE_LOSS, "damaged-record",
			  "%s: the trace at byte %" PRIu64
			  " %s; the rest of it is not used, nor that of any other such record",
			  source->name, frame.position, fault);
	trace->has_damage |= fault != NULL;
	record->auxtrace.size = array_last(&trace->frames)->size = bytes->count;
	return true;
}

bool packed_trace_read(struct packed_trace *trace, const struct source *source, size_t frame,
		       uint64_t position, void *bytes, size_t size, struct error *error)
{
	uint64_t offset = position - trace->frames.items[frame].position;
	const struct text *unpacked = unpack(trace, source, frame, &(const char *){ NULL }, error);

	if (!unpacked)
		return false;
	if (unpacked->count != trace->frames.items[frame].size ||
	    !range_fits(offset, size, unpacked->count))
		return fail(error, ERROR_INPUT, "%s: changed while it was read", source->name);
	memcpy(bytes, unpacked->items + offset, size);
	return true;
}

void packed_trace_free(struct packed_trace *trace)
{
	for (size_t i = 0; i < UNPACKED_FRAMES; i++)
		text_free(&trace->slots[i].bytes);
	array_free(&trace->frames);
	*trace = (struct packed_trace){ 0 };
}
