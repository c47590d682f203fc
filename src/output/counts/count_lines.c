#include "output/counts/count_lines.h"

#include "analysis/compiler/binary_counts.h"
#include "base/parallel.h"
#include "base/sort.h"

#include <inttypes.h>

enum {
	LINES_WORTH_A_THREAD = 10000,
	LINES_AT_ONCE = 64
};

struct line_writer {
	const struct output *output;
	const struct line_format *format;
	struct counts_index index;
	struct line_section sections[LINE_KINDS]; /* their room serves each binary in turn */
	uint64_t dropped;
};

/* One section in the making. Each has a thread to itself, and so a cache line. */
struct section_task {
	_Alignas(64) const struct line_writer *lines;
	struct image *image;
	struct image_segment code; /* its first, where nearly all addresses are */
	bool one_is_enough;
	uint64_t dropped;
	bool failed, overflowed;
	struct line_section section;
};

bool counts_are_sound(const struct output *output)
{
	const struct counts *counts = &output->profile->counts;

	if (counts->failed)
		return fail_memory(output->error);
	return !counts->overflowed ||
	       fail(output->error, ERROR_INPUT, "a count is too large; merge fewer inputs");
}

static void add_heat(uint64_t *heats, place_t place, uint64_t count)
{
	uint64_t *heat = &heats[place_image(place)];

	if (__builtin_add_overflow(*heat, count, heat))
		*heat = UINT64_MAX;
}

/* A binary that is only branched to, as a missing one is, has no profile. */
bool offer_counted_binaries(struct binary_files *files)
{
	struct profile *profile = files->output->profile;
	uint32_t image_count = images_count(profile->images);
	uint64_t *heats = calloc((size_t)image_count + 1, sizeof(*heats));
	bool offered = true;

	if (!heats)
		return fail_memory(files->output->error);
	for (size_t i = 0; i < profile->counts.ranges.count; i++) {
		const struct range_count *range = &profile->counts.ranges.items[i];

		add_heat(heats, range->start, range->count);
	}
	for (size_t i = 0; i < profile->counts.branches.count; i++) {
		const struct branch_count *branch = &profile->counts.branches.items[i];

		add_heat(heats, branch->from, branch->count);
	}
	for (uint32_t id = 1; offered && id <= image_count; id++)
		offered = !heats[id] ||
			  binary_files_add(files, images_at(profile->images, id), heats[id]);
	free(heats);
	return offered;
}

static bool has_line(const struct line_writer *lines, const struct branch_count *branch)
{
	return !lines->format->implicit_returns ||
	       (branch->kind != BRANCH_RETURN && branch->kind != BRANCH_EXCEPTION_RETURN);
}

static inline bool address_of(const struct section_task *task, uint32_t id, place_t place,
			      uint64_t *address)
{
	enum address_base base = task->lines->format->base;

	*address = place_image(place) == id ? place_offset(place) : 0;
	if (place_image(place) != id || base == BASE_FILE_OFFSET)
		return true;
	if (*address - task->code.offset < task->code.size)
		*address += task->code.address - task->code.offset;
	else if (!image_address(task->image, place_offset(place), address))
		return false;
	if (base == BASE_FIRST_LOAD)
		*address -= image_first_load(task->image);
	return true;
}

/* `line` comes with places, and is added with addresses. Returns whether to go on. */
static bool add_line(struct section_task *task, uint32_t id, struct count_line line)
{
	if (address_of(task, id, line.from, &line.from) && address_of(task, id, line.to, &line.to))
		task->failed |= !array_push(&task->section.lines, line);
	else
		task->dropped++;
	return !(task->one_is_enough && task->section.lines.count);
}

static bool add_branch(struct section_task *task, uint32_t id, const struct branch_count *branch)
{
	return !has_line(task->lines, branch) ||
	       add_line(task, id,
			(struct count_line){ branch->from, branch->to, branch->count,
					     branch->mispredicted });
}

static void gather(struct section_task *task)
{
	const struct line_writer *lines = task->lines;
	struct binary_counts own = counts_index_find(&lines->index, task->image);
	uint32_t id = image_id(task->image);
	const struct image_segment *segments;
	bool going = true;

	if (lines->format->base != BASE_FILE_OFFSET && image_segments(task->image, &segments))
		task->code = *segments;
	if (task->section.kind == LINE_BRANCH) {
		for (size_t i = 0; going && i < own.entry_count; i++)
			going = add_branch(task, id, own.entries[i].branch);
		for (size_t i = 0; going && i < own.branch_count; i++)
			going = add_branch(task, id, &own.branches[i]);
		return;
	}
	for (size_t i = 0; going && i < own.range_count; i++) {
		const struct range_count *range = &own.ranges[i];
		bool entered = lines->format->implicit_returns &&
			       (range->after_return || range->from_outside);

		if (entered == (task->section.kind == LINE_ENTERED_RANGE))
			going = add_line(
				task, id,
				(struct count_line){ range->start, range->end, range->count, 0 });
	}
}

/* The counts come in order, but for the targets outside the binary, which have become 0. With those
 * in place, there is nothing left to sort. */
static void order_targets(struct count_line *lines, size_t count)
{
	size_t words = sizeof(*lines) / 8, key_words = offsetof(struct count_line, count) / 8;

	for (size_t first = 0, end = 0; first < count; first = end) {
		while (++end < count && lines[end].from == lines[first].from)
			;
		if (end - first > 1 && !lines[end - 1].to)
			sort_records(lines + first, end - first, words, key_words);
	}
}

/* Adds up the lines that the format does not tell apart, and only then rounds. */
static void make_section(void *tasks, size_t index)
{
	struct section_task *task = (struct section_task *)tasks + index;
	struct line_section *section = &task->section;

	gather(task);
	order_targets(section->lines.items, section->lines.count);
	array_add_up_by_key(&section->lines, count, sum, line,
			    (task->overflowed |= !count_add(&sum->count, line->count),
			     sum->mispredicted += line->mispredicted));
	array_each(line, &section->lines) {
		task->overflowed |= line->count > INT64_MAX;
		line->count = count_rounded(line->count);
		line->mispredicted = count_rounded(line->mispredicted);
	}
}

static bool has_any_line(struct line_writer *lines, struct image *image)
{
	struct section_task task = { .lines = lines, .image = image, .one_is_enough = true };
	bool found;

	for (; task.section.kind < LINE_KINDS && !task.section.lines.count; task.section.kind++)
		gather(&task);
	found = task.section.lines.count || task.failed;
	lines->dropped += found ? 0 : task.dropped;
	array_free(&task.section.lines);
	return found;
}

static bool keep_binaries_with_lines(struct line_writer *lines, struct binary_files *files)
{
	array_keep(binary, &files->list, has_any_line(lines, binary->image));
	return files->list.count ||
	       fail(lines->output->error, ERROR_EMPTY,
		    "no range or branch that -f %s can hold lies in the binary; check that "
		    "it is the build that was recorded",
		    files->output->format->name);
}

static bool write_binary(void *context, struct image *image, struct outfile *file)
{
	struct line_writer *lines = context;
	struct address_prefix prefix = { 0 };
	struct counts *counts = &lines->output->profile->counts;
	struct section_task tasks[LINE_KINDS];

	if (lines->format->find_prefix)
		lines->format->find_prefix(image, &prefix);
	for (enum line_kind kind = 0; kind < LINE_KINDS; kind++) {
		tasks[kind] = (struct section_task){ .lines = lines,
						     .image = image,
						     .section = lines->sections[kind] };
		tasks[kind].section.format = lines->format;
		tasks[kind].section.prefix = &prefix;
		tasks[kind].section.kind = kind;
		tasks[kind].section.lines.count = 0;
	}
	parallel_for(counts_index_find(&lines->index, image).range_count < LINES_WORTH_A_THREAD
			     ? 1
			     : lines->output->threads,
		     LINE_KINDS, make_section, tasks);
	for (enum line_kind kind = 0; kind < LINE_KINDS; kind++) {
		lines->sections[kind] = tasks[kind].section;
		lines->dropped += tasks[kind].dropped;
		counts->failed |= tasks[kind].failed;
		counts->overflowed |= tasks[kind].overflowed;
	}
	return counts_are_sound(lines->output) && lines->format->write(file, lines->sections);
}

bool count_lines_finish(const struct output *output, const struct line_format *format)
{
	struct binary_files files = { .output = output };
	struct line_writer lines = { .output = output, .format = format };
	bool written = counts_are_sound(output) && offer_counted_binaries(&files) &&
		       binary_files_choose(&files, format->base != BASE_FILE_OFFSET) &&
		       (counts_index_build(&lines.index, &output->profile->counts) ||
			fail_memory(output->error)) &&
		       keep_binaries_with_lines(&lines, &files) &&
		       binary_files_write(&files, write_binary, &lines);

	if (lines.dropped)
		notes_add(output->notes, NOTE_LOSS, "address-outside-binary",
			  "%" PRIu64 " ranges and branches were left out, since no segment of "
			  "their binary holds them; is it the build that was recorded?",
			  lines.dropped);
	if (written && format->caveat)
		advise_of(&files, format->caveat);
	if (written)
		advise(&files, format->consumer);
	binary_files_free(&files);
	counts_index_free(&lines.index);
	for (enum line_kind kind = 0; kind < LINE_KINDS; kind++)
		array_free(&lines.sections[kind].lines);
	return written;
}

char *count_lines_put(char *at, enum line_kind kind, const struct count_line *line,
		      const struct address_prefix *prefix)
{
	(void)prefix;
	at = put_hex(at, line->from);
	*at++ = '-';
	if (kind == LINE_BRANCH)
		*at++ = '>';
	at = put_hex(at, line->to);
	*at++ = ':';
	at = put_decimal(at, line->count);
	*at++ = '\n';
	return at;
}

bool count_lines_write(struct outfile *file, const struct line_section *section)
{
	struct text *text = outfile_text(file);
	size_t count = section->lines.count;

	for (size_t i = 0; i < count && outfile_drain(file);) {
		char *at = text_reserve(text, (size_t)LINES_AT_ONCE * LONGEST_LINE);

		for (size_t end = MIN(i + LINES_AT_ONCE, count); at && i < end; i++) {
			at = section->format->put(at, section->kind, &section->lines.items[i],
						  section->prefix);
			text->count = (size_t)(at - text->items);
		}
	}
	return outfile_drain(file);
}

static bool write_section(struct outfile *file, const char *before,
			  const struct line_section *section)
{
	text_printf(outfile_text(file), "%s%zu\n", before, section->lines.count);
	return count_lines_write(file, section);
}

bool count_lines_write_sections(struct outfile *file,
				const struct line_section sections[LINE_KINDS], const char *between)
{
	return write_section(file, "", &sections[LINE_RANGE]) &&
	       write_section(file, between, &sections[LINE_BRANCH]);
}
