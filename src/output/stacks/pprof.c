/*
 * pprof's format, with a column for each event. Recorded samples are written one by one while they
 * fit the budget of rows. All else is added up by stack.
 */
#include "output/stacks/stacks_internal.h"

struct pprof {
	struct stack_view view;
	struct outfile *file;
	struct pprof_tables tables;
	ARRAY(struct listed_sample) listed;
	bool too_many_to_list;
	struct pprof_columns columns;
};

static void close_writer(void *writer)
{
	struct pprof *pprof = writer;

	pprof_tables_free(&pprof->tables);
	stack_view_free(&pprof->view);
	array_free(&pprof->listed);
	free(pprof->columns.of_events);
}

static void open_writer(void *opaque, const struct output *output)
{
	struct pprof *pprof = opaque;

	pprof->view.output = output;
	pprof->file = output->file;
	pprof_tables_init(&pprof->tables, output->profile->images);
}

static bool has_memory(const struct pprof *pprof)
{
	return !pprof->tables.failed || fail_memory(pprof->view.output->error);
}

static void stop_listing(struct pprof *pprof)
{
	pprof->too_many_to_list = true;
	array_free(&pprof->listed);
}

static bool add_sample(void *writer, const struct sample *sample)
{
	struct pprof *pprof = writer;
	struct listed_sample listed = { .cpu = sample->cpu, .period = sample->period };
	size_t budget = pprof->view.output->stack_budget;

	if (!stack_view_add(&pprof->view, sample, &listed.entry))
		return false;
	if (listed.entry == UINT32_MAX || pprof->too_many_to_list)
		return true;
	if (budget && pprof->listed.count == budget)
		stop_listing(pprof);
	else
		pprof->tables.failed |= !array_push(&pprof->listed, listed);
	return has_memory(pprof);
}

/* Listed samples leave half of the budget to the rest, if there is any. */
static void share_budget(struct pprof *pprof)
{
	struct stack_rows *rows = &pprof->view.rows;
	const struct table *entries = &rows->profile->stacks.entries;
	bool has_others = false;

	for (size_t i = 0; i < entries->count && !has_others; i++) {
		const struct stack_entry *entry = table_at(entries, i);

		has_others =
			rows->events[entry->event].present && !(entry->samples && entry->thread);
	}
	if (rows->budget && has_others && pprof->listed.count > rows->budget / 2)
		stop_listing(pprof);
	rows->skips_samples = !pprof->too_many_to_list;
	if (rows->budget && has_others)
		rows->budget -= pprof->listed.count;
}

static bool build_rows(struct pprof *pprof)
{
	struct notes *notes = pprof->view.output->notes;

	share_budget(pprof);
	if (!stack_view_build_rows(&pprof->view))
		return false;
	if (pprof->too_many_to_list)
		notes_add(notes, NOTE_HINT, "stack-budget",
			  "there are too many samples to list, so those of one thread and stack "
			  "are added up, with no label for the CPU; --max-stacks 0 lists all");
	if (pprof->view.rows.by_line)
		notes_add(notes, NOTE_HINT, "counts-by-line",
			  "to keep the profile small, the instructions of one source line are "
			  "counted at one of their addresses; functions and lines are exact");
	return true;
}

static bool write_type(struct pprof *pprof, const char *name, const char *unit, bool is_period)
{
	pprof->columns.count++;
	return pprof_write_type(&pprof->tables, pprof->file, name, unit, is_period) &&
	       has_memory(pprof);
}

static int by_name(const void *a, const void *b)
{
	return strcmp((*(const struct event *const *)a)->name,
		      (*(const struct event *const *)b)->name);
}

/* Profiles merge only if their types are the same, so these go in the order of their names. */
static bool write_types(struct pprof *pprof)
{
	const struct events *events = &pprof->view.output->profile->events;
	ARRAY(const struct event *) used = { 0 };
	bool written, has_samples = false;

	pprof->columns.of_events = calloc(events->count, sizeof(size_t));
	pprof->tables.failed |= !pprof->columns.of_events;
	for (size_t i = 0; i < events->count; i++) {
		if (!pprof->view.amounts[i].present)
			continue;
		pprof->tables.failed |= !array_push(&used, (const struct event *)events->items[i]);
		has_samples |= pprof->view.amounts[i].samples > 0;
	}
	array_sort(&used, by_name);
	written =
		has_memory(pprof) && (!has_samples || write_type(pprof, "samples", "count", false));
	for (size_t i = 0; written && i < used.count; i++) {
		const struct event *event = used.items[i];

		pprof->columns.of_events[event->index] = pprof->columns.count;
		written = write_type(pprof, event->name,
				     event->unit == UNIT_NANOSECONDS ? "nanoseconds" : "count",
				     i == 0);
	}
	array_free(&used);
	return written;
}

static bool write_header(struct pprof *pprof)
{
	const struct profile *profile = pprof->view.output->profile;
	Pprof__Profile piece = PPROF__PROFILE__INIT;

	if (!write_types(pprof))
		return false;
	piece.default_sample_type = pprof_string(&pprof->tables, pprof->view.shown->name);
	piece.time_nanos = (int64_t)MIN(profile->wall_time, INT64_MAX);
	piece.duration_nanos = (int64_t)MIN(profile->last_time - profile->first_time, INT64_MAX);
	return pprof_write_piece(pprof->file, &piece);
}

static bool finish(void *writer)
{
	struct pprof *pprof = writer;

	return stack_view_choose(&pprof->view) && build_rows(pprof) && write_header(pprof) &&
	       pprof_write_samples(&pprof->view, pprof->listed.items, pprof->listed.count,
				   &pprof->columns, &pprof->tables, pprof->file) &&
	       pprof_tables_write(&pprof->tables, pprof->file) && has_memory(pprof) &&
	       images_check(pprof->tables.images, pprof->view.output->error) &&
	       outfile_commit(pprof->file);
}

#define PPROF_WRITER                                                                               \
	.extension = ".pb.gz", .is_binary = true, .read_in_gzip = true,                            \
	.writer_size = sizeof(struct pprof), .one_file = true, .file_flags = OUTFILE_GZIP,         \
	.open = open_writer, .sample = add_sample, .finish = finish, .close = close_writer

const struct format pprof_format = { "pprof", .needs = STACK_VIEW_NEEDS,
				     .variant = &pprof_trace_format, PPROF_WRITER };
const struct format pprof_trace_format = { "pprof --basis trace",
					   .needs = STACK_VIEW_NEEDS | NEEDS_WINDOW_STACKS,
					   PPROF_WRITER };
