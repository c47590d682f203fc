/*
 * How much work a counts file stands for. A row of a few bytes can cover any number of instructions
 * under any number of callers, and writers go through them one by one. So a file is refused if it
 * asks for far more than its own size and its binaries can account for.
 */
#include "countsfile/rows.h"

#include "countsfile/head.h"

#include <inttypes.h>

enum {
	FREE_INSTRUCTIONS = 1 << 18,
	INSTRUCTIONS_PER_BYTE = 1 << 8,
	/* Long straight lines of code may be listed under this many stacks, or in as many ranges.
	 */
	PASSES_THROUGH_CODE = 16,
	FRAMES_PER_INSTRUCTION = 64,
	/* Merging only compares and copies a row's callers. */
	FRAMES_MERGED_AS_ONE = 16
};

void workload_add(struct workload *workload, const struct stored_row *row)
{
	if (row->table == TABLE_RANGES && workload->reads_ranges)
		workload->in_ranges += (double)row->key[1] / 4;
	if (row->table != TABLE_STACKS || !workload->reads_stacks)
		return;
	workload->in_stacks += workload->spells_stacks ? (double)row->key[1] : 0;
	workload->frames += workload->spells_stacks ? (double)row->key[1] * (double)(row->depth + 1)
						    : (double)row->depth / FRAMES_MERGED_AS_ONE;
}

static bool is_within(const struct workload *workload, bool with_ranges, double instructions)
{
	return workload->in_stacks + (with_ranges ? workload->in_ranges : 0) <= instructions &&
	       workload->frames <= instructions * FRAMES_PER_INSTRUCTION;
}

bool workload_check(const struct workload *workload, const Auxprof__File__Head *head,
		    struct images *images, const char *name, uint64_t size, struct error *error)
{
	double allowed = FREE_INSTRUCTIONS + INSTRUCTIONS_PER_BYTE * (double)size, code = 0;

	if (workload->spells_stacks && workload->frames > (double)SPELLED_FRAMES_MAX)
		return fail(error, ERROR_INPUT,
			    "%s: its stacks hold more than the limit of 2^32 frames that can be "
			    "spelled out; keep fewer callers with --itrace",
			    name);
	/* Binaries are looked for only if they make a difference. */
	for (size_t i = 0; i < head->n_binaries && !is_within(workload, true, allowed + code);
	     i++) {
		struct image *image = head_image(images, head->binaries[i]);
		const struct image_segment *segments;

		if (!image)
			return fail_memory(error);
		for (size_t left = image_segments(image, &segments); left--;)
			code += PASSES_THROUGH_CODE * (double)segments[left].size / 4;
	}
	/* With no code to go through, a range costs the same whatever its length. */
	return is_within(workload, code > 0, allowed + code) ||
	       fail(error, ERROR_INPUT,
		    "%s: its rows stand for %.0f instructions and %.0f frames, which is more than "
		    "its %" PRIu64
		    " bytes and the binaries at hand can account for; if it is sound, supply them",
		    name, workload->in_ranges + workload->in_stacks, workload->frames, size);
}
