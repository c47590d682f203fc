/* auxprof_analyze() and auxprof_diff(): the commands `report` and `diff`. */
#include "conversion/measuring.h"
#include "output/report/report.h"

#include <sys/ioctl.h>
#include <unistd.h>

enum {
	USUAL_WIDTH = 80,
	NARROWEST_WIDTH = 40,
	WIDEST_WIDTH = 10000,
};

static const char *path_of(const struct auxprof_options *options)
{
	return options->output ? options->output : "-";
}

static struct screen screen_of(const struct auxprof_options *options)
{
	const char *columns = getenv("COLUMNS"), *no_colour = getenv("NO_COLOR");
	const char *terminal = getenv("TERM");
	bool on_terminal = strcmp(path_of(options), "-") == 0 && isatty(STDOUT_FILENO);
	size_t width = columns ? strtoul(columns, NULL, 10) : 0;
	struct winsize size;

	if (!width && on_terminal && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0)
		width = size.ws_col;
	on_terminal &= !terminal || strcmp(terminal, "dumb") != 0;
	return (struct screen){ width ? MIN(MAX(width, NARROWEST_WIDTH), WIDEST_WIDTH)
				      : USUAL_WIDTH,
				on_terminal, on_terminal && !(no_colour && *no_colour) };
}

static struct report_style style_of(const struct auxprof_options *options)
{
	return (struct report_style){ options->by, options->top, screen_of(options) };
}

static struct outfile *open_output(struct conversion *conversion, const char *command)
{
	const struct auxprof_options *options = conversion->options;

	if (options->format || options->each || options->resume)
		error_set(conversion->error, ERROR_USAGE, "--%s goes with convert, not with %s",
			  options->format ? "format"
			  : options->each ? "each"
					  : "resume",
			  command);
	else if (options->stats && strcmp(options->stats, "-") == 0 &&
		 strcmp(path_of(options), "-") == 0)
		error_set(conversion->error, ERROR_USAGE,
			  "--stats and the output cannot both be standard output");
	else if (overwrite_check_output(&conversion->overwrite, path_of(options), NULL, false,
					conversion->error))
		return outfile_open(path_of(options), 0, conversion->error);
	return NULL;
}

static void commit(const struct conversion *conversion, struct outfile *file)
{
	if (images_check(conversion->images, conversion->error))
		outfile_commit(file);
}

static bool check_view(const struct measurement *measurement, enum view_by by)
{
	return measurement->measure != MEASURE_SAMPLES || by == VIEW_FUNCTION || by == VIEW_LINE ||
	       by == VIEW_BINARY ||
	       fail(measurement->error, ERROR_EMPTY,
		    "loops, branches and calls need decoded trace or branch stacks, and there are "
		    "only plain samples; try --by function, line or binary");
}

static void write_report(struct measuring *measuring, struct outfile *file)
{
	struct hot_report report = { .style = style_of(&measuring->options) };
	enum view_by by = report.style.by;

	if (!hot_init(&report.hot, measuring->measurements) ||
	    !hot_find(&report.hot, by, &report.rows) ||
	    !hot_find(&report.hot, VIEW_BINARY, &report.binaries)) {
		(void)fail_memory(measuring->conversion.error);
	} else {
		(measuring->options.json ? report_write_json : report_write_text)(&report, file);
		commit(&measuring->conversion, file);
	}
	array_free(&report.rows.list);
	array_free(&report.binaries.list);
	hot_free(&report.hot);
}

enum auxprof_status auxprof_analyze(const struct auxprof_options *options,
				    struct auxprof_report **report)
{
	struct measuring measuring;
	struct outfile *file = NULL;

	if (measuring_begin(&measuring, options, "report") &&
	    (file = open_output(&measuring.conversion, "report")) &&
	    measuring_read(&measuring, 1, 2) && check_view(measuring.measurements, options->by))
		write_report(&measuring, file);
	outfile_close(file);
	return measuring_end(&measuring, report);
}

static bool check_diff_usage(const struct conversion *conversion)
{
	enum view_by by = conversion->options->by;

	if (conversion->inputs.list.count != SIDES)
		return fail(conversion->error, ERROR_USAGE,
			    "diff takes two inputs, OLD and NEW, and was given %zu; merge several "
			    "into one with convert -f counts",
			    conversion->inputs.list.count);
	return by == VIEW_FUNCTION || by == VIEW_LINE ||
	       fail(conversion->error, ERROR_USAGE, "diff goes by function or by line");
}

static void write_diff(struct measuring *measuring, struct outfile *file)
{
	struct report_style style = style_of(&measuring->options);
	struct difference difference = { 0 };

	if (!difference_find(&difference, measuring->measurements, style.by)) {
		(void)fail_memory(measuring->conversion.error);
	} else {
		if (measuring->options.json)
			diff_write_json(&difference, &style, file);
		else
			diff_write_text(&difference, measuring->measurements, &style, file);
		commit(&measuring->conversion, file);
	}
	difference_free(&difference);
}

enum auxprof_status auxprof_diff(const struct auxprof_options *options,
				 struct auxprof_report **report)
{
	struct measuring measuring;
	struct outfile *file = NULL;

	if (measuring_begin(&measuring, options, "diff") &&
	    check_diff_usage(&measuring.conversion) &&
	    (file = open_output(&measuring.conversion, "diff")) &&
	    measuring_read(&measuring, SIDES, MAX_GROUPS))
		write_diff(&measuring, file);
	outfile_close(file);
	return measuring_end(&measuring, report);
}
