/* auxprof_convert(): inputs to one output, or with --each to one output apiece. */
#include "base/path.h"
#include "conversion/destination.h"
#include "conversion/each.h"
#include "output/stacks/trace_basis.h"

#include <unistd.h>

static bool check_usage(const struct conversion *conversion, const struct format *format)
{
	const struct auxprof_options *options = conversion->options;
	bool to_stdout = !options->output || strcmp(options->output, "-") == 0;
	struct error *error = conversion->error;

	if (options->each && to_stdout)
		return fail(error, ERROR_USAGE, "--each needs a directory: name one with -o");
	if (options->resume && !options->each)
		return fail(error, ERROR_USAGE, "--resume goes with --each");
	if (options->json)
		return fail(error, ERROR_USAGE,
			    "--json goes with info, report and diff; for JSON from convert, use "
			    "-f jsonl, -f chrome or --stats");
	if (options->by || options->top)
		return fail(error, ERROR_USAGE, "--by and --top go with report and diff");
	if (options->writer_options.trace_basis && !format_has_trace_basis(format))
		return fail(error, ERROR_USAGE, "--basis trace goes with -f pprof and -f folded");
	if (options->writer_options.contexts && format != &clang_contexts_format)
		return fail(error, ERROR_USAGE, "--contexts goes with -f clang");
	if (options->writer_options.gcov_version && format != &gcc_format)
		return fail(error, ERROR_USAGE, "--gcov-version goes with -f gcc");
	if (format->one_recording && conversion->inputs.list.count > 1 && !options->each)
		return fail(error, ERROR_USAGE,
			    "-f %s cannot merge recordings, whose process IDs and times "
			    "would collide; use --each",
			    format->name);
	if (to_stdout && options->stats && strcmp(options->stats, "-") == 0)
		return fail(error, ERROR_USAGE,
			    "--stats and the output cannot both be standard output");
	if (!options->output && isatty(STDOUT_FILENO) &&
	    (format->is_binary || format == &pprof_format))
		return fail(error, ERROR_USAGE,
			    "%s is binary, and standard output is a terminal; name a file with -o",
			    format->name);
	return true;
}

/* A counts file that is an input too may be replaced, but only by a result that holds all of it. */
static bool check_output(struct destination *destination, const char *path)
{
	const struct conversion *conversion = destination->conversion;
	const struct auxprof_options *options = conversion->options;
	const struct format *format = destination->format;
	bool directory = writes_directory(format, options);
	bool is_total =
		format->needs & NEEDS_STORE && strcmp(path, "-") != 0 && path_is_counts_file(path);
	const char *input = overwrite_find_input(&conversion->overwrite, path);
	struct error *error = conversion->error;

	if (is_total && input &&
	    (options->images.binary || filter_is_set(&options->settings.filter)))
		return fail(error, ERROR_USAGE,
			    "%s is an input, and would be overwritten by the part of it that %s "
			    "keeps; convert the recordings first, and merge in a second step",
			    input, options->images.binary ? "--binary" : "the filter");
	if (conversion->inputs.hold_output && !input && !is_total)
		return fail(error, ERROR_USAGE, "%s is an input, and would be overwritten", path);
	destination->target.total = is_total ? input : NULL;
	destination->must_not_change = conversion->inputs.hold_output && !input;
	return overwrite_check_output(&conversion->overwrite, path,
				      directory ? format->extension : NULL, is_total, error) &&
	       check_writable(path, directory, error);
}

static void convert_all(struct conversion *conversion, const struct format *format)
{
	const char *path = conversion->options->output ? conversion->options->output : "-";
	struct destination destination = { conversion, format,
					   .target = conversion_target(conversion) };

	if (check_output(&destination, path) && destination_open(&destination, path) &&
	    conversion_read(conversion, &destination.target) &&
	    conversion_check_not_cancelled(conversion, conversion->error))
		destination_finish(&destination);
	if (destination.target.total && conversion->error->kind == ERROR_INPUT) {
		char *message = conversion->error->message;

		snprintf(message + strlen(message),
			 sizeof(conversion->error->message) - strlen(message),
			 "; the total %s is left as it was", path);
	}
	destination_close(&destination);
}

/* Any other extension that is not ours means pprof, whose files have many names. */
static bool check_extension(const struct conversion *conversion)
{
	static const struct {
		const char *extension, *choices;
	} foreign[] = {
		{ ".afdo", "-f gcc for GCC, or -f clang for Clang" },
		{ ".gcov", "-f gcc for GCC" },
		{ ".profdata", "-f clang for Clang" },
		{ ".fdata", "-f bolt -o NAME.pa, which llvm-bolt and perf2bolt read with --pa" },
		{ ".yaml", "-f bolt -o NAME.pa, which llvm-bolt and perf2bolt read with --pa" },
	};
	const struct auxprof_options *options = conversion->options;
	const char *path = options->output;

	if (options->format || !path || options->each || strcmp(path, "-") == 0 ||
	    format_by_extension(path))
		return true;
	for (size_t i = 0; i < COUNT_OF(foreign); i++)
		if (path_ends_with(path, foreign[i].extension))
			return fail(
				conversion->error, ERROR_USAGE,
				"%s: %s is another tool's extension, so name the format: %s; or "
				"-f pprof",
				path, foreign[i].extension, foreign[i].choices);
	notes_add(&conversion->summary->notes, NOTE_HINT, "default-format",
		  "%s is in pprof's format, since its extension names no other; -f chooses one",
		  path);
	return true;
}

enum auxprof_status auxprof_convert(const struct auxprof_options *options,
				    struct auxprof_report **report)
{
	const struct format *format = options->format || !options->output
					      ? options->format
					      : format_by_extension(options->output);
	struct conversion conversion;

	format = format ? format : &pprof_format;
	if (format == &clang_format && options->writer_options.contexts)
		format = &clang_contexts_format;
	if (options->writer_options.trace_basis)
		format = format_with_trace_basis(format);
	if (conversion_begin(&conversion, options, sink_of_format(format)) &&
	    check_usage(&conversion, format) && check_extension(&conversion)) {
		if (options->each)
			convert_each(&conversion, format);
		else
			convert_all(&conversion, format);
	}
	return conversion_end(&conversion, report);
}
