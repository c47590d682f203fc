/* auxprof_convert(): inputs to one output, or with --each to one output apiece. */
#include "batch/input_paths.h"
#include "conversion/destination.h"
#include "options/option_table.h"

#include <unistd.h>

static bool check_usage(const struct conversion *conversion, const struct format *format)
{
	const struct auxprof_options *options = conversion->options;
	bool to_stdout = !options->output || strcmp(options->output, "-") == 0;
	struct error *error = conversion->error;

	if (!options_check_use(options, "convert", format->name, error))
		return false;
	if (options->each && to_stdout)
		return fail(error, ERROR_USAGE, "--each needs a directory: name one with -o");
	if (options->resume && !options->each)
		return fail(error, ERROR_USAGE, "--resume goes with --each");
	if (options->listing && options->each)
		return fail(error, ERROR_USAGE, "--list-inputs does not go with --each");
	if (format->one_recording && conversion->inputs.list.count > 1 && !options->each)
		return fail(error, ERROR_USAGE,
			    "-f %s cannot merge recordings, whose process IDs and times "
			    "would collide; use --each",
			    format->name);
	if (to_stdout && options->stats && strcmp(options->stats, "-") == 0)
		return fail(error, ERROR_USAGE,
			    "--stats and the output cannot both be standard output");
	if (!options->output && isatty(STDOUT_FILENO) && format->is_binary && !options->listing)
		return fail(error, ERROR_USAGE,
			    "%s is binary, and standard output is a terminal; name a file with -o",
			    format->name);
	return to_stdout || options->each || writes_directory(format, options) ||
	       output_name_check(options->output, format, options->format,
				 &conversion->summary->notes, error);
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
	bool is_checked = check_output(&destination, path);

	if (is_checked && conversion->options->listing)
		paths_list(&conversion->inputs, conversion->options->listing, conversion->error);
	else if (is_checked && destination_open(&destination, path) &&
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

enum auxprof_status auxprof_convert(const struct auxprof_options *options,
				    struct auxprof_report **report)
{
	const struct format *format = options->format || !options->output
					      ? options->format
					      : output_name_format(options->output);
	const struct format *named = format ? format : &pprof_format;
	struct conversion conversion;

	format = named;
	if (named->variant &&
	    (options->writer_options.contexts || options->writer_options.trace_basis))
		format = named->variant;
	if (conversion_begin(&conversion, options, sink_of_format(format)) &&
	    check_usage(&conversion, named)) {
		if (options->each)
			convert_each(&conversion, format);
		else
			convert_all(&conversion, format);
	}
	return conversion_end(&conversion, report);
}
