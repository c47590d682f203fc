/* The rows of a counts file, one at a time, and the constants of proto/counts.proto. */
#pragma once

#include "counts.pb-c.h"
#include "profile/profile.h"

#define COUNTS_MAGIC "auxprof counts"
/* Fields 1 and 2 on the wire, up to the version's four bytes. */
#define COUNTS_SIGNATURE "\x0a\x0e" COUNTS_MAGIC "\x15"

enum {
	COUNTS_VERSION = 3,
	SIGNATURE_SIZE = sizeof(COUNTS_SIGNATURE) - 1,
	TAG_OF_HEAD = 11 << 3 | 2,
	TAG_OF_CHUNK = 12 << 3 | 2,
	CHUNK_ROWS = 1 << 12,
	ENTRY_AFTER_RETURN = 1,
	ENTRY_FROM_OUTSIDE = 2,
	ENTRY_EMULATED = 4,
	BINARIES_MAX = 1 << 18,
	RECORDINGS_MAX = 1 << 25,
	EVENTS_MAX = 1 << 10,
	NAME_SIZE_MAX = 1 << 16,
	STRAIGHT_LINE_MAX = 1 << 20,
	CALLERS_MAX = 1 << 20,
};

_Static_assert(COUNT_ONE == 4096 && PLACE_OFFSET_BITS == 40 && BRANCH_JUMP == 1 &&
		       BRANCH_RETURN == 6 && BRANCH_UNKNOWN == 8 && BASIS_WEIGHTED == 2 &&
		       UNIT_CYCLES == 1 && UNIT_OTHER == 3 && SOURCE_TRACE == 1 &&
		       SOURCE_SPE == 2 && SOURCE_TIMER == 3,
	       "the file stores these values as they are");

enum row_table {
	TABLE_RANGES,
	TABLE_BRANCHES,
	TABLE_STACKS,
	TABLE_END
};

struct stored_row {
	enum row_table table;
	/* Start, length and entry; or source, target and kind; or leaf, instructions and cut. */
	uint64_t key[3];
	uint64_t values[2];	/* count and mispredicted; or value and samples */
	const place_t *callers; /* outermost first */
	size_t depth;
	uint32_t event;
};

/* Sorted rows. The one at hand lasts until the next step, and after the last is of TABLE_END. */
struct rows {
	bool (*step)(struct rows *rows, struct error *error);
	struct stored_row row;
};

/* The order of the file, but for the event, whose number is not the same in every file. */
static inline int row_compare(const struct stored_row *a, const struct stored_row *b)
{
	if (a->table != b->table)
		return ORDER(a->table, b->table);
	for (size_t i = 0; i < MIN(a->depth, b->depth); i++)
		if (a->callers[i] != b->callers[i])
			return ORDER(a->callers[i], b->callers[i]);
	if (a->depth != b->depth)
		return ORDER(a->depth, b->depth);
	for (size_t i = 0; i < COUNT_OF(a->key); i++)
		if (a->key[i] != b->key[i])
			return ORDER(a->key[i], b->key[i]);
	return 0;
}

/* Whether `place` and the `length` bytes after it lie in one of so many binaries. */
static inline bool is_stored_span(size_t binaries, place_t place, uint64_t length)
{
	if (!place)
		return !length;
	return place_image(place) >= 1 && place_image(place) <= binaries &&
	       length <= place_offset(UINT64_MAX) - place_offset(place);
}

/* `numbers` is by the number that the place has now. */
static inline place_t place_renumbered(place_t place, const uint32_t *numbers)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): head_read() has set the map */
	return place_of(numbers[place_image(place)], place_offset(place));
}

/* wire/validity.c */

/* These return NULL, or what is wrong. The first leaves a stack's callers to its caller. */
const char *row_fault(const struct stored_row *row, const Auxprof__File__Head *head);
const char *head_fault(const Auxprof__File__Head *head);

/* merge.c */

/* It sets the error when it fails. */
struct row_sink {
	bool (*add)(void *context, const struct stored_row *row);
	void *context;
};

/* Adds up the rows with equal keys, and ends with TABLE_END. It reorders `sources`. */
bool rows_merge(struct rows **sources, size_t count, struct row_sink sink, struct error *error);

/* workload.c */

#define SPELLED_FRAMES_MAX (UINT64_C(1) << 32)

/* Set the first three members, and zero the rest. */
struct workload {
	bool reads_ranges, reads_stacks, spells_stacks;
	/* These cannot overflow. The first two are instructions. */
	double in_ranges, in_stacks, frames;
};

/* `row->depth` must be set. */
void workload_add(struct workload *workload, const struct stored_row *row);
/* After the last row. `size` is that of the file. */
bool workload_check(const struct workload *workload, const Auxprof__File__Head *head,
		    struct images *images, const char *name, uint64_t size, struct error *error);
