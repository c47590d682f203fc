/* What `report` and `diff` write, as text or JSON. */
#pragma once

#include "analysis/report/difference.h"
#include "analysis/report/function/focus.h"
#include "base/io/outfile.h"
#include "output/report/columns.h"

enum {
	DEFAULT_LINES = 14 /* of rows: with the rest, 24 lines hold the text */
};

struct report_style {
	enum view_by by;
	uint64_t top; /* 0 is the default: a screenful of text, or all as JSON */
	struct screen screen;
};

struct hot_report {
	struct report_style style;
	struct hot hot;
	struct hot_rows rows, binaries;
};

/* The lines of a function's source that have code. */
struct source_texts {
	struct text texts;
	size_t *starts; /* by the focus's line: in `texts`, plus 1; or 0 if its file has no such
			   line */
	struct text missing, changed; /* the names of files */
};

struct focus_report {
	struct report_style style;
	struct hot hot;
	struct focus focus;
	struct source_texts source;
};

/* Reads the files where they were compiled, or where binaries are looked for. False without memory.
 */
bool source_texts_read(struct focus_report *report, const struct image_search *search);
void source_texts_free(struct source_texts *source);

/* Says where the figures beside those that are shown come from, and what else there is. */
void report_add_sources(const struct measurement *measurement, const struct screen *screen,
			struct text *text);
/* The members that say what the counts are. */
void report_add_measure(struct json *json, const struct measurement *measurement,
			const struct measured *shown);
/* The members for a row's counts. */
void report_add_counts(struct json *json, const struct measurement *measurement,
		       const struct hot_rows *rows, const struct hot_row *row);

/* Memory that runs out is noted in the file's text. */
void report_write_text(const struct hot_report *report, struct outfile *file);
void report_write_json(const struct hot_report *report, struct outfile *file);
void focus_write_text(const struct focus_report *report, struct outfile *file);
void focus_write_json(const struct focus_report *report, struct outfile *file);
void diff_write_text(const struct difference *difference, const struct measurement *sides,
		     const struct report_style *style, struct outfile *file);
void diff_write_json(const struct difference *difference, const struct report_style *style,
		     struct outfile *file);
