/* auxprof_analyze() and auxprof_diff(): the commands `report` and `diff`. */
#include "conversion/measuring.h"
#include "output/report/report.h"

static struct screen screen_of(const struct auxprof_options *options)
{
	return (struct screen){ screen_width(options->columns), options->style >= STYLE_BARS,
				options->style == STYLE_COLOUR };
}

static struct report_style style_of(const struct auxprof_options *options)
{
	return (struct report_style){ options->by, options->top, screen_of(options) };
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
	    (file = conversion_open_text(&measuring.conversion, "report")) &&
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
	    (file = conversion_open_text(&measuring.conversion, "diff")) &&
	    measuring_read(&measuring, SIDES, MAX_GROUPS))
		write_diff(&measuring, file);
	outfile_close(file);
	return measuring_end(&measuring, report);
}
