#include "profile/counts_message.h"

enum {
	BINARIES_MAX = 1 << 18,
	EVENTS_MAX = 1 << 10,
	NAME_SIZE_MAX = 1 << 16,
	STRAIGHT_LINE_MAX = 1 << 20,
};

/* pprof and folded spell out every stack, so a small file must not stand for endless work. */
#define SPELLED_FRAMES_MAX (UINT64_C(1) << 32)

_Static_assert(COUNT_ONE == 4096 && PLACE_OFFSET_BITS == 40 && BRANCH_JUMP == 1 &&
		       BRANCH_RETURN == 6 && BRANCH_UNKNOWN == 8 && BASIS_WEIGHTED == 2 &&
		       UNIT_CYCLES == 1 && UNIT_OTHER == 3,
	       "version 1 of the file stores these values as they are");

static bool is_name(ProtobufCBinaryData name)
{
	return name.len <= NAME_SIZE_MAX && !(name.len && memchr(name.data, 0, name.len));
}

/* Whether `place` and the `length` bytes after it lie in one binary. */
static bool is_span(const Auxprof__File__Counts *message, place_t place, uint64_t length)
{
	if (!place)
		return !length;
	return place_image(place) >= 1 && place_image(place) <= message->n_binaries &&
	       length <= place_offset(UINT64_MAX) - place_offset(place);
}

static bool is_count(uint64_t count)
{
	return count >= 1 && count <= INT64_MAX;
}

static bool names_are_valid(const Auxprof__File__Counts *message)
{
	for (size_t i = 0; i < message->n_binaries; i++)
		if (!is_name(message->binaries[i]->path) ||
		    message->binaries[i]->build_id.len > BUILD_ID_MAX)
			return false;
	for (size_t i = 0; i < message->n_events; i++)
		if (!is_name(message->events[i]->name) ||
		    (unsigned)message->events[i]->unit > UNIT_OTHER)
			return false;
	return true;
}

static bool ranges_are_valid(const Auxprof__File__Counts *message)
{
	const Auxprof__File__Ranges *ranges = message->ranges;
	size_t rows = ranges->n_start;

	if (ranges->n_length != rows || ranges->n_entry != rows || ranges->n_count != rows)
		return false;
	for (size_t i = 0; i < rows; i++)
		if (!ranges->start[i] || !is_span(message, ranges->start[i], ranges->length[i]) ||
		    ranges->entry[i] > (ENTRY_AFTER_RETURN | ENTRY_FROM_OUTSIDE) ||
		    !is_count(ranges->count[i]))
			return false;
	return true;
}

static bool branches_are_valid(const Auxprof__File__Counts *message)
{
	const Auxprof__File__Branches *branches = message->branches;
	size_t rows = branches->n_source;

	if (branches->n_target != rows || branches->n_kind != rows || branches->n_count != rows ||
	    branches->n_mispredicted != rows)
		return false;
	for (size_t i = 0; i < rows; i++)
		if (!is_span(message, branches->source[i], 0) ||
		    !is_span(message, branches->target[i], 0) || branches->kind[i] == BRANCH_NONE ||
		    branches->kind[i] > BRANCH_UNKNOWN || !is_count(branches->count[i]) ||
		    branches->mispredicted[i] > branches->count[i])
			return false;
	return true;
}

static bool frames_are_valid(const Auxprof__File__Counts *message)
{
	const Auxprof__File__Frames *frames = message->frames;

	if (frames->n_return_place != frames->n_parent)
		return false;
	for (size_t i = 0; i < frames->n_parent; i++)
		if (frames->parent[i] > i || !is_span(message, frames->return_place[i], 0))
			return false;
	return true;
}

static bool stacks_are_valid(const Auxprof__File__Counts *message)
{
	const Auxprof__File__Stacks *stacks = message->stacks;
	size_t rows = stacks->n_event;

	if (stacks->n_frame != rows || stacks->n_leaf != rows || stacks->n_instructions != rows ||
	    stacks->n_value != rows || stacks->n_samples != rows)
		return false;
	for (size_t i = 0; i < rows; i++)
		if (stacks->event[i] >= message->n_events ||
		    stacks->frame[i] > message->frames->n_parent || !stacks->instructions[i] ||
		    stacks->instructions[i] > STRAIGHT_LINE_MAX ||
		    !is_span(message, stacks->leaf[i], 4 * (stacks->instructions[i] - 1)) ||
		    stacks->value[i] > INT64_MAX || stacks->samples[i] > INT64_MAX)
			return false;
	return true;
}

static bool stacks_can_be_spelled(const Auxprof__File__Counts *message, bool *out_of_memory)
{
	const Auxprof__File__Frames *frames = message->frames;
	const Auxprof__File__Stacks *stacks = message->stacks;
	uint32_t *depths = calloc(frames->n_parent + 1, sizeof(*depths));
	uint64_t total = 0;

	*out_of_memory = !depths;
	if (!depths)
		return false;
	for (size_t i = 0; i < frames->n_parent; i++)
		depths[i + 1] = depths[frames->parent[i]] + 1;
	for (size_t i = 0; i < stacks->n_event && total <= SPELLED_FRAMES_MAX; i++)
		total += stacks->instructions[i] * (depths[stacks->frame[i]] + UINT64_C(1));
	free(depths);
	return total <= SPELLED_FRAMES_MAX;
}

const char *counts_message_fault(const Auxprof__File__Counts *message, bool *out_of_memory)
{
	*out_of_memory = false;
	if (!message->ranges || !message->branches || !message->frames || !message->stacks)
		return "a table is missing";
	if (message->n_binaries > BINARIES_MAX || message->n_events > EVENTS_MAX)
		return "it has too many binaries or events";
	if (!names_are_valid(message))
		return "a binary or an event is invalid";
	if ((unsigned)message->basis > BASIS_WEIGHTED ||
	    message->counted_event > message->n_events ||
	    (!message->basis && (message->ranges->n_start || message->branches->n_source)))
		return "the basis of its counts is invalid";
	if (!ranges_are_valid(message))
		return "a range is invalid";
	if (!branches_are_valid(message))
		return "a branch is invalid";
	if (!frames_are_valid(message) || !stacks_are_valid(message))
		return "a stack is invalid";
	if (!stacks_can_be_spelled(message, out_of_memory))
		return "its stacks hold more than 2^32 frames";
	return NULL;
}
