/*
 * pprof's format: a sample for each recorded one, and exact instruction counts for full trace.
 * Every sample has a value for every event, and the last input may bring a new event, so samples
 * wait in a spool until the end.
 */
#include "base/parallel.h"
#include "base/reader.h"
#include "output/spool.h"
#include "output/stacks/stacks_internal.h"
#include "output/writer.h"
#include "symbol/symbols.h"

enum {
	LABEL_LIMIT = 4,
	ROWS_PER_PART = 512,
};

/* A sample without its stack. */
struct row {
	uint64_t value, samples;
	uint32_t event, comm;
	int32_t pid, tid, cpu;
	uint32_t depth;
};

struct sample_labels {
	Pprof__Label list[LABEL_LIMIT];
	size_t count;
};

/* Where one thread packs samples. */
struct packer {
	_Alignas(64) struct text text;
	ARRAY(uint64_t) stack;
	ARRAY(int64_t) values;
};

struct event_use {
	const struct event *event; /* NULL if nothing has a value for it */
	uint64_t samples;
	bool exact; /* it counts the instructions of full trace */
	size_t column;
};

struct pprof {
	const struct output *output;
	struct outfile *file;
	struct partial_stacks partial;
	struct pprof_tables tables;
	struct spool spool;
	struct spool_stream rows; /* each is followed by its location IDs */
	ARRAY(struct event_use) events;
	size_t column_count;
	bool counts_samples; /* in the first column */
};

static void close_writer(void *writer)
{
	struct pprof *pprof = writer;

	outfile_close(pprof->file);
	pprof_tables_free(&pprof->tables);
	spool_stream_free(&pprof->rows);
	spool_close(&pprof->spool);
	array_free(&pprof->events);

	free(pprof);
}

static void *open_writer(const struct output *output)
{
	struct pprof *pprof = calloc(1, sizeof(*pprof));

	if (!pprof) {
		(void)fail_memory(output->error);
		return NULL;
	}
	pprof->output = output;
	pprof_tables_init(&pprof->tables, output->profile->images);
	pprof->file = outfile_open(output->path, OUTFILE_GZIP, output->error);
	if (pprof->file)
		return pprof;
	close_writer(pprof);
	return NULL;
}

static bool has_memory(const struct pprof *pprof)
{
	return !pprof->tables.failed || fail_memory(pprof->output->error);
}

static void use_event(struct pprof *pprof, const struct event *event, uint64_t samples)
{
	while (pprof->events.count <= event->index) {
		if (!array_push(&pprof->events, (struct event_use){ 0 })) {
			pprof->tables.failed = true;
			return;
		}
	}
	pprof->events.items[event->index].event = event;
	pprof->events.items[event->index].samples += samples;
	pprof->events.items[event->index].exact |= !samples;
}

static struct row row_of(struct pprof *pprof, const struct thread_name *thread)
{
	if (!thread)
		return (struct row){ .pid = -1, .tid = -1, .cpu = -1 };
	return (struct row){ .comm = pprof_string(&pprof->tables, thread->comm),
			     .pid = thread->pid,
			     .tid = thread->tid,
			     .cpu = -1 };
}

static bool spool_sample(void *writer, const struct sample *sample)
{
	struct pprof *pprof = writer;
	struct row row = row_of(pprof, &sample->thread);
	place_t place = sample->leaf.place;

	row.value = sample->period;
	row.samples = 1;
	row.event = sample->event->index;
	row.cpu = sample->cpu;
	row.depth = (uint32_t)sample->caller_count + 1;
	partial_stacks_count(&pprof->partial, sample, true);
	use_event(pprof, sample->event, 1);
	text_add_bytes(&pprof->rows.text, &row, sizeof(row));
	for (size_t i = 0; i < row.depth; i++) {
		uint32_t location;

		if (i)
			place = place_of_call(pprof->tables.images, sample->callers[i - 1].place,
					      place);
		location = pprof_location(&pprof->tables, place);
		text_add_bytes(&pprof->rows.text, &location, sizeof(location));
	}
	return has_memory(pprof) && spool_drain(&pprof->spool, &pprof->rows, pprof->output->error);
}

static struct sample_labels labels_of(struct pprof *pprof, const struct row *row)
{
	static const char *const keys[] = { "pid", "tid", "cpu" };
	const int32_t numbers[] = { row->pid, row->tid, row->cpu };
	struct sample_labels labels = { .count = 0 };

	for (size_t i = 0; i < LABEL_LIMIT; i++)
		labels.list[i] = (Pprof__Label)PPROF__LABEL__INIT;
	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		Pprof__Label *label = &labels.list[labels.count];

		if (numbers[i] < 0)
			continue;
		/* pprof drops a 0 that has no unit. */
		label->key = label->unit = pprof_string(&pprof->tables, keys[i]);
		label->number = numbers[i];
		labels.count++;
	}
	if (row->comm) {
		labels.list[labels.count].key = pprof_string(&pprof->tables, "comm");
		labels.list[labels.count++].text = row->comm;
	}
	return labels;
}

/* Adds to the packer's text a sample with the packer's stack. */
static void pack_sample(const struct pprof *pprof, struct packer *packer, const struct row *row,
			struct sample_labels *labels)
{
	/* Finding the exact size first would take as long as the packing. */
	enum {
		LONGEST_NUMBER = 10,
		LONGEST_REST = 256
	};
	char *at = text_reserve(&packer->text,
				LONGEST_NUMBER * (packer->stack.count + pprof->column_count) +
					LONGEST_REST);
	Pprof__Sample sample = PPROF__SAMPLE__INIT, *pointer = &sample;
	Pprof__Label *label_pointers[LABEL_LIMIT];
	Pprof__Profile piece = PPROF__PROFILE__INIT;

	if (!at || !array_reserve(&packer->values, pprof->column_count)) {
		packer->text.failed = true;
		return;
	}
	for (size_t i = 0; i < LABEL_LIMIT; i++)
		label_pointers[i] = &labels->list[i];
	memset(packer->values.items, 0, pprof->column_count * sizeof(int64_t));
	packer->values.items[0] = (int64_t)MIN(row->samples, INT64_MAX);
	packer->values.items[pprof->events.items[row->event].column] =
		(int64_t)MIN(row->value, INT64_MAX);
	sample.labels = label_pointers;
	sample.n_labels = labels->count;
	sample.values = packer->values.items;
	sample.n_values = pprof->column_count;
	sample.location_ids = packer->stack.items;
	sample.n_location_ids = packer->stack.count;
	piece.samples = &pointer;
	piece.n_samples = 1;
	packer->text.count += pprof__profile__pack(&piece, (uint8_t *)at);
}

static bool write_packed(const struct pprof *pprof, struct packer *packer)
{
	size_t size = packer->text.count;

	packer->text.count = 0;
	return packer->text.failed ? fail_memory(pprof->output->error)
				   : !size || outfile_write(pprof->file, packer->text.items, size);
}

static void packer_free(struct packer *packer)
{
	text_free(&packer->text);
	array_free(&packer->stack);
	array_free(&packer->values);
}

static bool write_spooled(void *writer, const char *bytes, size_t size)
{
	struct reader reader = reader_of(bytes, size);
	struct pprof *pprof = writer;
	struct packer packer = { 0 };
	const uint8_t *stored;
	struct sample_labels labels;
	struct row row;
	bool written;

	while ((stored = read_bytes(&reader, sizeof(row)))) {
		memcpy(&row, stored, sizeof(row));
		packer.stack.count = 0;
		for (size_t i = 0; i < row.depth; i++) {
			uint32_t location = read_u32(&reader);

			packer.text.failed |= !array_push(&packer.stack, location);
		}
		labels = labels_of(pprof, &row);
		pack_sample(pprof, &packer, &row, &labels);
	}
	written = has_memory(pprof) && write_packed(pprof, &packer);
	packer_free(&packer);
	return written;
}

/* Packing the totals takes long, so other threads do it, a part at a time. */
struct parted_totals {
	struct packer packers[ORDERED_SLOTS];
	size_t firsts[ORDERED_SLOTS];
	const struct pprof *pprof;
	const struct pprof_stacks *stacks;
	struct sample_labels *labels; /* by thread; those not yet met have no descriptor */
};

static void pack_part(void *context, size_t slot)
{
	struct parted_totals *parted = context;
	const struct table *totals = &parted->stacks->totals;
	struct packer *packer = &parted->packers[slot];

	for (size_t i = parted->firsts[slot];
	     i < MIN(parted->firsts[slot] + ROWS_PER_PART, totals->count); i++) {
		const struct address_total *total = table_at(totals, i);

		packer->stack.count = 0;
		packer->text.failed |= !array_reserve(
			&packer->stack, 1 + pprof_stacks_depth(parted->stacks, total));
		if (packer->text.failed)
			return;
		packer->stack.count =
			pprof_stacks_locations(parted->stacks, total, packer->stack.items);
		pack_sample(parted->pprof, packer,
			    &(struct row){ .value = total->value,
					   .samples = total->samples,
					   .event = total->event },
			    &parted->labels[total->thread]);
	}
}

static bool write_part(void *context, size_t slot)
{
	struct parted_totals *parted = context;

	return write_packed(parted->pprof, &parted->packers[slot]);
}

static bool write_totals(struct pprof *pprof, struct pprof_stacks *stacks)
{
	const struct table *threads = &pprof->output->profile->stacks.threads;
	struct parted_totals parted = { .pprof = pprof,
					.stacks = stacks,
					.labels = calloc(threads->count + 1,
							 sizeof(struct sample_labels)) };
	struct ordered_parts order = { pprof->output->threads, PARTS_PER_ROUND, pack_part,
				       write_part, .context = &parted };
	size_t count = stacks->totals.count;
	bool written;

	pprof->tables.failed |= !parted.labels;
	for (size_t i = 0; i < count && !pprof->tables.failed; i++) {
		const struct address_total *total = table_at(&stacks->totals, i);

		if (total->thread && !parted.labels[total->thread].list[0].base.descriptor) {
			struct row row = row_of(pprof, table_at(threads, total->thread - 1));

			parted.labels[total->thread] = labels_of(pprof, &row);
		}
		pprof_stacks_locate_callers(stacks, total);
	}
	written = has_memory(pprof);
	for (size_t first = 0; written && first < count; first += ROWS_PER_PART) {
		parted.firsts[order.slot] = first;
		written = ordered_parts_add(&order);
	}
	written = written && ordered_parts_flush(&order);
	ordered_parts_stop(&order);
	for (size_t i = 0; i < ORDERED_SLOTS; i++)
		packer_free(&parted.packers[i]);
	free(parted.labels);
	return written;
}

static bool total_stacks(struct pprof *pprof, struct pprof_stacks *stacks)
{
	const struct profile *profile = pprof->output->profile;

	for (size_t i = 0; i < profile->stacks.entries.count; i++) {
		const struct stack_entry *entry = table_at(&profile->stacks.entries, i);

		if (entry->value || entry->samples)
			use_event(pprof, profile->events.items[entry->event], entry->samples);
	}
	pprof_stacks_init(stacks, &profile->stacks, &pprof->tables);
	if (stacks->by_line)
		notes_add(pprof->output->notes, NOTE_HINT, "counts-by-line",
			  "to keep the profile small, neighbouring instructions of one source line "
			  "are counted at the address of the first; functions and lines are exact");
	return has_memory(pprof);
}

static bool write_type(struct pprof *pprof, const char *name, const char *unit, bool is_period)
{
	Pprof__ValueType type = PPROF__VALUE_TYPE__INIT, *pointer = &type;
	Pprof__Profile piece = PPROF__PROFILE__INIT;

	type.type = pprof_string(&pprof->tables, name);
	type.unit = pprof_string(&pprof->tables, unit);
	piece.sample_types = &pointer;
	piece.n_sample_types = 1;
	piece.period_type = is_period ? &type : NULL;
	pprof->column_count++;
	return has_memory(pprof) && pprof_write_piece(pprof->file, &piece);
}

static int by_name(const void *a, const void *b)
{
	return strcmp(((const struct event_use *)a)->event->name,
		      ((const struct event_use *)b)->event->name);
}

/* Profiles merge only if their types are the same, so these go in the order of their names. */
static bool write_types(struct pprof *pprof, const struct event **principal)
{
	ARRAY(struct event_use) used = { 0 };
	const struct event_use *best = NULL;
	bool written;

	array_each(use, &pprof->events) {
		if (!use->event)
			continue;
		/* A sample has its input's spelling of the event. */
		use->event = pprof->output->profile->events.items[use->event->index];
		pprof->tables.failed |= !array_push(&used, *use);
		pprof->counts_samples |= use->samples > 0;
		if (!best ||
		    (use->exact != best->exact ? use->exact : use->samples > best->samples))
			best = use;
	}
	if (!best)
		return fail(pprof->output->error, ERROR_EMPTY,
			    "there are no samples and no decoded instructions to write");
	*principal = best->event;
	array_sort(&used, by_name);
	written = !pprof->counts_samples || write_type(pprof, "samples", "count", false);
	array_each(use, &used) {
		pprof->events.items[use->event->index].column = pprof->column_count;
		written = written &&
			  write_type(pprof, use->event->name,
				     use->event->unit == UNIT_NANOSECONDS ? "nanoseconds" : "count",
				     use == used.items);
	}
	array_free(&used);
	return written && has_memory(pprof);
}

static bool write_header(struct pprof *pprof)
{
	const struct profile *profile = pprof->output->profile;
	Pprof__Profile piece = PPROF__PROFILE__INIT;
	const struct event *principal;

	if (!write_types(pprof, &principal))
		return false;
	piece.default_sample_type = pprof_string(&pprof->tables, principal->name);
	piece.time_nanos = (int64_t)MIN(profile->wall_time, INT64_MAX);
	piece.duration_nanos = (int64_t)MIN(profile->last_time - profile->first_time, INT64_MAX);
	return pprof_write_piece(pprof->file, &piece);
}

static bool finish(void *writer)
{
	struct pprof *pprof = writer;
	struct error *error = pprof->output->error;
	struct pprof_stacks stacks;
	bool written = total_stacks(pprof, &stacks) && write_header(pprof) &&
		       spool_replay(&pprof->spool, &pprof->rows, write_spooled, pprof, error) &&
		       write_totals(pprof, &stacks);

	pprof_stacks_free(&stacks);
	partial_stacks_tell(&pprof->partial, pprof->output->notes);
	return written && pprof_tables_write(&pprof->tables, pprof->file) && has_memory(pprof) &&
	       images_check(pprof->tables.images, error) && outfile_commit(pprof->file);
}

const struct format pprof_format = {
	.name = "pprof",
	.extension = ".pb.gz",
	.needs = NEEDS_TRACE_STACKS | NEEDS_CALLERS | NEEDS_DEEP_CALLERS,
	.is_binary = true,
	.read_in_gzip = true,
	.variant = &pprof_trace_format,
	.open = open_writer,
	.sample = spool_sample,
	.finish = finish,
	.close = close_writer,
};
