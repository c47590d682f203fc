#include "analysis/report/overlap.h"
#include "output/report/naming.h"
#include "output/report/report.h"

#include <inttypes.h>

static void add_place(struct text *text, struct images *images, place_t place,
		      enum naming_depth depth)
{
	struct naming naming;

	naming_find(&naming, images, place, depth);
	text_add(text, "{\"binary\":");
	text_add_json(text, naming.binary);
	text_add_member(text, "function", naming.function);
	if (naming.has_address)
		text_printf(text, ",\"address\":\"0x%" PRIx64 "\"", naming.address);
	else
		text_add_member(text, "address", NULL);
	if (depth == NAME_FUNCTION)
		return;
	text_add_member(text, "file", naming.file);
	if (naming.file)
		text_printf(text, ",\"line\":%" PRIu32, naming.line);
	else
		text_add_member(text, "line", NULL);
}

static void add_binary(struct text *text, const struct hot_report *report,
		       const struct hot_row *row, const char *name_key)
{
	const struct measurement *measurement = report->hot.measurement;
	struct image *image = images_at(report->hot.images, place_image(row->place));
	struct overlap overlap = overlap_estimate(measurement, place_image(row->place));
	struct build_id id = image ? image_build_id(image) : (struct build_id){ 0 };
	uint64_t windows = measurement_windows(measurement, place_image(row->place));
	char buffer[BUILD_ID_TEXT];

	text_printf(text, "{\"%s\":", name_key);
	text_add_json(text, image ? image_short_name(image) : "[unknown]");
	text_add_member(text, "path", image ? image_name(image) : NULL);
	text_add_member(text, "build_id", id.size ? build_id_format(&id, buffer) : NULL);
	if (windows)
		json_add_count(text, "windows", (double)windows);
	else
		text_add_member(text, "windows", NULL);
	json_add_ratio(text, "estimated_overlap", overlap.estimate, overlap.known);
	if (overlap.known)
		json_add_count(text, "more_samples", (double)overlap.more_samples);
	else
		text_add_member(text, "more_samples", NULL);
}

static void add_targets(struct text *text, const struct hot *hot, const struct hot_row *row)
{
	struct branch_count *targets = targets_in_order(hot, row);

	text->failed |= !targets;
	if (!targets)
		return;
	text_printf(text, ",\"indirect\":%s,\"targets\":[",
		    targets->kind == BRANCH_INDIRECT_CALL ? "true" : "false");
	for (size_t i = 0; i < row->target_count; i++) {
		text_add(text, i ? "," : "");
		add_place(text, hot->images, targets[i].to, NAME_FUNCTION);
		json_add_count(text, "count", count_value(targets[i].count));
		json_add_ratio(text, "share", count_value(targets[i].count), row->count);
		text_add(text, "}");
	}
	text_add(text, "]");
	free(targets);
}

static void end_row(struct text *text, const struct hot_row *row, double total)
{
	json_add_count(text, "count", row->count);
	json_add_ratio(text, "share", row->count, total);
	if (row->timed > 0) {
		json_add_count(text, "cycles", row->cycles / row->timed * row->count);
		json_add_ratio(text, "cycles_per_instruction", row->cycles, row->timed);
	}
	text_add(text, "}");
}

static void add_row(struct text *text, const struct hot_report *report, const struct hot_row *row)
{
	enum view_by by = report->style.by;

	if (by == VIEW_BINARY)
		add_binary(text, report, row, "binary");
	else
		add_place(text, report->hot.images, row->place,
			  by == VIEW_FUNCTION ? NAME_DECLARATION
			  : by == VIEW_LINE   ? NAME_INLINED
					      : NAME_LINE);
	if (by == VIEW_FUNCTION && report->hot.measurement->measure != MEASURE_SAMPLES) {
		json_add_count(text, "calls", row->entries);
	} else if (by == VIEW_LOOP) {
		json_add_count(text, "depth", row->depth);
		json_add_count(text, "entries", row->entries);
		json_add_count(text, "iterations", row->iterations);
		json_add_ratio(text, "mean_trip_count", row->iterations, row->entries);
	} else if (by == VIEW_BRANCH) {
		json_add_count(text, "taken", row->taken);
		json_add_ratio(text, "bias", row->taken, row->count);
	} else if (by == VIEW_CALL) {
		add_targets(text, &report->hot, row);
	}
	end_row(text, row, report->rows.total);
}

void report_write_json(const struct hot_report *report, struct outfile *file)
{
	static const char *const measures[] = { "exact", "weighted", "raw", "samples" };
	const struct measurement *measurement = report->hot.measurement;
	uint64_t top = report->style.top ? report->style.top : UINT64_MAX;
	struct text *text = outfile_text(file);

	text_printf(text, "{\"by\":\"%s\"", view_name(report->style.by));
	text_add_member(text, "measure", measures[measurement->measure]);
	text_add_member(text, "unit", unit_name(measurement));
	json_add_count(text, "total", report->rows.total);
	text_add(text, ",\n\"binaries\":[");
	array_each(row, &report->binaries.list) {
		text_add(text, row == report->binaries.list.items ? "\n" : ",\n");
		add_binary(text, report, row, "name");
		end_row(text, row, report->binaries.total);
	}
	text_add(text, "],\n\"rows\":[");
	for (size_t i = 0; i < MIN(report->rows.list.count, top) && outfile_drain(file); i++) {
		text_add(text, i ? ",\n" : "\n");
		add_row(text, report, &report->rows.list.items[i]);
	}
	text_add(text, "]}\n");
}
