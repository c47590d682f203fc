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

static bool check_view(const struct measurement *measurement, enum view_by by, struct error *error)
{
	if (by == VIEW_THREAD && !measurement->profile->breakdown.threads.count)
		return fail(error, ERROR_EMPTY,
			    "counts files keep no threads; give the recordings");
	return measurement->executions.all ||
	       (by != VIEW_LOOP && by != VIEW_BRANCH && by != VIEW_CALL) ||
	       fail(error, ERROR_EMPTY,
		    "loops, branches and calls need decoded trace or branch stacks, and there are "
		    "only plain samples; try --by function, line or binary");
}

static bool check_report_usage(const struct conversion *conversion)
{
	const struct auxprof_options *options = conversion->options;
	enum view_by by = options->by;

	if (options->function && by != VIEW_FUNCTION)
		return fail(conversion->error, ERROR_USAGE,
			    "--function is a view of its own, and takes no --by");
	return !options->inclusive || by == VIEW_FUNCTION || by == VIEW_LINE || by == VIEW_BINARY ||
	       fail(conversion->error, ERROR_USAGE,
		    "--inclusive goes by function, by line or by binary");
}

/* The list stays empty if what is shown has no stacks, as the ranges of branch stacks have none. */
static bool find_stacks(struct measuring *measuring, struct stack_rows *rows)
{
	struct measurement *measurement = measuring->measurements;
	struct event_amount *events = calloc(measurement->profile->events.count, sizeof(*events));
	bool found = events != NULL;

	*rows = (struct stack_rows){ measurement->profile, events,
				     settings_stack_budget(&measuring->options.settings),
				     .by_line = true };
	if (found)
		events[measurement->shown->event->index].present = true;
	if (found && measuring->options.function && measured_beside(measurement))
		events[measured_beside(measurement)->event->index].present = true;
	found = found && stack_rows_build(rows);
	stack_rows_add_notes(rows, &measuring->conversion.summary->notes);
	free(events);
	return found || fail_memory(measuring->conversion.error);
}

static void write_hot(struct measuring *measuring, struct hot_report *report, struct outfile *file)
{
	struct hot flat = { report->hot.measurement, .images = report->hot.images };

	if (!hot_find(&report->hot, report->style.by, &report->rows) ||
	    !hot_find(&flat, VIEW_BINARY, &report->binaries)) {
		(void)fail_memory(measuring->conversion.error);
		return;
	}
	if (report->rows.unsearched_depth)
		notes_add(&measuring->conversion.summary->notes, NOTE_LOSS, "loop-depth",
			  "loops nest too deeply to find them all in bounded time; those inside "
			  "depth %u are not listed, and count for the loops around them",
			  report->rows.unsearched_depth);
	(measuring->options.json ? report_write_json : report_write_text)(report, file);
	commit(&measuring->conversion, file);
}

static void write_focus(struct measuring *measuring, const struct hot_report *whole,
			struct outfile *file)
{
	struct focus_report report = { whole->style, .hot = whole->hot };
	struct image_search search = measuring->options.images;
	struct error *error = measuring->conversion.error;

	search.directories = measuring->options.search.items;
	search.directory_count = measuring->options.search.count;
	if (focus_find(&report.focus, &report.hot, measuring->options.function, error) &&
	    (source_texts_read(&report, &search) || fail_memory(error))) {
		(measuring->options.json ? focus_write_json : focus_write_text)(&report, file);
		commit(&measuring->conversion, file);
	}
	source_texts_free(&report.source);
	focus_free(&report.focus);
}

static void write_report(struct measuring *measuring, struct outfile *file)
{
	const struct auxprof_options *options = &measuring->options;
	struct hot_report report = { style_of(options),
				     .hot = { measuring->measurements, measuring->conversion.images,
					      NULL } };
	struct stack_rows stacks = { 0 };

	if (!(options->inclusive || options->function) || find_stacks(measuring, &stacks)) {
		report.hot.stacks = stacks.list.count ? &stacks : NULL;
		if (options->inclusive && !stacks.list.count)
			error_set(measuring->conversion.error, ERROR_EMPTY,
				  "--inclusive needs stacks, and the inputs have none for their "
				  "%s; choose a sampled event with --event",
				  measuring->measurements->shown->unit_name);
		else if (options->function)
			write_focus(measuring, &report, file);
		else
			write_hot(measuring, &report, file);
	}
	array_free(&stacks.list);
	array_free(&report.rows.list);
	array_free(&report.binaries.list);
}

enum auxprof_status auxprof_analyze(const struct auxprof_options *options,
				    struct auxprof_report **report)
{
	struct measuring measuring;
	struct outfile *file = NULL;

	if (measuring_begin(&measuring, options, "report", 2) &&
	    check_report_usage(&measuring.conversion) &&
	    (file = conversion_open_text(&measuring.conversion, "report")) &&
	    measuring_read(&measuring, 1) &&
	    check_view(measuring.measurements, options->by, measuring.conversion.error))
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
	return by == VIEW_FUNCTION || by == VIEW_LINE || by == VIEW_THREAD ||
	       fail(conversion->error, ERROR_USAGE, "diff goes by function, by line or by thread");
}

static void write_diff(struct measuring *measuring, struct outfile *file)
{
	struct report_style style = style_of(&measuring->options);
	struct difference difference = { 0 };

	if (!difference_find(&difference, measuring->measurements, style.by)) {
		(void)fail_memory(measuring->conversion.error);
	} else if (difference.most_left_out) {
		error_set(measuring->conversion.error, ERROR_INPUT,
			  "there is little to compare without the code of %s; supply both builds, "
			  "for instance with --search, or choose another binary with --binary",
			  text_string(&difference.left_out));
	} else {
		if (difference.left_out.count)
			notes_add(&measuring->conversion.summary->notes, NOTE_LOSS, "not-compared",
				  "left out on both sides, for lack of its code: %s",
				  text_string(&difference.left_out));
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

	if (measuring_begin(&measuring, options, "diff", MAX_GROUPS) &&
	    check_diff_usage(&measuring.conversion) &&
	    (file = conversion_open_text(&measuring.conversion, "diff")) &&
	    measuring_read(&measuring, SIDES) &&
	    check_view(&measuring.measurements[SIDE_OLD], options->by,
		       measuring.conversion.error) &&
	    check_view(&measuring.measurements[SIDE_NEW], options->by, measuring.conversion.error))
		write_diff(&measuring, file);
	outfile_close(file);
	return measuring_end(&measuring, report);
}
