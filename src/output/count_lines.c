#include "output/count_lines.h"

#include <inttypes.h>

struct binary_lines {
	struct image *image; /* NULL unless it gets a file */
	size_t first, count;
};

struct lines {
	const struct output *output;
	const struct line_format *format;
	struct binary_lines *binaries; /* by image ID */
	struct count_line *all;
	size_t count;
	uint64_t dropped;
};

void *count_lines_open(const struct output *output)
{
	return (void *)output;
}

void count_lines_close(void *writer)
{
	(void)writer;
}

bool counts_are_sound(const struct output *output)
{
	const struct counts *counts = &output->profile->counts;

	if (counts->failed)
		return fail_memory(output->error);
	return !counts->overflowed ||
	       fail(output->error, ERROR_INPUT, "a count is too large; merge fewer inputs");
}

static void warm(uint64_t *heats, place_t place, uint64_t count)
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
		const struct range_count *range = table_at(&profile->counts.ranges, i);

		warm(heats, range->start, range->count);
	}
	for (size_t i = 0; i < profile->counts.branches.count; i++) {
		const struct branch_count *branch = table_at(&profile->counts.branches, i);

		warm(heats, branch->from, branch->count);
	}
	for (uint32_t id = 1; offered && id <= image_count; id++)
		offered = !heats[id] ||
			  binary_files_add(files, images_at(profile->images, id), heats[id]);
	free(heats);
	return offered;
}

static bool index_binaries(struct lines *lines, const struct binary_files *files)
{
	lines->binaries = calloc((size_t)images_count(lines->output->profile->images) + 1,
				 sizeof(*lines->binaries));
	if (!lines->binaries)
		return fail_memory(lines->output->error);
	for (size_t i = 0; i < files->list.count; i++)
		lines->binaries[image_id(files->list.items[i].image)].image =
			files->list.items[i].image;
	return true;
}

static bool address_of(const struct lines *lines, uint32_t id, place_t place, uint64_t *address)
{
	struct image *image = lines->binaries[id].image;

	*address = place_image(place) == id ? place_offset(place) : 0;
	if (place_image(place) != id || lines->format->base == BASE_FILE_OFFSET)
		return true;
	if (!image_address(image, place_offset(place), address))
		return false;
	if (lines->format->base == BASE_FIRST_LOAD)
		*address -= image_first_load(image);
	return true;
}

/* `line` comes with places, and is added with addresses. Room has been reserved. */
static void add_line(struct lines *lines, struct count_line line)
{
	if (!line.count || !lines->binaries[line.image_id].image)
		return;
	if (address_of(lines, line.image_id, line.from, &line.from) &&
	    address_of(lines, line.image_id, line.to, &line.to))
		lines->all[lines->count++] = line;
	else
		lines->dropped++;
}

static bool gather(struct lines *lines)
{
	const struct counts *counts = &lines->output->profile->counts;
	bool implicit_returns = lines->format->implicit_returns;

	lines->all = calloc(counts->ranges.count + 2 * counts->branches.count + 1,
			    sizeof(struct count_line));
	if (!lines->all)
		return fail_memory(lines->output->error);
	for (size_t i = 0; i < counts->ranges.count; i++) {
		const struct range_count *range = table_at(&counts->ranges, i);
		bool entered = implicit_returns && (range->after_return || range->from_outside);

		add_line(lines, (struct count_line){ place_image(range->start),
						     entered ? LINE_ENTERED_RANGE : LINE_RANGE,
						     range->start, range->end, range->count, 0 });
	}
	for (size_t i = 0; i < counts->branches.count; i++) {
		const struct branch_count *branch = table_at(&counts->branches, i);
		struct count_line line = { .image_id = place_image(branch->from),
					   .kind = LINE_BRANCH,
					   .from = branch->from,
					   .to = branch->to,
					   .count = branch->count,
					   .mispredicted = branch->mispredicted };

		if (implicit_returns &&
		    (branch->kind == BRANCH_RETURN || branch->kind == BRANCH_EXCEPTION_RETURN))
			continue;
		add_line(lines, line);
		line.image_id = place_image(branch->to);
		if (line.image_id != place_image(branch->from))
			add_line(lines, line);
	}
	return true;
}

static int compare_lines(const void *left, const void *right)
{
	const struct count_line *a = left, *b = right;

	if (a->image_id != b->image_id)
		return ORDER(a->image_id, b->image_id);
	if (a->kind != b->kind)
		return ORDER(a->kind, b->kind);
	return a->from != b->from ? ORDER(a->from, b->from) : ORDER(a->to, b->to);
}

/* Adds up the lines that the format does not tell apart, and only then rounds. */
static bool merge(struct lines *lines)
{
	struct count_line *all = lines->all;
	size_t kept = 0;

	qsort(all, lines->count, sizeof(*all), compare_lines);
	for (size_t i = 0; i < lines->count;) {
		struct count_line sum = all[i];
		struct binary_lines *binary = &lines->binaries[sum.image_id];

		while (++i < lines->count && sum.count <= INT64_MAX &&
		       compare_lines(&sum, &all[i]) == 0) {
			sum.count += all[i].count;
			sum.mispredicted += all[i].mispredicted;
		}
		if (sum.count > INT64_MAX) {
			lines->output->profile->counts.overflowed = true;
			return counts_are_sound(lines->output);
		}
		sum.count = count_rounded(sum.count);
		sum.mispredicted = count_rounded(sum.mispredicted);
		if (!binary->count++)
			binary->first = kept;
		all[kept++] = sum;
	}
	lines->count = kept;
	return true;
}

/* Takes back the files of binaries that turned out to have no line. */
static bool account_for_losses(const struct lines *lines, struct binary_files *files)
{
	size_t kept = 0;

	if (lines->dropped)
		notes_add(lines->output->notes, NOTE_LOSS, "address-outside-binary",
			  "%" PRIu64 " ranges and branches were left out, since no segment of "
			  "their binary holds them; is it the build that was recorded?",
			  lines->dropped);
	array_each(binary, &files->list)
		if (lines->binaries[image_id(binary->image)].count)
			files->list.items[kept++] = *binary;
	files->list.count = kept;
	return kept || fail(lines->output->error, ERROR_EMPTY,
			    "no range or branch that -f %s can hold lies in the binary; check that "
			    "it is the build that was recorded",
			    files->format->name);
}

static bool write_binary(void *context, struct image *image, struct outfile *file)
{
	const struct lines *lines = context;
	const struct binary_lines *binary = &lines->binaries[image_id(image)];

	return lines->format->write(file, lines->all + binary->first, binary->count);
}

bool count_lines_finish(const struct output *output, const struct line_format *format)
{
	struct binary_files files = { .output = output, .format = format->format };
	struct lines lines = { .output = output, .format = format };
	bool written = counts_are_sound(output) && offer_counted_binaries(&files) &&
		       binary_files_choose(&files, format->base != BASE_FILE_OFFSET) &&
		       index_binaries(&lines, &files) && gather(&lines) && merge(&lines) &&
		       account_for_losses(&lines, &files) &&
		       binary_files_write(&files, write_binary, &lines);

	if (written && format->caveat)
		advise_of(&files, format->caveat);
	if (written)
		advise(&files, format->consumer);
	binary_files_free(&files);
	free(lines.all);
	free(lines.binaries);
	return written;
}

static bool write_section(struct outfile *file, const struct count_line *lines, size_t count,
			  const char *separator)
{
	struct text *text = outfile_text(file);

	text_add_decimal(text, count);
	text_add(text, "\n");
	for (size_t i = 0; i < count && outfile_drain(file); i++) {
		text_add_hex(text, lines[i].from);
		text_add(text, separator);
		text_add_hex(text, lines[i].to);
		text_add(text, ":");
		text_add_decimal(text, lines[i].count);
		text_add(text, "\n");
	}
	return outfile_drain(file);
}

bool count_lines_write_sections(struct outfile *file, const struct count_line *lines, size_t count,
				const char *between)
{
	size_t branches = 0;

	while (branches < count && lines[branches].kind == LINE_BRANCH)
		branches++;
	if (!write_section(file, lines + branches, count - branches, "-"))
		return false;
	text_add(outfile_text(file), between);
	return write_section(file, lines, branches, "->");
}
