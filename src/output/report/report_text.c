#include "analysis/report/overlap.h"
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
	SHARE,
	BAR,
	COUNT,
	DETAIL,
	SECOND_DETAIL,
	CYCLES,
	FUNCTION,
	TARGET,
	PLACE,
	BINARY,
	COLUMN_COUNT,
};

static void set_percent(struct columns *table, size_t column, double share)
{
	char buffer[NUMBER_SIZE];

	columns_set(table, column, "%s%%", spell_decimal(100 * share, 1, buffer));
}

static void begin_row(struct columns *table, const struct hot_rows *rows, const struct hot_row *row)
{
	double share = row->count / rows->total;
	char buffer[NUMBER_SIZE];

	columns_add_line(table);
	set_percent(table, SHARE, share);
	columns_set_bar(table, BAR, row->count / rows->list.items->count,
			share >= 0.1	? TONE_RED
			: share >= 0.02 ? TONE_YELLOW
					: TONE_GREEN);
	columns_set_count(table, COUNT, "", row->count);
	if (row->timed > 0)
		columns_set(table, CYCLES, "%s",
			    spell_decimal(row->cycles / row->timed, 2, buffer));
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
			set_percent(table, DETAIL,
				    (is_rest ? rest : count_value(targets[i].count)) / row->count);
		rest -= count_value(targets[i].count);
	}
	free(targets);
}

static void add_details(struct columns *table, const struct hot_report *report,
			const struct hot_row *row)
{
	enum view_by by = report->style.by;
	char buffer[NUMBER_SIZE];

	if (by == VIEW_LOOP ||
	    (by == VIEW_FUNCTION && report->hot.measurement->measure != MEASURE_SAMPLES))
		columns_set_count(table, DETAIL, "", row->entries);
	if (by == VIEW_LOOP && row->entries <= 0)
		columns_set(table, SECOND_DETAIL, "?");
	else if (by == VIEW_LOOP && row->iterations / row->entries < 1000)
		columns_set(table, SECOND_DETAIL, "%s",
			    spell_decimal(row->iterations / row->entries, 1, buffer));
	else if (by == VIEW_LOOP)
		columns_set_count(table, SECOND_DETAIL, "", row->iterations / row->entries);
	else if (by == VIEW_BRANCH)
		set_percent(table, DETAIL, row->taken / row->count);
	else if (by == VIEW_CALL)
		add_targets(table, &report->hot, row);
}

static size_t lines_of(const struct hot_report *report, const struct hot_row *row)
{
	return report->style.by == VIEW_CALL ? MIN(row->target_count, SHOWN_TARGETS + 1) : 1;
}

static size_t rows_to_show(const struct hot_report *report)
{
	size_t count = 0, lines = 0;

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
	const struct column list[COLUMN_COUNT] = {
		[SHARE] = { "Share", COLUMN_NUMBER },
		[BAR] = { "", COLUMN_BAR },
		[COUNT] = { "Count", COLUMN_NUMBER },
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
		several_binaries |= place_image(rows[i].place) !=
				    place_image(report->binaries.list.items->place);
	for (const struct hot_row *row = rows; row < rows + count; row++) {
		struct naming naming;

		naming_find(&naming, report->hot.images, row->place,
			    by == VIEW_FUNCTION ? NAME_FUNCTION
			    : by == VIEW_LINE	? NAME_INLINED
						: NAME_LINE);
		begin_row(&table, &report->rows, row);
		columns_set(&table, FUNCTION, "%s", naming.function);
		if (naming.file)
			columns_set(&table, PLACE, "%s:%" PRIu32, path_file_name(naming.file),
				    naming.line);
		else if (by == VIEW_LINE)
			columns_set(&table, PLACE, "?");
		else if (by != VIEW_FUNCTION && naming.has_address)
			columns_set(&table, PLACE, "0x%" PRIx64, naming.address);
		if (several_binaries && by != VIEW_CALL)
			columns_set(&table, BINARY, "%s", naming.binary);
		columns_set_tone(&table, PLACE, TONE_FAINT);
		columns_set_tone(&table, BINARY, TONE_FAINT);
		add_details(&table, report, row);
	}
	columns_write(&table, text);
}

static void add_binaries(const struct hot_report *report, size_t count, struct text *text)
{
	enum {
		WINDOWS = DETAIL,
		OVERLAP = FUNCTION,
		MORE = TARGET
	};
	const struct measurement *measurement = report->hot.measurement;
	const struct column list[COLUMN_COUNT] = {
		[SHARE] = { "Share", COLUMN_NUMBER },
		[BAR] = { "", COLUMN_BAR },
		[COUNT] = { "Count", COLUMN_NUMBER },
		[WINDOWS] = { measurement->measure == MEASURE_SAMPLES ? "Samples" : "Windows",
			      COLUMN_NUMBER },
		[CYCLES] = { "CPI", COLUMN_NUMBER },
		[OVERLAP] = { "Overlap", COLUMN_NUMBER },
		[MORE] = { "Samples to 99%", COLUMN_NUMBER },
		[BINARY] = { "Binary", COLUMN_FILE },
	};
	struct columns table = { &report->style.screen, list, .count = COLUMN_COUNT };

	for (size_t i = 0; i < MIN(count, report->binaries.list.count); i++) {
		const struct hot_row *row = &report->binaries.list.items[i];
		struct image *image = images_at(report->hot.images, place_image(row->place));
		uint64_t windows = measurement_windows(measurement, place_image(row->place));
		struct overlap overlap = overlap_estimate(measurement, place_image(row->place));

		begin_row(&table, &report->binaries, row);
		columns_set(&table, BINARY, "%s", image ? image_short_name(image) : "[unknown]");
		if (measurement->measure == MEASURE_EXACT)
			continue;
		if (windows)
			columns_set_count(&table, WINDOWS, "", (double)windows);
		else
			columns_set(&table, WINDOWS, "?");
		if (!overlap.known) {
			if (measurement->measure != MEASURE_SAMPLES)
				columns_set(&table, OVERLAP, "?");
			continue;
		}
		set_percent(&table, OVERLAP, overlap.estimate);
		columns_set_tone(&table, OVERLAP, overlap.more_samples ? TONE_YELLOW : TONE_GREEN);
		if (overlap.more_samples)
			columns_set_count(&table, MORE, "+", (double)overlap.more_samples);
		else
			columns_set(&table, MORE, "enough");
	}
	columns_write(&table, text);
}

static void add_title(const struct hot_report *report, struct text *text)
{
	static const char *const sources[] = {
		[MEASURE_EXACT] = "counted in full trace",
		[MEASURE_WEIGHTED] = "estimated from sampled trace",
		[MEASURE_RAW] = "seen in the samples",
		[MEASURE_SAMPLES] = "from the addresses of samples",
	};
	const struct measurement *measurement = report->hot.measurement;
	enum view_by by = report->style.by;
	char buffer[NUMBER_SIZE];

	screen_say(&report->style.screen, text, "%s %s%s%s, %s",
		   spell_count(report->rows.total, buffer),
		   by == VIEW_BRANCH ? "conditional branches"
		   : by == VIEW_CALL ? "calls"
				     : unit_name(measurement),
		   by == VIEW_BRANCH || by == VIEW_CALL ? "" : " by ",
		   by == VIEW_BRANCH || by == VIEW_CALL ? "" : view_name(by),
		   sources[measurement->measure]);
	text_add(text, "\n");
}

void report_write_text(const struct hot_report *report, struct outfile *file)
{
	struct text *text = outfile_text(file);
	size_t count = rows_to_show(report), left = report->rows.list.count - count;
	char buffer[NUMBER_SIZE];

	add_title(report, text);
	if (report->style.by == VIEW_BINARY)
		add_binaries(report, count, text);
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
	add_binaries(report, SHOWN_BINARIES, text);
}
