#include "countsfile/wire/chunk_writer.h"

#include "countsfile/rows.h"

enum {
	/* So that deep stacks do not make a chunk large. */
	CHUNK_CALLERS = 4 * CHUNK_ROWS
};

/* Messages that follow one another read as one. */
static bool write_part(struct chunk_writer *writer, const Auxprof__File__Counts *part)
{
	char *room = text_reserve(&writer->packed, auxprof__file__counts__get_packed_size(part));

	return room ? writer->write(writer->context, room,
				    auxprof__file__counts__pack(part, (uint8_t *)room))
		    : fail_memory(writer->error);
}

#define SET_COLUMN(table, field, index)                                                            \
	((table).n_##field = writer->count, (table).field = (void *)writer->columns[index])

static bool write_chunk(struct chunk_writer *writer, Auxprof__File__Chunk *chunk)
{
	Auxprof__File__Counts part = AUXPROF__FILE__COUNTS__INIT;

	part.n_chunks = 1;
	part.chunks = &chunk;
	writer->count = writer->added_callers.count = writer->last_place = 0;
	return write_part(writer, &part);
}

static bool write_recordings(struct chunk_writer *writer, const struct holding *list, size_t count)
{
	Auxprof__File__Chunk chunk = AUXPROF__FILE__CHUNK__INIT;
	Auxprof__File__RecordingRows rows = AUXPROF__FILE__RECORDING_ROWS__INIT;

	for (; writer->count < count; writer->count++) {
		writer->columns[0][writer->count] = list[writer->count].id.bytes.beginning;
		writer->columns[1][writer->count] = list[writer->count].id.bytes.content;
		writer->columns[2][writer->count] = list[writer->count].id.selection;
	}
	SET_COLUMN(rows, beginning, 0);
	SET_COLUMN(rows, content, 1);
	SET_COLUMN(rows, selection, 2);
	chunk.table_case = AUXPROF__FILE__CHUNK__TABLE_RECORDINGS;
	chunk.recordings = &rows;
	return write_chunk(writer, &chunk);
}

bool chunk_writer_start(struct chunk_writer *writer, Auxprof__File__Head *head,
			const struct holding *recordings, size_t count)
{
	Auxprof__File__Counts part = AUXPROF__FILE__COUNTS__INIT;
	const char *fault;
	bool written;

	head->recordings = count;
	for (size_t i = 0; i < count; i++)
		head->parts += recordings[i].id.selection != 0;
	if ((fault = head_fault(head)))
		return fail(writer->error, ERROR_OUTPUT,
			    "the counts file could not be read back, since %s; merge fewer inputs",
			    fault);
	part.magic = COUNTS_MAGIC;
	part.version = COUNTS_VERSION;
	part.head = head;
	writer->columns = calloc(CHUNK_COLUMNS, sizeof(*writer->columns));
	written = writer->columns ? write_part(writer, &part) : fail_memory(writer->error);
	for (size_t at = 0; written && at < count; at += CHUNK_ROWS)
		written = write_recordings(writer, recordings + at, MIN(count - at, CHUNK_ROWS));
	return written;
}

static bool write_rows(struct chunk_writer *writer)
{
	Auxprof__File__Chunk chunk = AUXPROF__FILE__CHUNK__INIT;
	Auxprof__File__RangeRows ranges = AUXPROF__FILE__RANGE_ROWS__INIT;
	Auxprof__File__BranchRows branches = AUXPROF__FILE__BRANCH_ROWS__INIT;
	Auxprof__File__StackRows stacks = AUXPROF__FILE__STACK_ROWS__INIT;

	if (writer->table == TABLE_RANGES) {
		SET_COLUMN(ranges, step, 0);
		SET_COLUMN(ranges, length, 1);
		SET_COLUMN(ranges, entry, 2);
		SET_COLUMN(ranges, count, 3);
		chunk.table_case = AUXPROF__FILE__CHUNK__TABLE_RANGES;
		chunk.ranges = &ranges;
	} else if (writer->table == TABLE_BRANCHES) {
		SET_COLUMN(branches, step, 0);
		SET_COLUMN(branches, distance, 1);
		SET_COLUMN(branches, kind, 2);
		SET_COLUMN(branches, count, 3);
		SET_COLUMN(branches, mispredicted, 4);
		chunk.table_case = AUXPROF__FILE__CHUNK__TABLE_BRANCHES;
		chunk.branches = &branches;
	} else {
		SET_COLUMN(stacks, leaf, 0);
		SET_COLUMN(stacks, instructions, 1);
		SET_COLUMN(stacks, event, 2);
		SET_COLUMN(stacks, value, 3);
		SET_COLUMN(stacks, samples, 4);
		SET_COLUMN(stacks, kept, 5);
		SET_COLUMN(stacks, added, 6);
		SET_COLUMN(stacks, cut, 7);
		stacks.n_return_place = writer->added_callers.count;
		stacks.return_place = writer->added_callers.items;
		chunk.table_case = AUXPROF__FILE__CHUNK__TABLE_STACKS;
		chunk.stacks = &stacks;
	}
	return write_chunk(writer, &chunk);
}

static bool add_callers(struct chunk_writer *writer, const struct stored_row *row)
{
	size_t kept = 0;

	while (kept < MIN(row->depth, writer->callers.count) &&
	       row->callers[kept] == writer->callers.items[kept])
		kept++;
	writer->columns[5][writer->count] = writer->callers.count = kept;
	writer->columns[6][writer->count] = row->depth - kept;
	for (size_t i = kept; i < row->depth; i++)
		if (!array_push(&writer->callers, row->callers[i]) ||
		    !array_push(&writer->added_callers, row->callers[i]))
			return fail_memory(writer->error);
	return true;
}

bool chunk_writer_add(void *context, const struct stored_row *row)
{
	struct chunk_writer *writer = context;
	bool is_stack = row->table == TABLE_STACKS;
	size_t at;

	if (writer->count &&
	    (row->table != writer->table || writer->count == CHUNK_ROWS ||
	     writer->added_callers.count >= CHUNK_CALLERS) &&
	    !write_rows(writer))
		return false;
	writer->table = row->table;
	if (row->table == TABLE_END)
		return true;
	if (row->depth > CALLERS_MAX)
		return fail(writer->error, ERROR_OUTPUT,
			    "a stack is deeper than the counts file's limit of 2^20 callers");
	if (is_stack && !add_callers(writer, row))
		return false;
	at = writer->count++;
	writer->rows[row->table]++;
	writer->columns[0][at] = row->key[0] - (is_stack ? 0 : writer->last_place);
	writer->columns[1][at] = row->key[1] - (row->table == TABLE_BRANCHES ? row->key[0] : 0);
	writer->columns[2][at] = is_stack ? row->event : row->key[2];
	writer->columns[3][at] = row->values[0];
	writer->columns[4][at] = row->values[1];
	writer->columns[7][at] = row->key[2];
	writer->last_place = row->key[0];
	return true;
}

void chunk_writer_free(struct chunk_writer *writer)
{
	free(writer->columns);
	array_free(&writer->callers);
	array_free(&writer->added_callers);
	text_free(&writer->packed);
}
