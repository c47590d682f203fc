/* What `report` and `diff` write, as text or JSON. */
#pragma once

#include "analysis/report/difference.h"
#include "analysis/report/hot.h"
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

/* Memory that runs out is noted in the file's text. */
void report_write_text(const struct hot_report *report, struct outfile *file);
void report_write_json(const struct hot_report *report, struct outfile *file);
void diff_write_text(const struct difference *difference, const struct measurement *sides,
		     const struct report_style *style, struct outfile *file);
void diff_write_json(const struct difference *difference, const struct report_style *style,
		     struct outfile *file);
