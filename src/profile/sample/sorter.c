#include "profile/sample/sorter.h"

enum {
	WRITE_SIZE = 128 << 10
};

static bool flush(struct sorter *sorter, struct error *error)
{
	size_t size = sorter->unwritten.count;

	sorter->unwritten.count = 0;
	return sorter->unwritten.failed
		       ? fail_memory(error)
		       : scratch_append(&sorter->file, sorter->unwritten.items, size, error);
}

static bool queue_run(struct sorter *sorter, uint64_t time, uint64_t position, struct error *error)
{
	return queue_push(&sorter->runs,
			  (struct queued_record){ .time = time, .position = position }, NULL) ||
	       fail_memory(error);
}

/* Its names and its event outlast the input, so their pointers are stored as they are. */
bool sorter_add(struct sorter *sorter, const struct sample *sample, struct error *error)
{
	struct text *text = &sorter->unwritten;

	if ((!sorter->runs.heap.count || sample->time < sorter->last_time) &&
	    !queue_run(sorter, sample->time, sorter->file.size + text->count, error))
		return false;
	sorter->last_time = sample->time;
	text_add_bytes(text, sample, sizeof(*sample));
	text_add_bytes(text, sample->callers, sample->caller_count * sizeof(*sample->callers));
	text_add_bytes(text, sample->branches, sample->branch_count * sizeof(*sample->branches));
	return text->count < WRITE_SIZE || flush(sorter, error);
}

static bool take(struct sorter *sorter, uint64_t *position, void *bytes, size_t size,
		 struct error *error)
{
	*position += size;
	return scratch_read(&sorter->file, *position - size, bytes, size, error);
}

static bool take_history(struct sorter *sorter, uint64_t *position, struct sample *sample,
			 struct error *error)
{
	if (!array_reserve(&sorter->callers, sample->caller_count) ||
	    !array_reserve(&sorter->branches, sample->branch_count))
		return fail_memory(error);
	sample->callers = sorter->callers.items;
	sample->branches = sorter->branches.items;
	return take(sorter, position, sorter->callers.items,
		    sample->caller_count * sizeof(*sample->callers), error) &&
	       take(sorter, position, sorter->branches.items,
		    sample->branch_count * sizeof(*sample->branches), error);
}

bool sorter_drain(struct sorter *sorter, bool (*write)(void *context, const struct sample *sample),
		  void *context, struct error *error)
{
	const struct record_queue *runs = &sorter->runs;

	if ((sorter->unwritten.count || sorter->unwritten.failed) && !flush(sorter, error))
		return false;
	while (runs->heap.count) {
		struct queued_record run = queue_pop(&sorter->runs);
		struct sample sample;

		for (uint64_t position = run.position; position < sorter->file.size;
		     run.position = position) {
			if (!take(sorter, &position, &sample, sizeof(sample), error))
				return false;
			/* An earlier time begins the next run, which has its own entry. */
			if (sample.time < run.time)
				break;
			if (sample.time > run.time && runs->heap.count &&
			    sample.time >= runs->heap.items->time) {
				if (!queue_run(sorter, sample.time, run.position, error))
					return false;
				break;
			}
			run.time = sample.time;
			if (!take_history(sorter, &position, &sample, error) ||
			    !write(context, &sample))
				return false;
		}
	}
	return true;
}

void sorter_free(struct sorter *sorter)
{
	scratch_close(&sorter->file);
	text_free(&sorter->unwritten);
	queue_free(&sorter->runs);
	array_free(&sorter->callers);
	array_free(&sorter->branches);
}
