/* Packing the samples takes long, so other threads do it, a part at a time. */
#include "base/parallel.h"
#include "output/stacks/stacks_internal.h"

enum {
	LABEL_LIMIT = 4,
	ROWS_PER_PART = 512,
	/* Finding a sample's exact size first would take as long as packing it. */
	LONGEST_NUMBER = 10,
	LONGEST_REST = 256
};

struct located_row {
	uint64_t value, samples;
	uint32_t column, leaf;
	uint32_t first, count; /* in `locations`, where rows with the same callers share a stack */
	int32_t numbers[LABEL_LIMIT - 1];
	uint32_t comm;
};

struct sample_part {
	_Alignas(64) ARRAY(struct located_row) rows;
	ARRAY(uint64_t) locations;
	ARRAY(int64_t) values;
	struct text text;
};

/* Where a caller called from depends on whether the callee is the kernel, which it cannot call. */
struct located_node {
	uint32_t locations[2];
	bool in_kernel;
};

struct sample_packing {
	struct sample_part parts[ORDERED_SLOTS];
	struct ordered_parts order;
	const struct stack_view *view;
	const struct pprof_columns *columns;
	struct pprof_tables *tables;
	struct outfile *file;
	struct located_node *nodes;
	struct stack_row previous;
	uint32_t keys[LABEL_LIMIT];
};

static size_t list_labels(const struct sample_packing *packing, const struct located_row *row,
			  Pprof__Label labels[static LABEL_LIMIT])
{
	size_t count = 0;

	for (size_t i = 0; i < COUNT_OF(row->numbers); i++) {
		/* pprof drops a 0 that has no unit. */
		labels[count].key = labels[count].unit = packing->keys[i];
		labels[count].number = row->numbers[i];
		labels[count].text = 0;
		count += row->numbers[i] >= 0;
	}
	labels[count].key = packing->keys[LABEL_LIMIT - 1];
	labels[count].unit = labels[count].number = 0;
	labels[count].text = row->comm;
	return count + (row->comm != 0);
}

static void pack_part(void *context, size_t slot)
{
	struct sample_packing *packing = context;
	struct sample_part *part = &packing->parts[slot];
	size_t columns = packing->columns->count;
	Pprof__Label labels[LABEL_LIMIT], *label_pointers[LABEL_LIMIT];
	Pprof__Sample sample = PPROF__SAMPLE__INIT, *pointer = &sample;
	Pprof__Profile piece = PPROF__PROFILE__INIT;

	part->text.failed |= !array_reserve(&part->values, columns);
	for (size_t i = 0; i < LABEL_LIMIT; i++)
		*(label_pointers[i] = &labels[i]) = (Pprof__Label)PPROF__LABEL__INIT;
	sample.labels = label_pointers;
	sample.values = part->values.items;
	sample.n_values = columns;
	piece.samples = &pointer;
	piece.n_samples = 1;
	array_each(row, &part->rows) {
		char *at = text_reserve(&part->text,
					LONGEST_NUMBER * (row->count + columns) + LONGEST_REST);

		if (!at || part->text.failed)
			return;
		memset(sample.values, 0, columns * sizeof(*sample.values));
		sample.values[0] = (int64_t)MIN(row->samples, INT64_MAX);
		sample.values[row->column] = (int64_t)MIN(row->value, INT64_MAX);
		sample.n_labels = list_labels(packing, row, labels);
		sample.location_ids = part->locations.items + row->first;
		sample.location_ids[0] = row->leaf;
		sample.n_location_ids = row->count;
		part->text.count += pprof__profile__pack(&piece, (uint8_t *)at);
	}
}

static bool write_part(void *context, size_t slot)
{
	struct sample_packing *packing = context;
	struct sample_part *part = &packing->parts[slot];
	size_t size = part->text.count;

	part->text.count = part->rows.count = part->locations.count = 0;
	return part->text.failed ? fail_memory(packing->view->output->error)
				 : outfile_write(packing->file, part->text.items, size);
}

/* Adds a stack whose leaf is still to be filled in. */
static bool locate_callers(struct sample_packing *packing, const struct stack_row *row,
			   struct sample_part *part)
{
	struct caller_cursor cursor = callers_of(&packing->view->rows, row);
	struct images *images = packing->tables->images;
	bool in_kernel = place_in_kernel(images, row->leaf);
	place_t callee = row->leaf;
	uint64_t *at;

	if (!array_reserve(&part->locations, 2 + (size_t)cursor.left + cursor.outer_left))
		return false;
	at = part->locations.items + part->locations.count + 1;
	for (uint32_t number; (number = next_caller(&cursor));) {
		place_t return_place = stacks_node(cursor.stacks, number)->return_place;
		struct located_node *node = &packing->nodes[number];

		if (!node->locations[in_kernel]) {
			node->locations[in_kernel] = pprof_location(
				packing->tables, place_of_call(images, return_place, callee));
			node->in_kernel = place_in_kernel(images, return_place);
		}
		*at++ = node->locations[in_kernel];
		in_kernel = node->in_kernel;
		callee = return_place;
	}
	if (row->cut)
		*at++ = pprof_location(packing->tables, CUT_PLACE);
	part->locations.count = (size_t)(at - part->locations.items);
	return true;
}

static bool add_row(struct sample_packing *packing, const struct stack_row *row, int32_t cpu)
{
	static const struct thread_name nobody = { .pid = -1, .tid = -1 };
	const struct stack_rows *rows = &packing->view->rows;
	const struct thread_name *thread =
		row->thread ? table_at(&rows->profile->stacks.threads, row->thread - 1U) : &nobody;
	struct sample_part *part = &packing->parts[packing->order.slot];
	struct located_row located = { row->value,
				       row->samples,
				       (uint32_t)packing->columns->of_events[row->event],
				       pprof_location(packing->tables, row->leaf),
				       .first = (uint32_t)part->locations.count,
				       .numbers = { thread->pid, thread->tid, cpu },
				       .comm = pprof_string(packing->tables, thread->comm) };

	if (part->rows.count && rows_share_callers(rows, row, &packing->previous))
		located.first = array_last(&part->rows)->first;
	else
		packing->tables->failed |= !locate_callers(packing, row, part);
	located.count = (uint32_t)part->locations.count - located.first;
	packing->previous = *row;
	if (packing->tables->failed || !array_push(&part->rows, located))
		return fail_memory(packing->view->output->error);
	return part->rows.count < ROWS_PER_PART || ordered_parts_add(&packing->order);
}

static bool add_listed(struct sample_packing *packing, const struct listed_sample *sample)
{
	const struct stack_entry *entry =
		table_at(&packing->view->rows.profile->stacks.entries, sample->entry);
	struct stack_row row = { 0,
				 entry->event,
				 entry->leaf,
				 entry->cut,
				 entry->thread & INT32_MAX,
				 entry->node,
				 sample->period,
				 1 };

	return !packing->view->amounts[row.event].present || add_row(packing, &row, sample->cpu);
}

bool pprof_write_samples(const struct stack_view *view, const struct listed_sample *listed,
			 size_t listed_count, const struct pprof_columns *columns,
			 struct pprof_tables *tables, struct outfile *file)
{
	static const char *const keys[LABEL_LIMIT] = { "pid", "tid", "cpu", "comm" };
	size_t threads = view->output->threads;
	struct sample_packing packing = { .order = { threads, MIN(4 * threads - 3, PARTS_PER_ROUND),
						     pack_part, write_part, .context = &packing },
					  view,
					  columns,
					  tables,
					  file,
					  .nodes =
						  calloc(view->rows.profile->stacks.nodes.count + 1,
							 sizeof(struct located_node)) };
	bool written = packing.nodes || fail_memory(view->output->error);

	for (size_t i = 0; i < LABEL_LIMIT; i++)
		packing.keys[i] = pprof_string(tables, keys[i]);
	for (size_t i = 0; written && i < listed_count; i++)
		written = add_listed(&packing, &listed[i]);
	for (size_t i = 0; written && i < view->rows.list.count; i++)
		written = add_row(&packing, &view->rows.list.items[i], -1);
	if (packing.parts[packing.order.slot].rows.count)
		written = written && ordered_parts_add(&packing.order);
	written = written && ordered_parts_flush(&packing.order);
	ordered_parts_stop(&packing.order);
	for (struct sample_part *part = packing.parts; part < packing.parts + ORDERED_SLOTS;
	     part++) {
		array_free(&part->rows);
		array_free(&part->locations);
		array_free(&part->values);
		text_free(&part->text);
	}
	free(packing.nodes);
	return written;
}
