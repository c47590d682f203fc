/* Line, function and branch coverage of all binaries, as one tracefile of lcov. */
#include "analysis/source_coverage.h"
#include "image/elf_file.h"
#include "output/counts/count_lines.h"
#include "symbol/symbols.h"

#include <errno.h>
#include <inttypes.h>

#define WORD_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

struct tracefile {
	const struct output *output;
	struct binary_files binaries;
	struct source_coverage covered;
	size_t next_line, next_function, next_branch;
	size_t missing_sources;
	const char *missing_source; /* the first */
	uint64_t lines, lines_hit;
};

/* A source file, as far as it has been read. */
struct source_text {
	FILE *file; /* or NULL */
	char *line;
	size_t capacity, lines;
};

static bool starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

/* At most an opening brace, and a comment or a further line of one. */
static bool has_no_code(const char *text)
{
	text += strspn(text, " \t\r\n{");
	return !*text || starts_with(text, "//") || starts_with(text, "/*") ||
	       (*text == '*' && strchr(" /\r\n", text[1]));
}

/* A case or a label, on a line of its own. */
static bool is_label(const char *line)
{
	const char *word = line + strspn(line, " \t"), *end = word + strspn(word, WORD_LETTERS);

	if (end - word == 4 && starts_with(word, "case")) {
		while ((end = strchr(end, ':')) && !has_no_code(end + 1))
			end++;
		return end != NULL;
	}
	return end > word && *end == ':' && has_no_code(end + 1) && !starts_with(word, "public:") &&
	       !starts_with(word, "protected:") && !starts_with(word, "private:");
}

/*
 * Labels have no code, so only the source shows them, and gcov counts them as lines. Reads up to a
 * line, and returns the first of the labels that directly precede it, or 0.
 */
static size_t read_to_label(struct source_text *source, uint64_t line)
{
	size_t label = 0;

	while (source->file && source->lines < line &&
	       getline(&source->line, &source->capacity, source->file) > 0 &&
	       ++source->lines < line) {
		if (is_label(source->line))
			label = label ? label : source->lines;
		else if (label && !has_no_code(source->line))
			label = 0;
	}
	return source->lines == line ? label : 0;
}

static void write_totals(struct text *text, const char *kind, uint64_t found, uint64_t hit)
{
	text_printf(text, "%sF:%" PRIu64 "\n%sH:%" PRIu64 "\n", kind, found, kind, hit);
}

static void write_functions(struct tracefile *trace, size_t file, struct text *text)
{
	const struct source_coverage *covered = &trace->covered;
	size_t first = trace->next_function, hit = 0;
	size_t end = trace->next_function =
		array_search(function, &covered->functions, function->file <= file);

	for (int counts = 0; counts <= 1; counts++) {
		for (size_t i = first; i < end; i++) {
			const struct covered_function *function = &covered->functions.items[i];

			text_printf(text, "%s:%" PRIu64 ",", counts ? "FNDA" : "FN",
				    counts ? count_rounded(function->calls) : function->line);
			text_add_name(text,
				      names_at(&covered->symbols, function->symbol
									  ? function->symbol - 1
									  : function->name),
				      ",");
			/* lcov knows a function by its name alone, which closures share. */
			if (!function->symbol && i > first && function[-1].name == function->name)
				text_printf(text, "@%" PRIu64, function->line);
			text_add(text, "\n");
			hit += counts && function->calls;
		}
	}
	write_totals(text, "FN", end - first, hit);
}

static void write_branches(struct tracefile *trace, size_t file, struct text *text)
{
	const struct covered_branch *branches = trace->covered.branches.items;
	size_t first = trace->next_branch, hit = 0, block = 0;
	size_t end = trace->next_branch =
		array_search(branch, &trace->covered.branches, branch->file <= file);

	for (size_t i = first; i < end; i++) {
		uint64_t ways[] = { branches[i].not_taken, branches[i].taken };

		block = i > first && branches[i - 1].line == branches[i].line ? block + 1 : 0;
		for (size_t way = 0; way < COUNT_OF(ways); way++) {
			text_printf(text, "BRDA:%" PRIu64 ",%zu,%zu,", branches[i].line, block,
				    way);
			if (ways[0] || ways[1])
				text_add_decimal(text, count_rounded(ways[way]));
			text_add(text, ways[0] || ways[1] ? "\n" : "-\n");
			hit += ways[way] != 0;
		}
	}
	write_totals(text, "BR", 2 * (end - first), hit);
}

static void write_lines(struct tracefile *trace, size_t file, struct text *text)
{
	const char *path = names_at(&trace->covered.files, file);
	struct source_text source = { 0 };
	size_t first = trace->next_line, found = 0, hit = 0;
	size_t end = trace->next_line =
		array_search(line, &trace->covered.lines, line->file <= file);

	errno = 0;
	source.file = text_file_open(path);
	if (!source.file && !trace->missing_sources++)
		trace->missing_source = path;
	for (size_t i = first; i < end; i++) {
		const struct covered_line *line = &trace->covered.lines.items[i];
		uint64_t numbers[] = { read_to_label(&source, line->line), line->line };

		for (size_t own = !numbers[0]; own < COUNT_OF(numbers); own++, found++) {
			text_printf(text, "DA:%" PRIu64 ",%" PRIu64 "\n", numbers[own],
				    count_rounded(line->count));
			hit += line->count != 0;
		}
	}
	text->failed |= allocation_failed(source.capacity);
	write_totals(text, "L", found, hit);
	trace->lines += found;
	trace->lines_hit += hit;
	if (source.file)
		fclose(source.file);
	free(source.line);
}

static bool write_records(struct tracefile *trace)
{
	struct text *text = outfile_text(trace->output->file);
	bool written = true;

	for (size_t file = 0; written && file < names_count(&trace->covered.files); file++) {
		text_add(text, "TN:\nSF:");
		text_add_name(text, names_at(&trace->covered.files, file), "");
		text_add(text, "\n");
		write_functions(trace, file, text);
		write_branches(trace, file, text);
		write_lines(trace, file, text);
		text_add(text, "end_of_record\n");
		written = outfile_drain(trace->output->file);
	}
	return written;
}

static int by_name(const void *left, const void *right)
{
	return image_compare(((const struct binary_file *)left)->image,
			     ((const struct binary_file *)right)->image);
}

static bool cover_binaries(struct tracefile *trace)
{
	const struct output *output = trace->output;
	const struct profile *profile = output->profile;
	struct coverage spans = { 0 };

	trace->covered.failed = !coverage_build(&spans, &profile->counts, false, profile->images);
	/* So that a line's branches keep their numbers, whichever binary is the hotter. */
	array_sort(&trace->binaries.list, by_name);
	array_each(binary, &trace->binaries.list)
		if (!is_not_users_own(output, binary->image) && image_dwarf_version(binary->image))
			source_coverage_add(&trace->covered, profile->images, binary->image,
					    &profile->counts, &spans, output->threads);
	array_free(&spans.spans);
	source_coverage_finish(&trace->covered);
	advise_of(&trace->binaries, &no_line_tables);
	if (trace->covered.failed)
		return fail_memory(output->error);
	return images_check(profile->images, output->error) &&
	       (trace->covered.lines.count ||
		fail(output->error, ERROR_EMPTY,
		     "nothing was written: no binary of the program has line tables; compile with "
		     "-g, or supply the debug file with --search"));
}

static void add_notes(const struct tracefile *trace)
{
	const struct output *output = trace->output;
	bool is_exact = profile_measure(output->profile) == MEASURE_EXACT;

	notes_add(output->notes, is_exact ? NOTE_HINT : NOTE_WARNING,
		  is_exact ? "coverage" : "partial-coverage", "%" PRIu64 " of %" PRIu64 " lines %s",
		  trace->lines_hit, trace->lines,
		  is_exact ? "ran"
			   : "were seen; only a part of the run was traced, so 0 means \"not "
			     "seen\", and not \"never ran\"");
	if (trace->missing_sources)
		notes_add(output->notes, NOTE_HINT, "missing-source",
			  "%zu of %zu source files are not here, such as %s; genhtml needs them to "
			  "show their lines",
			  trace->missing_sources, names_count(&trace->covered.files),
			  trace->missing_source);
	advise_for_one_file(&trace->binaries,
			    &(struct consumer){ .pattern =
							"genhtml --branch-coverage --demangle-cpp "
							"--ignore-errors source -o coverage @P" });
}

static bool finish(void *writer)
{
	const struct output *output = writer;
	struct tracefile trace = { output, .binaries = { .output = output } };
	bool written = counts_are_sound(output) && offer_counted_binaries(&trace.binaries) &&
		       binary_files_choose(&trace.binaries, true) && cover_binaries(&trace) &&
		       write_records(&trace) && outfile_commit(output->file);

	if (written)
		add_notes(&trace);
	source_coverage_free(&trace.covered);
	binary_files_free(&trace.binaries);
	return written;
}

const struct format lcov_format = {
	.name = "lcov",
	.extension = ".info",
	.needs = NEEDS_COUNTS,
	.one_file = true,
	.finish = finish,
};
