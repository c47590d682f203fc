/*
 * Servers copy their code to huge pages, at the same address. The recording shows anonymous memory
 * over a file's, just as when a JIT takes the place of a library that was unloaded.
 */
#include "process/process_internal.h"

#include "base/pages.h"
#include "base/path.h"

bool path_is_in_huge_pages(const char *path)
{
	static const char *const usual[] = { "/anon_hugepage", "/dev/hugepages", "/mnt/huge/",
					     "/mnt/hugetlbfs/" };
	static const char library[] = "libhugetlbfs.tmp.";

	for (size_t i = 0; i < COUNT_OF(usual); i++)
		if (strncmp(path, usual[i], strlen(usual[i])) == 0)
			return true;
	return strncmp(path_file_name(path), library, strlen(library)) == 0;
}

static bool is_aligned(const struct image_mapping *range)
{
	return (range->start | range->end) % HUGE_PAGE_SIZE == 0;
}

/* A program is never unloaded, and a library that was leaves no record. */
static bool is_surely_moved(const struct mapping *code, const struct mapping *memory,
			    const struct image *program, bool huge_pages)
{
	const struct image_mapping *range = &memory->range;

	if (code->image == program || huge_pages || (code->memory && !code->needs_trace))
		return true;
	/* A perf map says that there is a JIT. */
	return !image_status(memory->image).named && !code->range.skipped &&
	       code->range.start == range->start && code->range.end == range->end;
}

static bool lies_inside(const struct image_mapping *inner, const struct image_mapping *outer)
{
	return inner->start >= outer->start && inner->end <= outer->end;
}

/* The part of `code` that goes on in `memory`. False if the memory is something else. */
static bool moved_part(const struct mapping *code, const struct mapping *memory,
		       const struct image *program, bool huge_pages, struct mapping *part)
{
	bool inside = lies_inside(&memory->range, &code->range);

	if (image_is_anonymous(code->image))
		return false;
	*part = mapping_part(*code, memory->range.start, memory->range.end);
	part->born = memory->born;
	if (code->memory && image_is_stand_in(code->memory))
		return inside || huge_pages;
	part->memory = memory->image;
	part->needs_trace = !is_surely_moved(code, memory, program,
					     inside && (huge_pages || is_aligned(&memory->range)));
	return !part->needs_trace || inside || huge_pages;
}

static bool map_part(struct space *space, const struct mapping *memory, uint64_t start,
		     uint64_t end)
{
	struct mapping part = mapping_part(*memory, start, end);

	return start >= end || space_map(space, &part);
}

/*
 * A process that was running before perf shows only what is left of the file's mapping, next to the
 * memory. False unless the segment that it maps at `edge`, its first or last byte, goes on there.
 */
static bool fills_hole(const struct mapping *code, uint64_t edge, const struct mapping *memory,
		       struct mapping *part)
{
	uint64_t bias = code->range.offset + code->range.skipped - code->range.start;
	const struct image_segment *segments;

	if (image_is_anonymous(code->image) || !image_is_anonymous(memory->image) ||
	    !is_aligned(&memory->range))
		return false;
	for (size_t i = image_segments(code->image, &segments); i-- > 0;) {
		uint64_t first = memory->range.start + bias,
			 end = segments[i].offset + segments[i].size;

		/* A segment can begin anywhere in its first page. */
		if (edge + bias - segments[i].offset < segments[i].size && first < end &&
		    first + HUGE_PAGE_SIZE > segments[i].offset) {
			*part = (struct mapping){
				.range = { memory->range.start, memory->range.end, first, 0 },
				.image = code->image,
				.memory = code->needs_trace ? code->memory : memory->image,
				.needs_trace = code->needs_trace
			};
			return true;
		}
	}
	return false;
}

static const struct mapping *mapping_before(const struct space *space, uint64_t start)
{
	const struct mapping *before = start && start % HUGE_PAGE_SIZE == 0
					       ? space_first_live(space, start - 1, start)
					       : NULL;

	return before && before->range.end == start ? before : NULL;
}

bool map_file(struct space *space, const struct mapping *code)
{
	const struct mapping *before = mapping_before(space, code->range.start);
	struct mapping part;

	if (before && fills_hole(code, code->range.start, before, &part)) {
		part.born = code->born;
		if (!space_map(space, &part))
			return false;
	}
	return space_map(space, code);
}

bool map_anonymous(struct space *space, const struct mapping *memory, const struct image *program,
		   bool huge_pages)
{
	uint64_t mapped = memory->range.start, next = mapped, end = memory->range.end;
	const struct mapping *code = mapping_before(space, mapped);
	struct mapping part;

	if (code && fills_hole(code, mapped - 1, memory, &part)) {
		part.born = memory->born;
		return space_map(space, &part);
	}
	if (!space_own(space, mapped, end))
		return false;
	while (next < end && (code = space_first_live(space, next, end))) {
		next = code->range.end;
		if (!moved_part(code, memory, program, huge_pages, &part))
			continue;
		if (!map_part(space, memory, mapped, part.range.start) || !space_map(space, &part))
			return false;
		mapped = part.range.end;
	}
	return map_part(space, memory, mapped, end);
}
