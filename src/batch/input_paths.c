#include "batch/input_paths.h"

#include "base/io/text_lines.h"
#include "base/path.h"
#include "base/text.h"
#include "pipeline/feed/members.h"

#include <errno.h>
#include <inttypes.h>

enum {
	LONGEST_STEM = 200
};

static bool add_path(struct paths *paths, const char *path, struct error *error)
{
	path = names_intern(&paths->strings, path);
	return (path && array_push(&paths->list, path)) || fail_memory(error);
}

static bool add_list(struct paths *paths, const char *path, struct error *error)
{
	struct text_lines lines = { .line = malloc(TEXT_LINE_LIMIT) };

	if (!lines.line)
		return fail_memory(error);
	lines.file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
	for (const char *line;
	     lines.file && error->kind == ERROR_NONE && (line = text_lines_next(&lines));)
		if (lines.has_nul)
			error_set(error, ERROR_INPUT,
				  "list %s: line %zu has a NUL byte; a list is UTF-8 text with one "
				  "path a line",
				  path, lines.breaks + 1);
		else
			add_path(paths, line, error);
	if (!lines.file || ferror(lines.file))
		error_set(error, errno == ENOMEM ? ERROR_MEMORY : ERROR_INPUT, "list %s: %m", path);
	if (lines.file && lines.file != stdin)
		fclose(lines.file);
	free(lines.line);
	return error->kind == ERROR_NONE;
}

static bool take_found(void *paths, const char *path, struct error *error)
{
	return add_path(paths, path, error);
}

bool path_is_counts_file(const char *path)
{
	return path_survey(path).is_counts_file;
}

bool paths_gather(struct paths *paths, const struct auxprof_options *options, struct notes *notes,
		  struct error *error)
{
	struct tree_walk walk = { options->output, notes, take_found, paths, .error = error };

	if (!options->inputs.count)
		return fail(error, ERROR_USAGE, "no input was given");
	array_each(input, &options->inputs) {
		if (input->kind == INPUT_PATH	? !add_path(paths, input->path, error)
		    : input->kind == INPUT_LIST ? !add_list(paths, input->path, error)
						: !tree_walk(&walk, input->path))
			return false;
	}
	paths->hold_output = walk.met_output;
	return paths->list.count ||
	       fail(error, ERROR_EMPTY, "%s holds no recordings", options->inputs.items[0].path);
}

/* Where the extension of a compressed file begins, or NULL. That of NAME.tgz says more, and stays.
 */
static const char *compression_in(const char *path)
{
	const char *dot = strrchr(path_file_name(path), '.');
	struct path_survey survey;

	if (!dot || name_is_of_input(path_file_name(path)))
		return NULL;
	survey = path_survey(path);
	return survey.is_packed && (!survey.is_tar || strcasestr(path_file_name(path), ".tar."))
		       ? dot
		       : NULL;
}

/* The file's name without ".data" and its compression, and never a hidden name. */
static const char *stem_of(const char *path, char stem[LONGEST_STEM + 1])
{
	const char *compression = compression_in(path);
	size_t end = strlen(path), start;

	while (end && path[end - 1] == '/')
		end--;
	for (start = end; start && path[start - 1] != '/';)
		start--;
	start += MIN(strspn(path + start, "."), end - start);
	if (compression)
		end = MAX((size_t)(compression - path), start);
	if (end - start > 5 && strncmp(path + end - 5, ".data", 5) == 0)
		end -= 5;
	snprintf(stem, LONGEST_STEM + 1, "%.*s", (int)(end - start), path + start);
	return *stem && strcmp(stem, "-") != 0 ? stem : "perf";
}

static bool add_output(struct paths *outputs, const char *directory, const char *input,
		       const char *stem, bool clashes, const char *extension, struct error *error)
{
	struct text path = { 0 };
	uint64_t hash = 0;
	size_t taken = names_count(&outputs->strings);

	/* From the input's path, so that the name stays the same when the list grows. */
	for (const char *c = input; *c; c++)
		hash = hash_mix(hash + 1, (uint8_t)*c);
	for (; !path.failed && names_count(&outputs->strings) == taken; clashes = true, hash++) {
		path.count = 0;
		text_printf(&path, "%s/%s", directory, stem);
		if (clashes)
			text_printf(&path, "-%08" PRIx32, (uint32_t)hash);
		text_add(&path, extension);
		path.failed |= !names_intern(&outputs->strings, text_string(&path));
	}
	if (path.failed)
		(void)fail_memory(error);
	else
		add_path(outputs, text_string(&path), error);
	text_free(&path);
	return error->kind == ERROR_NONE;
}

bool paths_name_outputs(const struct paths *inputs, const char *directory, const char *extension,
			struct paths *outputs, struct error *error)
{
	size_t count = inputs->list.count;
	uint32_t *uses = calloc(count, sizeof(*uses)), *indexes = calloc(count, sizeof(*indexes));
	struct names stems = { 0 };
	char stem[LONGEST_STEM + 1];
	bool named = uses && indexes;

	for (size_t i = 0; named && i < count; i++)
		if ((named = names_index(&stems, stem_of(inputs->list.items[i], stem),
					 &indexes[i])))
			uses[indexes[i]]++;
	named = named || fail_memory(error);
	for (size_t i = 0; named && i < count; i++)
		named = add_output(outputs, directory, inputs->list.items[i],
				   names_at(&stems, indexes[i]), uses[indexes[i]] > 1, extension,
				   error);
	free(indexes);
	free(uses);
	names_free(&stems);
	return error->kind == ERROR_NONE;
}

void paths_free(struct paths *paths)
{
	array_free(&paths->list);
	names_free(&paths->strings);
}
