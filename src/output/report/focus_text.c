/* `report --function` as text. */
#include "output/report/naming.h"
#include "output/report/report.h"

#include <inttypes.h>

enum {
	DEFAULT_RELATIVES = 5,
	DEFAULT_SOURCE_LINES = 30,
	SHOWN_BRANCHES = 2, /* of a line: the most frequent */
};

static void set_mean(struct columns *table, size_t column, double sum, double count)
{
	char buffer[NUMBER_SIZE];

	if (sum > 0 && count > 0 && sum / count < 1000)
		columns_set(table, column, "%s", spell_decimal(sum / count, 1, buffer));
	else if (sum > 0 && count > 0)
		columns_set_count(table, column, "", sum / count);
}

static void add_title(const struct focus_report *report, struct text *text)
{
	const struct measurement *measurement = report->hot.measurement;
	const struct screen *screen = &report->style.screen;
	char total[NUMBER_SIZE], source[2 * NUMBER_SIZE];
	struct naming naming;

	naming_find(&naming, report->hot.images, report->focus.row.place, NAME_FUNCTION);
	screen_say(screen, text, "%s in %s", naming.function, naming.binary);
	screen_say(screen, text, "Shares are of %s %s, %s.",
		   spell_count(report->focus.all.total, total), measurement->shown->unit_name,
		   source_of(measurement, measurement->shown, source));
	report_add_sources(measurement, screen, text);
	if (report->focus.namesakes.count)
		screen_say(screen, text, "The name also fits %s.", report->focus.namesakes.items);
}

static void add_totals(const struct focus_report *report, struct text *text)
{
	enum {
		WHAT,
		SHARE,
		COST,
		INSTRUCTIONS,
		CYCLES,
		CALLS,
		COST_EACH,
		INSTRUCTIONS_EACH,
		COUNT
	};
	const struct measurement *measurement = report->hot.measurement;
	const struct focus *focus = &report->focus;
	const struct column list[COUNT] = {
		{ "", COLUMN_TEXT },
		{ "Share", COLUMN_NUMBER },
		{ heading_of(measurement, &measurement->cost), COLUMN_SPARE_NUMBER },
		{ measurement->executions.unit == UNIT_INSTRUCTIONS ? "Instr" : "Count",
		  COLUMN_NUMBER },
		{ "CPI", COLUMN_NUMBER },
		{ "Calls", COLUMN_NUMBER },
		{ measurement->cost.unit == UNIT_CYCLES	       ? "Cycles/call"
		  : measurement->cost.unit == UNIT_NANOSECONDS ? "ns/call"
							       : "Count/call",
		  COLUMN_NUMBER },
		{ measurement->executions.unit == UNIT_INSTRUCTIONS ? "Instr/call" : "Count/call",
		  COLUMN_NUMBER },
	};
	const double shares[] = { focus->row.count / focus->all.total,
				  focus->row.inclusive / MAX(focus->all.inclusive_total, 1) };
	const double costs[] = { focus->row.cost, focus->inclusive_cost };
	const double executions[] = { focus->row.executions, focus->inclusive_executions };
	struct columns table = { &report->style.screen, list, .count = COUNT };

	for (size_t i = 0; i < (focus->row.inclusive > 0 ? 2 : 1); i++) {
		columns_add_line(&table);
		columns_set(&table, WHAT, i ? "With callees" : "Self");
		columns_set_percent(&table, SHARE, shares[i]);
		if (costs[i] > 0)
			columns_set_count(&table, COST, "", costs[i]);
		if (executions[i] > 0)
			columns_set_count(&table, INSTRUCTIONS, "", executions[i]);
		columns_set_ratio(&table, CYCLES,
				  measurement_cpi(measurement, costs[i], executions[i]));
		if (!i && measurement->executions.all)
			columns_set_count(&table, CALLS, "", focus->row.entries);
		set_mean(&table, COST_EACH, costs[i] * measurement_cost_factor(measurement),
			 focus_calls(focus, measurement));
		set_mean(&table, INSTRUCTIONS_EACH, executions[i], focus_calls(focus, measurement));
	}
	text_add(text, "\n");
	columns_write(&table, text);
}

static void add_relatives(const struct focus_report *report,
			  const struct related_functions *functions, const char *heading,
			  struct text *text)
{
	enum {
		SHARE,
		CALLS,
		NAME,
		BINARY,
		COUNT
	};
	const struct column list[COUNT] = { { "Share", COLUMN_NUMBER },
					    { "Calls", COLUMN_NUMBER },
					    { heading, COLUMN_NAME },
					    { "Binary", COLUMN_FILE } };
	struct columns table = { &report->style.screen, list, .count = COUNT };
	size_t shown = report->style.top ? report->style.top : DEFAULT_RELATIVES;
	struct related_function rest = { 0 };

	for (size_t i = 0; i < functions->count; i++) {
		const struct related_function *own = &functions->items[i];
		bool is_rest = i >= shown && functions->count - 1 > shown;
		struct naming naming;

		if (is_rest) {
			rest.calls += own->calls;
			rest.inclusive += own->inclusive;
			if (own < array_last(functions))
				continue;
			own = &rest;
		}
		columns_add_line(&table);
		if (own->inclusive > 0)
			columns_set_percent(&table, SHARE,
					    own->inclusive / report->focus.all.inclusive_total);
		if (report->hot.measurement->executions.all)
			columns_set_count(&table, CALLS, "", own->calls);
		naming_find(&naming, report->hot.images, own->place, NAME_FUNCTION);
		if (is_rest)
			columns_set(&table, NAME, "%zu others", functions->count - shown);
		else
			columns_set(&table, NAME, "%s", naming.function);
		if (!is_rest && place_image(own->place) != place_image(report->focus.row.place))
			columns_set(&table, BINARY, "%s", naming.binary);
	}
	text_add(text, functions->count ? "\n" : "");
	columns_write(&table, text);
}

static void set_biases(struct columns *table, size_t column, const struct hot_row *branches,
		       size_t count)
{
	struct text biases = { 0 };
	size_t shown = 0;

	for (size_t i = 0; i < count && shown < SHOWN_BRANCHES; i++) {
		double percent = 100 * branches[i].taken / branches[i].count;
		size_t busier = 0;

		for (size_t other = 0; other < count && busier < SHOWN_BRANCHES; other++)
			busier += branches[other].count > branches[i].count;
		/* Only never and always are 0% and 100%. */
		if (busier < SHOWN_BRANCHES)
			text_printf(&biases, "%s%.0f%%", shown++ ? " " : "",
				    percent > 0 && percent < 100 ? MIN(MAX(percent, 1), 99)
								 : percent);
	}
	columns_set(table, column, "%s%s", text_string(&biases), count > shown ? " .." : "");
	table->texts.failed |= biases.failed;
	text_free(&biases);
}

static int hottest_first(const void *left, const void *right)
{
	const struct focused_line *a = *(const struct focused_line *const *)left,
				  *b = *(const struct focused_line *const *)right;
	int order = a->row.count != b->row.count ? ORDER(b->row.count, a->row.count)
						 : ORDER(b->row.executions, a->row.executions);

	return order ? order : ORDER(a, b);
}

static int by_position(const void *left, const void *right)
{
	return ORDER(*(const struct focused_line *const *)left,
		     *(const struct focused_line *const *)right);
}

static const char *text_of(const struct focus_report *report, const struct focused_line *line)
{
	size_t start = report->source.starts[line - report->focus.lines.items];

	return start ? report->source.texts.items + start - 1 : "";
}

static void add_lines(const struct focus_report *report, const struct focused_line *const *lines,
		      size_t count, struct text *text)
{
	enum {
		SHARE,
		RUNS,
		CYCLES,
		TAKEN,
		LINE,
		SOURCE,
		COUNT
	};
	const struct measurement *measurement = report->hot.measurement;
	const struct column list[COUNT] = {
		{ "Share", COLUMN_NUMBER }, { "Runs", COLUMN_NUMBER }, { "CPI", COLUMN_NUMBER },
		{ "Taken", COLUMN_NUMBER }, { "Line", COLUMN_NUMBER }, { "Source", COLUMN_SOURCE }
	};
	struct columns table = { &report->style.screen, list, .count = COUNT };
	size_t indent = SIZE_MAX;

	for (size_t i = 0; i < count; i++)
		if (*text_of(report, lines[i]))
			indent = MIN(indent, strspn(text_of(report, lines[i]), " "));
	for (size_t i = 0; i < count; i++) {
		const struct focused_line *line = lines[i];
		const char *source = text_of(report, line);

		columns_add_line(&table);
		if (line->row.count > 0)
			columns_set_percent(&table, SHARE,
					    line->row.count / report->focus.all.total);
		if (measurement->executions.all)
			columns_set_count(&table, RUNS, "", line->runs);
		columns_set_ratio(
			&table, CYCLES,
			measurement_cpi(measurement, line->row.cost, line->row.executions));
		if (line->branch_count)
			set_biases(&table, TAKEN, report->focus.branches.items + line->first_branch,
				   line->branch_count);
		columns_set(&table, LINE, "%" PRIu32, line->line);
		columns_set(&table, SOURCE, "%s", *source ? source + indent : "");
		columns_set_tone(&table, SOURCE,
				 line->row.count > 0 || line->runs > 0 ? TONE_PLAIN : TONE_FAINT);
	}
	text_add(text, "\n");
	screen_say(&report->style.screen, text, "%s",
		   *lines[0]->file ? lines[0]->file : "Code with no line:");
	columns_write(&table, text);
}

/* The hottest lines, in the order of the source. */
static void add_source(const struct focus_report *report, struct text *text)
{
	const struct screen *screen = &report->style.screen;
	ARRAY(const struct focused_line *) lines = { 0 };
	size_t all;

	array_each(line, &report->focus.lines)
		if (*line->file || line->row.count > 0 || line->runs > 0)
			text->failed |= !array_push(&lines, (const struct focused_line *)line);
	all = lines.count;
	array_sort(&lines, hottest_first);
	lines.count = MIN(all, report->style.top ? report->style.top : DEFAULT_SOURCE_LINES);
	array_sort(&lines, by_position);
	if (all == 1 && !*lines.items[0]->file) {
		text_add(text, "\n");
		screen_say(screen, text,
			   "It has no source lines: build it with -g, or supply its debug file.");
		lines.count = all = 0;
	}
	for (size_t first = 0, end = 0; first < lines.count; first = end) {
		while (end < lines.count &&
		       strcmp(lines.items[end]->file, lines.items[first]->file) == 0)
			end++;
		add_lines(report, lines.items + first, end - first, text);
	}
	if (lines.count < all)
		screen_say(screen, text, "... and %zu colder lines; --top 0 shows all",
			   all - lines.count);
	if (report->source.missing.count)
		screen_say(screen, text, "Source not found: %s; --search DIR looks there too.",
			   report->source.missing.items);
	if (report->source.changed.count)
		screen_say(screen, text,
			   "Changed since the binary was built, so the text may not match: %s.",
			   report->source.changed.items);
	array_free(&lines);
}

void focus_write_text(const struct focus_report *report, struct outfile *file)
{
	struct text *text = outfile_text(file);

	add_title(report, text);
	add_totals(report, text);
	add_relatives(report, &report->focus.callers, "Caller", text);
	add_relatives(report, &report->focus.callees, "Callee", text);
	add_source(report, text);
}
