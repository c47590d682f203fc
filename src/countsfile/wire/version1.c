#include "countsfile/wire/version1.h"

#include "countsfile/head.h"
#include "countsfile/rows.h"

enum {
	MESSAGE_SIZE_MAX = 256 << 20,
	UNPACKED_SIZE_MAX = 1 << 30
};

struct version1 {
	const Auxprof__File__Counts *message;
	Auxprof__File__Head head;
	struct head_map map;
};

static size_t count_rows(const Auxprof__File__Counts *message, enum row_table table)
{
	return table == TABLE_RANGES	 ? message->ranges->n_start
	       : table == TABLE_BRANCHES ? message->branches->n_source
					 : message->stacks->n_event;
}

static struct stored_row row_at(const Auxprof__File__Counts *message, enum row_table table,
				size_t i)
{
	const Auxprof__File__Ranges *ranges = message->ranges;
	const Auxprof__File__Branches *branches = message->branches;
	const Auxprof__File__Stacks *stacks = message->stacks;

	if (table == TABLE_RANGES)
		return (struct stored_row){ table,
					    { ranges->start[i], ranges->length[i],
					      ranges->entry[i] },
					    .values = { ranges->count[i] } };
	if (table == TABLE_BRANCHES)
		return (struct stored_row){
			table,
			{ branches->source[i], branches->target[i], branches->kind[i] },
			.values = { branches->count[i], branches->mispredicted[i] }
		};
	return (struct stored_row){ table,
				    { stacks->leaf[i], stacks->instructions[i] },
				    { stacks->value[i], stacks->samples[i] },
				    .event = (uint32_t)MIN(stacks->event[i], UINT32_MAX) };
}

static const char *columns_fault(const Auxprof__File__Counts *message)
{
	const Auxprof__File__Ranges *ranges = message->ranges;
	const Auxprof__File__Branches *branches = message->branches;
	const Auxprof__File__Stacks *stacks = message->stacks;
	size_t rows = ranges->n_start;

	if (ranges->n_length != rows || ranges->n_entry != rows || ranges->n_count != rows)
		return "a range is invalid";
	rows = branches->n_source;
	if (branches->n_target != rows || branches->n_kind != rows || branches->n_count != rows ||
	    branches->n_mispredicted != rows)
		return "a branch is invalid";
	rows = stacks->n_event;
	if (stacks->n_frame != rows || stacks->n_leaf != rows || stacks->n_instructions != rows ||
	    stacks->n_value != rows || stacks->n_samples != rows ||
	    message->frames->n_return_place != message->frames->n_parent)
		return "a stack is invalid";
	return NULL;
}

/* `depths` has room for every frame and the root. */
static const char *frames_fault(const Auxprof__File__Counts *message, uint32_t *depths)
{
	const Auxprof__File__Frames *frames = message->frames;
	const Auxprof__File__Stacks *stacks = message->stacks;
	uint64_t spelled = 0;

	for (size_t i = 0; i < frames->n_parent; i++) {
		if (frames->parent[i] > i ||
		    !is_stored_span(message->n_binaries, frames->return_place[i], 0))
			return "a stack is invalid";
		depths[i + 1] = depths[frames->parent[i]] + 1;
	}
	for (size_t i = 0; i < stacks->n_event; i++) {
		if (stacks->frame[i] > frames->n_parent)
			return "a stack is invalid";
		spelled += stacks->instructions[i] * (depths[stacks->frame[i]] + UINT64_C(1));
		if (spelled > SPELLED_FRAMES_MAX)
			return "its stacks hold more than 2^32 frames";
	}
	return NULL;
}

static void add_workload(const Auxprof__File__Counts *message, const uint32_t *depths,
			 struct workload *workload)
{
	for (enum row_table table = TABLE_RANGES; table < TABLE_END; table++) {
		for (size_t i = 0; i < count_rows(message, table); i++) {
			struct stored_row row = row_at(message, table, i);

			row.depth = table == TABLE_STACKS ? depths[message->stacks->frame[i]] : 0;
			workload_add(workload, &row);
		}
	}
}

static const char *message_fault(const struct version1 *file, uint32_t *depths)
{
	const char *fault = head_fault(&file->head);

	fault = fault ? fault : columns_fault(file->message);
	for (enum row_table table = TABLE_RANGES; table < TABLE_END; table++) {
		for (size_t i = 0; !fault && i < count_rows(file->message, table); i++) {
			struct stored_row row = row_at(file->message, table, i);

			fault = row_fault(&row, &file->head);
		}
	}
	return fault ? fault : frames_fault(file->message, depths);
}

static bool is_called(const Auxprof__File__Event *event, const char *name)
{
	return event->name.len == strlen(name) && memcmp(event->name.data, name, strlen(name)) == 0;
}

/* It names its events and no more, and calls full trace "instructions". */
static void complete_head(Auxprof__File__Head *head)
{
	bool has_full_trace =
		head->basis == AUXPROF__FILE__COUNTS__BASIS__RAW && !head->counted_event;

	for (size_t i = 0; i < head->n_binaries; i++)
		head->binaries[i]->windows_incomplete = true;
	for (size_t i = 0; i < head->n_events; i++) {
		Auxprof__File__Event *event = head->events[i];

		event->unidentified = true;
		if (has_full_trace &&
		    (is_called(event, "instructions") || is_called(event, "trace-clock")))
			event->source = AUXPROF__FILE__EVENT__SOURCE__TRACE;
	}
}

/* `nodes` has room for every frame and the root. */
static bool load(const struct version1 *file, struct loader *loader, uint32_t *nodes)
{
	const Auxprof__File__Frames *frames = file->message->frames;
	const uint32_t *images = file->map.images;

	for (size_t i = 0; loader->wants_stacks && i < frames->n_parent; i++)
		nodes[i + 1] = stacks_child(&loader->profile->stacks, nodes[frames->parent[i]],
					    place_renumbered(frames->return_place[i], images));
	for (enum row_table table = TABLE_RANGES;
	     table < (loader_takes_stack_rows(loader) ? TABLE_END : TABLE_STACKS); table++) {
		for (size_t i = 0; i < count_rows(file->message, table); i++) {
			struct stored_row row = row_at(file->message, table, i);

			row.key[0] = place_renumbered(row.key[0], images);
			if (table == TABLE_BRANCHES)
				row.key[1] = place_renumbered(row.key[1], images);
			if (table == TABLE_STACKS)
				row.event = file->map.events[row.event];
			if (table == TABLE_STACKS
				    ? !loader_add_stack(loader, &row,
							nodes[file->message->stacks->frame[i]])
				    : !loader_add(loader, &row))
				return false;
		}
	}
	return loader_add(loader, &(struct stored_row){ .table = TABLE_END });
}

static bool add_message(const Auxprof__File__Counts *message, const struct inflater *inflater,
			struct workload *workload, struct loader *loader)
{
	struct version1 file = { message, .head = { .basis = message->basis,
						    .counted_event = message->counted_event,
						    .n_binaries = message->n_binaries,
						    .binaries = message->binaries,
						    .n_events = message->n_events,
						    .events = message->events } };
	uint32_t *by_frame;
	const char *fault;
	bool added;

	if (!message->ranges || !message->branches || !message->frames || !message->stacks)
		return inflater_fail(inflater, "a table is missing", loader->error);
	if (!(by_frame = calloc(message->frames->n_parent + 1, sizeof(*by_frame))))
		return fail_memory(loader->error);
	complete_head(&file.head);
	fault = message_fault(&file, by_frame);
	if (!fault)
		add_workload(message, by_frame, workload);
	added = fault ? inflater_fail(inflater, fault, loader->error)
		      : workload_check(workload, &file.head, loader->profile->images,
				       inflater->name, inflater->stream.total_in, loader->error) &&
				head_read(&file.head, inflater->name, loader->wants_counts,
					  loader->profile, &file.map, loader->error) &&
				load(&file, loader, by_frame);
	head_map_free(&file.map);
	free(by_frame);
	return added;
}

bool version1_take(struct inflater *inflater, struct error *error)
{
	return inflater_take(inflater, MESSAGE_SIZE_MAX, error) &&
	       (inflater->bytes.count <= MESSAGE_SIZE_MAX ||
		inflater_fail(inflater, "it expands to more than 256 MiB", error));
}

bool version1_read(struct inflater *inflater, struct workload *workload, struct loader *loader)
{
	Auxprof__File__Counts *message;
	bool added;

	message = inflater_unpack(inflater, &auxprof__file__counts__descriptor, UNPACKED_SIZE_MAX,
				  loader->error);
	text_free(&inflater->bytes);
	added = message && add_message(message, inflater, workload, loader);
	auxprof__file__counts__free_unpacked(message, NULL);
	return added;
}
