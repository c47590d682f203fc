#include "countsfile/wire/chunk_reader.h"

#include "countsfile/rows.h"

enum {
	HEAD_SIZE_MAX = 64 << 20,
	CHUNK_SIZE_MAX = 16 << 20,
	UNPACKED_PER_BYTE = 8,
	LONGEST_SIZE_FIELD = 5
};

#define BAD_RECORDINGS "its list of recordings is invalid"

static bool take_byte(struct inflater *inflater, int *byte, struct error *error)
{
	inflater->bytes.count = 0;
	if (!inflater_take(inflater, 1, error))
		return false;
	*byte = inflater->bytes.count ? (uint8_t)inflater->bytes.items[0] : EOF;
	return true;
}

/* The next field of the outer message, which protobuf-c would only parse whole. NULL at the end. */
static void *read_field(struct inflater *inflater, int tag, const ProtobufCMessageDescriptor *type,
			size_t limit, struct error *error)
{
	uint64_t size = 0;
	bool sound;
	int byte;

	if (!take_byte(inflater, &byte, error) || byte == EOF)
		return NULL;
	sound = byte == tag;
	byte = 0x80;
	for (unsigned i = 0; sound && byte & 0x80; i++) {
		sound = i < LONGEST_SIZE_FIELD && take_byte(inflater, &byte, error) && byte != EOF;
		size |= (uint64_t)(byte & 0x7f) << 7 * i;
	}
	inflater->bytes.count = 0;
	if (sound && size > limit)
		inflater_fail(inflater, "a part of it is larger than the limit", error);
	else if (sound && inflater_take(inflater, (size_t)size, error) &&
		 inflater->bytes.count == size)
		return inflater_unpack(inflater, type, limit * UNPACKED_PER_BYTE, error);
	inflater_fail(inflater, "it does not parse", error);
	return NULL;
}

/* 0 if the columns differ in length. */
static size_t count_rows(const Auxprof__File__Chunk *chunk)
{
	const Auxprof__File__RangeRows *ranges = chunk->ranges;
	const Auxprof__File__BranchRows *branches = chunk->branches;
	const Auxprof__File__StackRows *stacks = chunk->stacks;
	const Auxprof__File__RecordingRows *recordings = chunk->recordings;
	size_t count;

	switch (chunk->table_case) {
	case AUXPROF__FILE__CHUNK__TABLE_RANGES:
		count = ranges->n_step;
		return ranges->n_length == count && ranges->n_entry == count &&
				       ranges->n_count == count
			       ? count
			       : 0;
	case AUXPROF__FILE__CHUNK__TABLE_BRANCHES:
		count = branches->n_step;
		return branches->n_distance == count && branches->n_kind == count &&
				       branches->n_count == count &&
				       branches->n_mispredicted == count
			       ? count
			       : 0;
	case AUXPROF__FILE__CHUNK__TABLE_STACKS:
		count = stacks->n_event;
		return stacks->n_kept == count && stacks->n_added == count &&
				       stacks->n_leaf == count && stacks->n_instructions == count &&
				       stacks->n_value == count && stacks->n_samples == count &&
				       (!stacks->n_cut || stacks->n_cut == count)
			       ? count
			       : 0;
	case AUXPROF__FILE__CHUNK__TABLE_RECORDINGS:
		count = recordings->n_beginning;
		return recordings->n_content == count && recordings->n_selection == count ? count
											  : 0;
	default:
		return 0;
	}
}

static bool read_chunk(struct chunk_reader *reader, struct error *error)
{
	auxprof__file__chunk__free_unpacked(reader->chunk, NULL);
	reader->chunk = read_field(&reader->inflater, TAG_OF_CHUNK,
				   &auxprof__file__chunk__descriptor, CHUNK_SIZE_MAX, error);
	text_free(&reader->inflater.bytes);
	reader->next = reader->next_caller = 0;
	reader->count = reader->chunk ? count_rows(reader->chunk) : 0;
	if (reader->chunk && (!reader->count || reader->count > CHUNK_ROWS))
		return inflater_fail(&reader->inflater, "a chunk is invalid", error);
	return error->kind == ERROR_NONE;
}

/* Sets `order` to how the new callers compare with the old. */
static const char *take_callers(struct chunk_reader *reader, int *order)
{
	const Auxprof__File__StackRows *rows = reader->chunk->stacks;
	uint64_t kept = rows->kept[reader->next], added = rows->added[reader->next];
	const uint64_t *places;

	if (kept > reader->callers.count || !range_fits(kept, added, CALLERS_MAX) ||
	    !range_fits(reader->next_caller, added, rows->n_return_place))
		return "a stack is invalid";
	places = added ? rows->return_place + reader->next_caller : NULL;
	*order = row_compare(&(struct stored_row){ .callers = places, .depth = (size_t)added },
			     &(struct stored_row){ .callers = kept ? reader->callers.items + kept
								   : reader->callers.items,
						   .depth = reader->callers.count - (size_t)kept });
	reader->next_caller += (size_t)added;
	reader->callers.count = reader->renumbered_callers.count = (size_t)kept;
	for (size_t i = 0; i < added; i++) {
		if (!is_stored_span(reader->head->n_binaries, places[i], 0))
			return "a stack is invalid";
		if (!array_push(&reader->callers, places[i]) ||
		    !array_push(&reader->renumbered_callers,
				reader->binary_numbers
					? place_renumbered(places[i], reader->binary_numbers)
					: places[i])) {
			reader->inflater.out_of_memory = true;
			return "";
		}
	}
	return NULL;
}

/* Without its callers. */
static struct stored_row row_at(const struct chunk_reader *reader)
{
	const Auxprof__File__Chunk *chunk = reader->chunk;
	size_t i = reader->next;
	place_t first = i ? reader->stored.key[0] : 0;

	if (chunk->table_case == AUXPROF__FILE__CHUNK__TABLE_RANGES)
		return (struct stored_row){ TABLE_RANGES,
					    { first + chunk->ranges->step[i],
					      chunk->ranges->length[i], chunk->ranges->entry[i] },
					    .values = { chunk->ranges->count[i] } };
	if (chunk->table_case == AUXPROF__FILE__CHUNK__TABLE_STACKS)
		return (struct stored_row){
			TABLE_STACKS,
			{ chunk->stacks->leaf[i], chunk->stacks->instructions[i],
			  chunk->stacks->n_cut ? chunk->stacks->cut[i] : 0 },
			{ chunk->stacks->value[i], chunk->stacks->samples[i] },
			.event = (uint32_t)MIN(chunk->stacks->event[i], UINT32_MAX)
		};
	first += chunk->branches->step[i];
	return (struct stored_row){
		TABLE_BRANCHES,
		{ first, first + (uint64_t)chunk->branches->distance[i], chunk->branches->kind[i] },
		.values = { chunk->branches->count[i], chunk->branches->mispredicted[i] }
	};
}

static void renumber(const struct chunk_reader *reader, struct stored_row *row)
{
	if (row->table == TABLE_STACKS) {
		row->callers = reader->renumbered_callers.items;
		row->depth = reader->renumbered_callers.count;
	}
	if (!reader->binary_numbers)
		return;
	row->key[0] = place_renumbered(row->key[0], reader->binary_numbers);
	if (row->table == TABLE_BRANCHES)
		row->key[1] = place_renumbered(row->key[1], reader->binary_numbers);
	if (row->table == TABLE_STACKS)
		row->event = reader->event_numbers[row->event];
}

static bool step(struct rows *rows, struct error *error)
{
	struct chunk_reader *reader = (struct chunk_reader *)rows;
	struct stored_row row;
	const char *fault;
	int order = 0;

	if (reader->next == reader->count && !read_chunk(reader, error))
		return false;
	if (!reader->count) {
		rows->row = (struct stored_row){ .table = TABLE_END };
		return true;
	}
	if (reader->chunk->table_case == AUXPROF__FILE__CHUNK__TABLE_RECORDINGS)
		return inflater_fail(&reader->inflater, BAD_RECORDINGS, error);
	row = row_at(reader);
	fault = row_fault(&row, reader->head);
	if (!fault && row.table == TABLE_STACKS)
		fault = take_callers(reader, &order);
	if (!fault && (order ? order : row_compare(&row, &reader->stored)) < 0)
		fault = "its rows are not in order";
	if (fault)
		return inflater_fail(&reader->inflater, fault, error);
	reader->next++;
	rows->row = reader->stored = row;
	renumber(reader, &rows->row);
	return true;
}

bool chunk_reader_start(struct chunk_reader *reader, struct error *error)
{
	const char *fault;

	reader->rows.step = step;
	reader->head = read_field(&reader->inflater, TAG_OF_HEAD, &auxprof__file__head__descriptor,
				  HEAD_SIZE_MAX, error);
	fault = reader->head ? head_fault(reader->head) : "it has no head";
	return !fault || inflater_fail(&reader->inflater, fault, error);
}

bool chunk_reader_offer(struct chunk_reader *reader, struct ledger *ledger, struct error *error)
{
	struct stored_row last = { 0 };

	for (uint64_t taken = 0; taken < reader->head->recordings; taken++, reader->next++) {
		const Auxprof__File__RecordingRows *rows;
		struct stored_row row;

		if (reader->next == reader->count && !read_chunk(reader, error))
			return false;
		if (!reader->count ||
		    reader->chunk->table_case != AUXPROF__FILE__CHUNK__TABLE_RECORDINGS)
			return inflater_fail(&reader->inflater, BAD_RECORDINGS, error);
		rows = reader->chunk->recordings;
		row = (struct stored_row){ .key = { rows->beginning[reader->next],
						    rows->content[reader->next],
						    rows->selection[reader->next] } };
		if ((taken && row_compare(&row, &last) <= 0) || row.key[2] == SELECTION_ANY_PART)
			return inflater_fail(&reader->inflater, BAD_RECORDINGS, error);
		last = row;
		if (ledger &&
		    !ledger_offer(ledger,
				  &(struct recording_id){ { row.key[0], row.key[1] }, row.key[2] },
				  error))
			return false;
	}
	return true;
}

void chunk_reader_free(struct chunk_reader *reader)
{
	inflater_free(&reader->inflater);
	auxprof__file__head__free_unpacked(reader->head, NULL);
	auxprof__file__chunk__free_unpacked(reader->chunk, NULL);
	array_free(&reader->callers);
	array_free(&reader->renumbered_callers);
}
