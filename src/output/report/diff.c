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

static void set_amount(struct columns *table, size_t column, const struct difference *difference,
		       const char *sign, double amount, enum side side)
{
	char buffer[NUMBER_SIZE];

	if (difference->by_share)
		columns_set(table, column, "%s%s%%", sign,
			    spell_decimal(100 * amount / difference->totals[side], 2, buffer));
	else
		columns_set_count(table, column, sign, amount);
}

static void add_line(struct columns *table, const struct difference *difference,
		     const struct changed_row *change, double largest)
{
	double size = fabs(change->difference), old = change->counts[SIDE_OLD];
	enum tone tone = !change_is_real(change)  ? TONE_FAINT
			 : change->difference > 0 ? TONE_RED
						  : TONE_GREEN;
	char buffer[NUMBER_SIZE];

	columns_add_line(table);
	columns_set(table, MARK, "%s", change_is_real(change) ? "" : size > 0 ? "~" : "=");
	set_amount(table, DIFFERENCE, difference, sign_of(change->difference), size, SIDE_OLD);
	columns_set_bar(table, BAR, size > 0 ? size / largest : 0, tone);
	if (old <= 0 || change->counts[SIDE_NEW] <= 0)
		columns_set(table, RELATIVE, "%s", old <= 0 ? "new" : "gone");
	else
		columns_set(table, RELATIVE, "%s%s%%", sign_of(change->difference),
			    spell_decimal(100 * size / old, size < old, buffer));
	if (change->noise > 0)
		set_amount(table, NOISE, difference, "", change->noise, SIDE_OLD);
	set_amount(table, OLD, difference, "", old, SIDE_OLD);
	set_amount(table, NEW, difference, "", change->counts[SIDE_NEW], SIDE_NEW);
	columns_set(table, FUNCTION, "%s", change->function);
	if (change->frame)
		columns_set(table, PLACE, "%s:%" PRIu32, path_file_name(change->frame->file),
			    change->frame->line);
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		if (tone == TONE_FAINT || i <= RELATIVE)
			columns_set_tone(table, i, tone);
}

static void add_title(const struct difference *difference, const struct measurement *sides,
		      const struct report_style *style, struct text *text)
{
	double old = difference->totals[SIDE_OLD], change = difference->totals[SIDE_NEW] - old;
	char buffers[3][NUMBER_SIZE];

	if (difference->by_share)
		screen_say(&style->screen, text,
			   "Shares by %s, since the two profiles' counts have no common unit",
			   view_name(style->by));
	else
		screen_say(&style->screen, text, "From %s to %s %s (%s%s%%), by %s",
			   spell_count(old, buffers[0]), spell_count(old + change, buffers[1]),
			   unit_name(sides), sign_of(change),
			   spell_decimal(100 * fabs(change) / old, 1, buffers[2]),
			   view_name(style->by));
	text_add(text, "\n");
}

void diff_write_text(const struct difference *difference, const struct measurement *sides,
		     const struct report_style *style, struct outfile *file)
{
	static const struct column list[COLUMN_COUNT] = {
		[MARK] = { "", COLUMN_TEXT },	      [DIFFERENCE] = { "Change", COLUMN_NUMBER },
		[BAR] = { "", COLUMN_BAR },	      [RELATIVE] = { "", COLUMN_NUMBER },
		[NOISE] = { "Noise", COLUMN_NUMBER }, [OLD] = { "Old", COLUMN_NUMBER },
		[NEW] = { "New", COLUMN_NUMBER },     [FUNCTION] = { "Function", COLUMN_NAME },
		[PLACE] = { "Where", COLUMN_PLACE },  [BINARY] = { "Binary", COLUMN_FILE },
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
		largest = MAX(largest, fabs(change->difference));
	}
	for (const struct changed_row *change = changes; change < changes + count; change++) {
		add_line(&table, difference, change, largest);
		if (several_binaries && style->by == VIEW_FUNCTION)
			columns_set(&table, BINARY, "%s", binary_of(change));
	}
	array_each(change, &difference->list) {
		real += change_is_real(change);
		has_noise |= change->noise > 0;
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

static void add_row(struct json *json, const struct difference *difference,
		    const struct changed_row *change)
{
	json_open(json, NULL, '{');
	json_string(json, "binary", binary_of(change));
	json_string(json, "function", change->function);
	if (change->frame) {
		json_string(json, "file", change->frame->file);
		json_unsigned(json, "line", change->frame->line);
	}
	json_count(json, "old_count", change->counts[SIDE_OLD]);
	json_count(json, "new_count", change->counts[SIDE_NEW]);
	json_ratio(json, "old_share", change->counts[SIDE_OLD], difference->totals[SIDE_OLD]);
	json_ratio(json, "new_share", change->counts[SIDE_NEW], difference->totals[SIDE_NEW]);
	json_count(json, "change", change->difference);
	json_ratio(json, "relative_change", change->difference, change->counts[SIDE_OLD]);
	json_count(json, "noise", change->noise);
	json_bool(json, "changed", change_is_real(change));
	json_close(json, "}");
}

void diff_write_json(const struct difference *difference, const struct report_style *style,
		     struct outfile *file)
{
	size_t count = MIN(difference->list.count, style->top ? style->top : UINT64_MAX);
	struct json *json = &(struct json){ .text = outfile_text(file) };

	json_open(json, NULL, '{');
	json_string(json, "by", view_name(style->by));
	json_string(json, "compared", difference->by_share ? "shares" : "counts");
	json_count(json, "old_total", difference->totals[SIDE_OLD]);
	json_count(json, "new_total", difference->totals[SIDE_NEW]);
	json_space(json, "\n");
	json_open(json, "rows", '[');
	for (size_t i = 0; i < count && outfile_drain(file); i++) {
		json_space(json, "\n");
		add_row(json, difference, &difference->list.items[i]);
	}
	json_close(json, "]}\n");
}
