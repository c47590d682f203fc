#include "analysis/report/measurement.h"
#include "base/path.h"
#include "output/report/naming.h"
#include "output/report/report.h"

#include <inttypes.h>

enum {
	SHOWN_BINARIES = 3,
	SHOWN_TARGETS = 3,
};

/* The columns. What the two details are depends on the view. */
enum {
	INCLUSIVE,
	SHARE,
	BAR,
	COUNT,
	BESIDE,
	DETAIL,
	SECOND_DETAIL,
	CYCLES,
	FUNCTION,
	TARGET,
	PLACE,
	BINARY,
	COLUMN_COUNT,
};

static bool counts_executions(enum view_by by)
{
	return by == VIEW_BRANCH || by == VIEW_CALL;
}

static void begin_row(struct columns *table, const struct hot_report *report,
		      const struct hot_rows *rows, const struct hot_row *row)
{
	const struct measurement *measurement = report->hot.measurement;
	bool inclusive = rows->inclusive_total > 0;
	double share =
		inclusive ? row->inclusive / rows->inclusive_total : row->count / rows->total;

	columns_add_line(table);
	if (inclusive)
		columns_set_percent(table, INCLUSIVE, share);
	columns_set_bar(table, BAR,
			inclusive ? share : row->count / MAX(rows->list.items->count, 1e-9),
			share >= 0.1	? TONE_RED
			: share >= 0.02 ? TONE_YELLOW
					: TONE_GREEN);
	if (row->kind == ROW_OF_CUT_STACKS)
		return;
	columns_set_percent(table, SHARE, rows->total > 0 ? row->count / rows->total : 0);
	columns_set_count(table, COUNT, "", row->count);
	if (measured_beside(measurement) && (row->executions > 0 || row->cost > 0))
		columns_set_count(table, BESIDE, "",
				  measurement->shown == &measurement->cost ? row->executions
									   : row->cost);
	columns_set_ratio(table, CYCLES, measurement_cpi(measurement, row->cost, row->executions));
}

static void add_targets(struct columns *table, const struct hot *hot, const struct hot_row *row)
{
	struct branch_count *targets = targets_in_order(hot, row);
	double rest = row->count;
	struct naming naming;

	table->texts.failed |= !targets;
	for (size_t i = 0; targets && i < MIN(row->target_count, SHOWN_TARGETS + 1); i++) {
		bool is_rest = i == SHOWN_TARGETS && row->target_count > i + 1;

		if (i)
			columns_add_line(table);
		naming_find(&naming, hot->images, targets[i].to, NAME_FUNCTION);
		if (is_rest)
			columns_set(table, TARGET, "%zu others", row->target_count - i);
		else
			columns_set(table, TARGET, "%s", naming.function);
		if (targets->kind == BRANCH_INDIRECT_CALL)
			columns_set_percent(table, DETAIL,
					    (is_rest ? rest : count_value(targets[i].count)) /
						    row->count);
		rest -= count_value(targets[i].count);
	}
	free(targets);
}

static void add_details(struct columns *table, const struct hot_report *report,
			const struct hot_row *row)
{
	enum view_by by = report->style.by;
	char buffer[NUMBER_SIZE];

	if (by == VIEW_LOOP || (by == VIEW_FUNCTION && report->hot.measurement->executions.all &&
				row->kind == ROW_OF_CODE))
		columns_set_count(table, DETAIL, "", row->entries);
	if (by == VIEW_LOOP && row->entries <= 0)
		columns_set(table, SECOND_DETAIL, "?");
	else if (by == VIEW_LOOP && row->iterations / row->entries < 1000)
		columns_set(table, SECOND_DETAIL, "%s",
			    spell_decimal(row->iterations / row->entries, 1, buffer));
	else if (by == VIEW_LOOP)
		columns_set_count(table, SECOND_DETAIL, "", row->iterations / row->entries);
	else if (by == VIEW_BRANCH)
		columns_set_percent(table, DETAIL, row->taken / row->count);
	else if (by == VIEW_CALL)
		add_targets(table, &report->hot, row);
}

static size_t lines_of(const struct hot_report *report, const struct hot_row *row)
{
	return report->style.by == VIEW_CALL ? MIN(row->target_count, SHOWN_TARGETS + 1) : 1;
}

static size_t rows_to_show(const struct hot_report *report, size_t taken_lines)
{
	size_t count = 0, lines = taken_lines;

	if (report->style.top)
		return MIN(report->rows.list.count, report->style.top);
	while (count < report->rows.list.count &&
	       (lines += lines_of(report, &report->rows.list.items[count])) <= DEFAULT_LINES)
		count++;
	return count;
}

static void add_rows(const struct hot_report *report, size_t count, struct text *text)
{
	enum view_by by = report->style.by;
	static const char *const details[] = { "Calls", "", "Entries", "Taken", "Part" };
	const struct measurement *measurement = report->hot.measurement;
	const struct column list[COLUMN_COUNT] = {
		[INCLUSIVE] = { "Total", COLUMN_NUMBER },
		[SHARE] = { report->rows.inclusive_total > 0 ? "Self" : "Share", COLUMN_NUMBER },
		[BAR] = { "", COLUMN_BAR },
		[COUNT] = { counts_executions(by) ? "Count"
						  : heading_of(measurement, measurement->shown),
			    COLUMN_NUMBER },
		[BESIDE] = { heading_of(measurement, measured_beside(measurement)),
			     COLUMN_SPARE_NUMBER },
		[DETAIL] = { details[by], COLUMN_NUMBER },
		[SECOND_DETAIL] = { "Trips", COLUMN_NUMBER },
		[CYCLES] = { "CPI", COLUMN_NUMBER },
		[FUNCTION] = { by == VIEW_CALL ? "Caller" : "Function", COLUMN_NAME },
		[TARGET] = { "Target", COLUMN_NAME },
		[PLACE] = { "Where", COLUMN_PLACE },
		[BINARY] = { "Binary", COLUMN_FILE },
	};
	struct columns table = { &report->style.screen, list, .count = COLUMN_COUNT };
	const struct hot_row *rows = report->rows.list.items;
	bool several_binaries = false;

	for (size_t i = 0; i < count; i++)
		several_binaries |= rows[i].kind == ROW_OF_CODE &&
				    place_image(rows[i].place) !=
					    place_image(report->binaries.list.items->place);
	for (const struct hot_row *row = rows; row < rows + count; row++) {
		struct naming naming;

		naming_of_row(&naming, &report->hot, by, row, NAME_FUNCTION);
		begin_row(&table, report, &report->rows, row);
		columns_set(&table, FUNCTION, "%s", naming.function);
		if (naming.file)
			columns_set(&table, PLACE, "%s:%" PRIu32, path_file_name(naming.file),
				    naming.line);
		else if (by == VIEW_LINE && row->kind == ROW_OF_CODE)
			columns_set(&table, PLACE, "?");
		else if (by != VIEW_FUNCTION && naming.has_address)
			columns_set(&table, PLACE, "0x%" PRIx64, naming.address);
		if (several_binaries && by != VIEW_CALL && naming.binary)
			columns_set(&table, BINARY, "%s", naming.binary);
		columns_set_tone(&table, PLACE, TONE_FAINT);
		columns_set_tone(&table, BINARY, TONE_FAINT);
		add_details(&table, report, row);
	}
	columns_write(&table, text);
}

static void add_threads(const struct hot_report *report, size_t count, struct text *text)
{
	enum {
		PROCESS = FUNCTION,
		THREAD = TARGET,
		NAME = BINARY
	};
	const struct measurement *measurement = report->hot.measurement;
	const struct column list[COLUMN_COUNT] = {
		[SHARE] = { "Share", COLUMN_NUMBER },
		[BAR] = { "", COLUMN_BAR },
		[COUNT] = { heading_of(measurement, measurement->shown), COLUMN_NUMBER },
		[BESIDE] = { heading_of(measurement, measured_beside(measurement)),
			     COLUMN_SPARE_NUMBER },
		[CYCLES] = { "CPI", COLUMN_NUMBER },
		[PROCESS] = { "PID", COLUMN_NUMBER },
		[THREAD] = { "TID", COLUMN_NUMBER },
		[NAME] = { "Thread", COLUMN_FILE },
	};
	struct columns table = { &report->style.screen, list, .count = COLUMN_COUNT };

	for (const struct hot_row *row = report->rows.list.items;
	     row < report->rows.list.items + count; row++) {
		begin_row(&table, report, &report->rows, row);
		columns_set(&table, PROCESS, "%" PRId32, row->thread.pid);
		columns_set(&table, THREAD, "%" PRId32, row->thread.tid);
		columns_set(&table, NAME, "%s", row->thread.comm ? row->thread.comm : "");
	}
	columns_write(&table, text);
}

static void add_binaries(const struct hot_report *report, const struct hot_rows *rows, size_t count,
			 struct text *text)
{
	enum {
		WINDOWS = DETAIL,
		OVERLAP = FUNCTION,
		MORE = TARGET
	};
	const struct measurement *measurement = report->hot.measurement;
	enum measure measure = profile_measure(measurement->profile);
	const struct column list[COLUMN_COUNT] = {
		[INCLUSIVE] = { "Total", COLUMN_NUMBER },
		[SHARE] = { rows->inclusive_total > 0 ? "Self" : "Share", COLUMN_NUMBER },
		[BAR] = { "", COLUMN_BAR },
		[COUNT] = { heading_of(measurement, measurement->shown), COLUMN_NUMBER },
		[BESIDE] = { heading_of(measurement, measured_beside(measurement)),
			     COLUMN_SPARE_NUMBER },
		[WINDOWS] = { measure == MEASURE_SAMPLES ? "Samples" : "Windows", COLUMN_NUMBER },
		[CYCLES] = { "CPI", COLUMN_NUMBER },
		[OVERLAP] = { "Overlap", COLUMN_NUMBER },
		[MORE] = { measure == MEASURE_PARTIAL || measured_beside(measurement)
				   ? "To 99%"
				   : "Samples to 99%",
			   COLUMN_NUMBER },
		[BINARY] = { "Binary", COLUMN_FILE },
	};
	struct columns table = { &report->style.screen, list, .count = COLUMN_COUNT };

	for (size_t i = 0; i < MIN(count, rows->list.count); i++) {
		const struct hot_row *row = &rows->list.items[i];
		struct image *image = images_at(report->hot.images, place_image(row->place));
		uint64_t windows = measurement_windows(measurement, place_image(row->place));
		struct overlap overlap = overlap_estimate(measurement, place_image(row->place));

		begin_row(&table, report, rows, row);
		columns_set(&table, BINARY, "%s",
			    image		       ? image_short_name(image)
			    : row->kind == ROW_OF_CODE ? "[unknown]"
						       : CUT_FRAME_NAME);
		if (measure == MEASURE_EXACT || row->kind != ROW_OF_CODE)
			continue;
		if (windows)
			columns_set_count(&table, WINDOWS, "", (double)windows);
		else
			columns_set(&table, WINDOWS, "?");
		if (!overlap.known) {
			if (measure != MEASURE_SAMPLES)
				columns_set(&table, OVERLAP, "?");
			continue;
		}
		columns_set_percent(&table, OVERLAP, MIN(overlap.estimate, 0.999));
		columns_set_tone(&table, OVERLAP,
				 overlap.more_samples || overlap.is_biased ? TONE_YELLOW
									   : TONE_GREEN);
		if (overlap.more_samples)
			columns_set_count(&table, MORE, "+", (double)overlap.more_samples);
		else
			columns_set(&table, MORE, overlap.is_biased ? "never" : "enough");
	}
	columns_write(&table, text);
}

void report_add_sources(const struct measurement *measurement, const struct screen *screen,
			struct text *text)
{
	const struct measured *beside = measured_beside(measurement);
	char buffer[2 * NUMBER_SIZE];

	if (beside && beside->measure != measurement->shown->measure)
		screen_say(screen, text, "%s are %s.",
			   beside == &measurement->executions ? "Instructions and calls"
			   : beside->unit == UNIT_CYCLES      ? "Cycles"
							      : "Nanoseconds",
			   source_of(measurement, beside, buffer));
	if (measurement->others.count)
		screen_say(screen, text, "--event shows the other events: %.*s.",
			   (int)measurement->others.count, measurement->others.items);
}

/* Returns how many lines it has beyond the first. */
static size_t add_title(const struct hot_report *report, struct text *text)
{
	const struct measurement *measurement = report->hot.measurement;
	char buffer[NUMBER_SIZE], source[2 * NUMBER_SIZE];
	enum view_by by = report->style.by;
	size_t start = text->count, lines = 0;

	if (counts_executions(by)) {
		screen_say(&report->style.screen, text, "%s %s, %s",
			   spell_count(report->rows.total, buffer),
			   by == VIEW_BRANCH ? "conditional branches" : "calls",
			   source_of(measurement, &measurement->executions, source));
	} else {
		screen_say(&report->style.screen, text, "%s %s by %s, %s",
			   spell_count(report->rows.total, buffer), measurement->shown->unit_name,
			   view_name(by), source_of(measurement, measurement->shown, source));
		report_add_sources(measurement, &report->style.screen, text);
	}
	for (size_t i = start; i < text->count; i++)
		lines += text->items[i] == '\n';
	text_add(text, "\n");
	return MAX(lines, 1) - 1;
}

void report_write_text(const struct hot_report *report, struct outfile *file)
{
	struct text *text = outfile_text(file);
	size_t count = rows_to_show(report, add_title(report, text));
	size_t left = report->rows.list.count - count;
	char buffer[NUMBER_SIZE];

	if (report->style.by == VIEW_BINARY)
		add_binaries(report, &report->rows, count, text);
	else if (report->style.by == VIEW_THREAD)
		add_threads(report, count, text);
	else if (count)
		add_rows(report, count, text);
	else
		text_printf(text, "No %s was seen.\n", view_name(report->style.by));
	if (left)
		screen_say(&report->style.screen, text, "... and %s more; --top 0 shows all",
			   spell_count((double)left, buffer));
	if (report->style.by == VIEW_BINARY)
		return;
	text_add(text, "\n");
	add_binaries(report, &report->binaries, SHOWN_BINARIES, text);
}
