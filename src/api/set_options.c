/* The entry points that make and set options. */
#include "options/option_table.h"

const char *auxprof_version(void)
{
	return AUXPROF_VERSION;
}

struct auxprof_options *auxprof_options_new(void)
{
	return calloc(1, sizeof(struct auxprof_options));
}

void auxprof_options_free(struct auxprof_options *options)
{
	if (!options)
		return;
	names_free(&options->strings);
	array_free(&options->inputs);
	array_free(&options->search);
	filter_free(&options->settings.filter);
	free(options);
}

const char *auxprof_options_error(const struct auxprof_options *options)
{
	return options->error.message;
}

void auxprof_options_set_progress(struct auxprof_options *options, auxprof_progress_fn *progress,
				  void *context)
{
	options->progress = progress;
	options->progress_context = context;
}

static enum auxprof_status status_of(const struct auxprof_options *options)
{
	return options->error.kind == ERROR_NONE    ? AUXPROF_OK
	       : options->error.kind == ERROR_USAGE ? AUXPROF_USAGE
						    : AUXPROF_FAILED;
}

static const char *keep(struct auxprof_options *options, const char *value)
{
	const char *copy = names_intern(&options->strings, value);

	if (!copy)
		(void)fail_memory(&options->error);
	return copy;
}

enum auxprof_status auxprof_options_set(struct auxprof_options *options, const char *name,
					const char *value)
{
	const struct option_row *row = option_find(name);

	options->error = (struct error){ 0 };
	if (!row)
		error_set(&options->error, ERROR_USAGE, "unknown option --%s", name);
	else if (!row->argument && value)
		error_set(&options->error, ERROR_USAGE, "--%s takes no value", name);
	else if (row->argument && (!value || !*value))
		error_set(&options->error, ERROR_USAGE, "--%s needs a value", name);
	else if (!value || (value = keep(options, value)))
		option_set(options, row, value);
	return status_of(options);
}

enum auxprof_status auxprof_options_add_input(struct auxprof_options *options, const char *path)
{
	options->error = (struct error){ 0 };
	if ((path = keep(options, path)) &&
	    !array_push(&options->inputs, (struct input_request){ INPUT_PATH, path }))
		(void)fail_memory(&options->error);
	return status_of(options);
}
