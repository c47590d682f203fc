#include "base/path.h"
#include "output/report/naming.h"
#include "output/report/report.h"

#include <inttypes.h>
#include <math.h>

enum {
	MARK,
	DIFFERENCE,
	BAR,
	RELATIVE,
	NOISE,
	OLD,
	NEW,
	INSTRUCTIONS,
	FUNCTION,
	PLACE,
	BINARY,
	COLUMN_COUNT,
};

static const char *binary_of(const struct changed_row *change)
{
	return change->image ? image_short_name(change->image) : "[unknown]";
}

static const char *sign_of(double value)
{
	return value > 0 ? "+" : value < 0 ? "-" : "";
}

static void set_amount(struct columns *table, size_t column, const struct compared_totals *totals,
		       const char *sign, double amount, enum side side)
{
	char buffer[NUMBER_SIZE];

	if (totals->by_share)
		columns_set(
			table, column, "%s%s%%", sign,
			spell_decimal(100 * amount / MAX(totals->counts[side], 1e-9), 2, buffer));
	else
		columns_set_count(table, column, sign, amount);
}

static const char *mark_of_change(const struct count_change *change)
{
	return change_is_real(change) ? "" : fabs(change->difference) > 0 ? "~" : "=";
}

static void set_relative(struct columns *table, size_t column, const char *mark,
			 const struct count_change *change)
{
	double size = fabs(change->difference), old = change->counts[SIDE_OLD];
	char buffer[NUMBER_SIZE];

	if (old > 0 && change->counts[SIDE_NEW] > 0)
		columns_set(table, column, "%s%s%s%%", mark, sign_of(change->difference),
			    spell_decimal(100 * size / old, size < old, buffer));
	else if (size > 0)
		columns_set(table, column, "%s%s", mark, old <= 0 ? "new" : "gone");
}

static void add_line(struct columns *table, const struct difference *difference,
		     const struct changed_row *row, double largest)
{
	const struct count_change *change = &row->changes[COMPARED_SHOWN],
				  *beside = &row->changes[COMPARED_BESIDE];
	const struct compared_totals *totals = difference->totals;
	double size = fabs(change->difference);
	enum tone tone = !change_is_real(change)  ? TONE_FAINT
			 : change->difference > 0 ? TONE_RED
						  : TONE_GREEN;

	columns_add_line(table);
	columns_set(table, MARK, "%s", mark_of_change(change));
	set_amount(table, DIFFERENCE, totals, sign_of(change->difference), size, SIDE_OLD);
	columns_set_bar(table, BAR, size > 0 ? size / largest : 0, tone);
	set_relative(table, RELATIVE, "", change);
	if (change->noise > 0)
		set_amount(table, NOISE, totals, "", change->noise, SIDE_OLD);
	set_amount(table, OLD, totals, "", change->counts[SIDE_OLD], SIDE_OLD);
	set_amount(table, NEW, totals, "", change->counts[SIDE_NEW], SIDE_NEW);
	set_relative(table, INSTRUCTIONS, mark_of_change(beside), beside);
	columns_set(table, FUNCTION, "%s", row->name);
	if (row->frame)
		columns_set(table, PLACE, "%s:%" PRIu32, path_file_name(row->frame->file),
			    row->frame->line);
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		if ((tone == TONE_FAINT && (i != INSTRUCTIONS || !change_is_real(beside))) ||
		    i <= RELATIVE)
			columns_set_tone(table, i, tone);
}

static void add_title(const struct difference *difference, const struct measurement *sides,
		      const struct report_style *style, struct text *text)
{
	const struct compared_totals *totals = difference->totals;
	double old = totals->counts[SIDE_OLD], change = totals->counts[SIDE_NEW] - old;
	const struct measured *measured = totals->sides[SIDE_OLD];
	char buffers[3][NUMBER_SIZE], source[2 * NUMBER_SIZE];

	if (totals->by_share && measured->unit != totals->sides[SIDE_NEW]->unit)
		screen_say(&style->screen, text,
			   "Shares by %s, since the two profiles' counts have no common unit",
			   view_name(style->by));
	else if (totals->by_share)
		screen_say(&style->screen, text,
			   "Shares of %s by %s, since the counts have no known common scale",
			   measured->unit_name, view_name(style->by));
	else
		screen_say(&style->screen, text, "From %s to %s %s (%s%s%%), by %s%s%s",
			   spell_count(old, buffers[0]), spell_count(old + change, buffers[1]),
			   measured->unit_name, sign_of(change),
			   spell_decimal(100 * fabs(change) / MAX(old, 1e-9), 1, buffers[2]),
			   view_name(style->by), measured->measure == MEASURE_PARTIAL ? ", " : "",
			   measured->measure == MEASURE_PARTIAL ? source_of(sides, measured, source)
								: "");
	if (sides[SIDE_NEW].others.count)
		screen_say(&style->screen, text, "--event compares the other events: %s.",
			   sides[SIDE_NEW].others.items);
	if (difference->left_out.count)
		screen_say(&style->screen, text, "Not compared, for lack of its code: %.*s.",
			   (int)difference->left_out.count, difference->left_out.items);
	text_add(text, "\n");
}

void diff_write_text(const struct difference *difference, const struct measurement *sides,
		     const struct report_style *style, struct outfile *file)
{
	const struct column list[COLUMN_COUNT] = {
		[INSTRUCTIONS] = { "Instr", COLUMN_NUMBER },
		[MARK] = { "", COLUMN_TEXT },
		[DIFFERENCE] = { "Change", COLUMN_NUMBER },
		[BAR] = { "", COLUMN_BAR },
		[RELATIVE] = { "", COLUMN_NUMBER },
		[NOISE] = { "Noise", COLUMN_NUMBER },
		[OLD] = { "Old", COLUMN_NUMBER },
		[NEW] = { "New", COLUMN_NUMBER },
		[FUNCTION] = { style->by == VIEW_THREAD ? "Thread" : "Function", COLUMN_NAME },
		[PLACE] = { "Where", COLUMN_PLACE },
		[BINARY] = { "Binary", COLUMN_FILE },
	};
	size_t count = MIN(difference->list.count, style->top ? style->top : DEFAULT_LINES);
	struct columns table = { &style->screen, list, .count = COLUMN_COUNT };
	const struct changed_row *changes = difference->list.items;
	struct text *text = outfile_text(file);
	char buffers[2][NUMBER_SIZE];
	bool several_binaries = false, has_noise = false;
	double largest = 0, real = 0;

	for (const struct changed_row *change = changes; change < changes + count; change++) {
		several_binaries |= strcmp(binary_of(change), binary_of(changes)) != 0;
		largest = MAX(largest, fabs(change->changes->difference));
	}
	for (const struct changed_row *change = changes; change < changes + count; change++) {
		add_line(&table, difference, change, largest);
		if (several_binaries && style->by == VIEW_FUNCTION)
			columns_set(&table, BINARY, "%s", binary_of(change));
	}
	array_each(change, &difference->list) {
		real += change_is_real(change->changes);
		has_noise |= change->changes->noise > 0;
	}
	add_title(difference, sides, style, text);
	columns_write(&table, text);
	text_add(text, "\n");
	screen_say(&style->screen, text, "%s of %s %ss changed%s.%s", spell_count(real, buffers[0]),
		   spell_count((double)difference->list.count, buffers[1]), view_name(style->by),
		   has_noise ? "; ~ marks what lies within the sampling noise" : "",
		   difference->bounded ? " A counts file does not show its noise, so the most "
					 "that it could be is taken."
				       : "");
}

static void add_change(struct json *json, const struct compared_totals *totals,
		       const struct count_change *change)
{
	json_count(json, "old_count", change->counts[SIDE_OLD]);
	json_count(json, "new_count", change->counts[SIDE_NEW]);
	json_ratio(json, "old_share", change->counts[SIDE_OLD], totals->counts[SIDE_OLD]);
	json_ratio(json, "new_share", change->counts[SIDE_NEW], totals->counts[SIDE_NEW]);
	json_count(json, "change", change->difference);
	json_ratio(json, "relative_change", change->difference, change->counts[SIDE_OLD]);
	json_count(json, "noise", change->noise);
	json_bool(json, "changed", change_is_real(change));
}

static void add_row(struct json *json, const struct difference *difference, enum view_by by,
		    const struct changed_row *row)
{
	json_open(json, NULL, '{');
	if (by != VIEW_THREAD)
		json_string(json, "binary", binary_of(row));
	json_string(json, by == VIEW_THREAD ? "comm" : "function", row->name);
	if (row->frame) {
		json_string(json, "file", row->frame->file);
		json_unsigned(json, "line", row->frame->line);
	}
	add_change(json, difference->totals, row->changes);
	if (difference->totals[COMPARED_BESIDE].sides[SIDE_OLD]) {
		json_open(json, "instructions", '{');
		add_change(json, &difference->totals[COMPARED_BESIDE],
			   &row->changes[COMPARED_BESIDE]);
		json_close(json, "}");
	}
	json_close(json, "}");
}

static void add_totals(struct json *json, const struct compared_totals *totals)
{
	const struct measured *const *sides = totals->sides;

	json_string(json, "compared", totals->by_share ? "shares" : "counts");
	json_string(json, "unit",
		    sides[SIDE_OLD]->unit == sides[SIDE_NEW]->unit ? sides[SIDE_OLD]->unit_name
								   : NULL);
	json_count(json, "old_total", totals->counts[SIDE_OLD]);
	json_count(json, "new_total", totals->counts[SIDE_NEW]);
}

void diff_write_json(const struct difference *difference, const struct report_style *style,
		     struct outfile *file)
{
	size_t count = MIN(difference->list.count, style->top ? style->top : UINT64_MAX);
	struct json *json = &(struct json){ .text = outfile_text(file) };

	json_open(json, NULL, '{');
	json_string(json, "by", view_name(style->by));
	add_totals(json, difference->totals);
	if (difference->totals[COMPARED_BESIDE].sides[SIDE_OLD]) {
		json_open(json, "instructions", '{');
		add_totals(json, &difference->totals[COMPARED_BESIDE]);
		json_close(json, "}");
	}
	json_space(json, "\n");
	json_open(json, "rows", '[');
	for (size_t i = 0; i < count && outfile_drain(file); i++) {
		json_space(json, "\n");
		add_row(json, difference, style->by, &difference->list.items[i]);
	}
	json_close(json, "]}\n");
}
