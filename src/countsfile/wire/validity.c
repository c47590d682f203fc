/* What a row or a head must be like, in either version of the file. */
#include "countsfile/rows.h"

static bool is_count(uint64_t count)
{
	return count >= 1 && count <= INT64_MAX;
}

static bool is_range(const struct stored_row *row, size_t binaries)
{
	return row->key[0] && is_stored_span(binaries, row->key[0], row->key[1]) &&
	       row->key[2] <= ENTRY_EMULATED && is_count(row->values[0]);
}

static bool is_branch(const struct stored_row *row, size_t binaries)
{
	return is_stored_span(binaries, row->key[0], 0) &&
	       is_stored_span(binaries, row->key[1], 0) && row->key[2] != BRANCH_NONE &&
	       row->key[2] <= BRANCH_UNKNOWN && is_count(row->values[0]) &&
	       row->values[1] <= row->values[0];
}

static bool is_stack(const struct stored_row *row, const Auxprof__File__Head *head)
{
	return row->event < head->n_events && row->key[1] && row->key[1] <= STRAIGHT_LINE_MAX &&
	       is_stored_span(head->n_binaries, row->key[0], 4 * (row->key[1] - 1)) &&
	       row->key[2] <= 1 && row->values[0] <= INT64_MAX && row->values[1] <= INT64_MAX;
}

const char *row_fault(const struct stored_row *row, const Auxprof__File__Head *head)
{
	if (row->table == TABLE_STACKS)
		return is_stack(row, head) ? NULL : "a stack is invalid";
	if (!head->basis)
		return "the basis of its counts is invalid";
	if (row->table == TABLE_RANGES)
		return is_range(row, head->n_binaries) ? NULL : "a range is invalid";
	return is_branch(row, head->n_binaries) ? NULL : "a branch is invalid";
}

static bool is_name(ProtobufCBinaryData name)
{
	return name.len <= NAME_SIZE_MAX && !(name.len && memchr(name.data, 0, name.len));
}

static bool names_are_valid(const Auxprof__File__Head *head)
{
	for (size_t i = 0; i < head->n_binaries; i++)
		if (!is_name(head->binaries[i]->path) ||
		    head->binaries[i]->build_id.len > BUILD_ID_MAX)
			return false;
	for (size_t i = 0; i < head->n_events; i++)
		if (!is_name(head->events[i]->name) ||
		    (unsigned)head->events[i]->unit > UNIT_OTHER ||
		    (unsigned)head->events[i]->source > SOURCE_TIMER)
			return false;
	return true;
}

const char *head_fault(const Auxprof__File__Head *head)
{
	if (head->n_binaries > BINARIES_MAX || head->n_events > EVENTS_MAX)
		return "it has too many binaries or events";
	if (head->recordings > RECORDINGS_MAX || head->parts > head->recordings)
		return "it has too many recordings";
	if (!names_are_valid(head))
		return "a binary or an event is invalid";
	if ((unsigned)head->basis > BASIS_WEIGHTED || head->counted_event > head->n_events ||
	    (head->basis == AUXPROF__FILE__COUNTS__BASIS__WEIGHTED && !head->counted_event) ||
	    (head->evidence && head->evidence->flags > EVIDENCE_ALL))
		return "the basis of its counts is invalid";
	return NULL;
}
