#include "analysis/report/overlap.h"
#include "output/report/naming.h"
#include "output/report/report.h"

static void add_place(struct json *json, struct images *images, place_t place,
		      enum naming_depth depth)
{
	struct naming naming;

	naming_find(&naming, images, place, depth);
	json_open(json, NULL, '{');
	json_string(json, "binary", naming.binary);
	json_string(json, "function", naming.function);
	if (naming.has_address)
		json_address(json, "address", naming.address);
	else
		json_null(json, "address");
	if (depth == NAME_FUNCTION)
		return;
	json_string(json, "file", naming.file);
	if (naming.file)
		json_unsigned(json, "line", naming.line);
	else
		json_null(json, "line");
}

static void add_binary(struct json *json, const struct hot_report *report,
		       const struct hot_row *row, const char *name_key)
{
	const struct measurement *measurement = report->hot.measurement;
	struct image *image = images_at(report->hot.images, place_image(row->place));
	struct overlap overlap = overlap_estimate(measurement, place_image(row->place));
	struct build_id id = image ? image_build_id(image) : (struct build_id){ 0 };
	uint64_t windows = measurement_windows(measurement, place_image(row->place));
	char buffer[BUILD_ID_TEXT];

	json_open(json, NULL, '{');
	json_string(json, name_key, image ? image_short_name(image) : "[unknown]");
	json_string(json, "path", image ? image_name(image) : NULL);
	json_string(json, "build_id", id.size ? build_id_format(&id, buffer) : NULL);
	if (windows)
		json_count(json, "windows", (double)windows);
	else
		json_null(json, "windows");
	json_ratio(json, "estimated_overlap", overlap.estimate, overlap.known);
	if (overlap.known)
		json_count(json, "more_samples", (double)overlap.more_samples);
	else
		json_null(json, "more_samples");
}

static void add_targets(struct json *json, const struct hot *hot, const struct hot_row *row)
{
	struct branch_count *targets = targets_in_order(hot, row);

	json->text->failed |= !targets;
	if (!targets)
		return;
	json_bool(json, "indirect", targets->kind == BRANCH_INDIRECT_CALL);
	json_open(json, "targets", '[');
	for (size_t i = 0; i < row->target_count; i++) {

		add_place(json, hot->images, targets[i].to, NAME_FUNCTION);
		json_count(json, "count", count_value(targets[i].count));
		json_ratio(json, "share", count_value(targets[i].count), row->count);
		json_close(json, "}");
	}
	json_close(json, "]");
	free(targets);
}

static void end_row(struct json *json, const struct hot_row *row, double total)
{
	json_count(json, "count", row->count);
	json_ratio(json, "share", row->count, total);
	if (row->timed > 0) {
		json_count(json, "cycles", row->cycles / row->timed * row->count);
		json_ratio(json, "cycles_per_instruction", row->cycles, row->timed);
	}
	json_close(json, "}");
}

static void add_row(struct json *json, const struct hot_report *report, const struct hot_row *row)
{
	enum view_by by = report->style.by;

	if (by == VIEW_BINARY)
		add_binary(json, report, row, "binary");
	else
		add_place(json, report->hot.images, row->place,
			  by == VIEW_FUNCTION ? NAME_DECLARATION
			  : by == VIEW_LINE   ? NAME_INLINED
					      : NAME_LINE);
	if (by == VIEW_FUNCTION && report->hot.measurement->measure != MEASURE_SAMPLES) {
		json_count(json, "calls", row->entries);
	} else if (by == VIEW_LOOP) {
		json_count(json, "depth", row->depth);
		json_count(json, "entries", row->entries);
		json_count(json, "iterations", row->iterations);
		json_ratio(json, "mean_trip_count", row->iterations, row->entries);
	} else if (by == VIEW_BRANCH) {
		json_count(json, "taken", row->taken);
		json_ratio(json, "bias", row->taken, row->count);
	} else if (by == VIEW_CALL) {
		add_targets(json, &report->hot, row);
	}
	end_row(json, row, report->rows.total);
}

void report_write_json(const struct hot_report *report, struct outfile *file)
{
	static const char *const measures[] = { "exact", "weighted", "raw", "samples" };
	const struct measurement *measurement = report->hot.measurement;
	uint64_t top = report->style.top ? report->style.top : UINT64_MAX;
	struct json *json = &(struct json){ .text = outfile_text(file) };

	json_open(json, NULL, '{');
	json_string(json, "by", view_name(report->style.by));
	json_string(json, "measure", measures[measurement->measure]);
	json_string(json, "unit", unit_name(measurement));
	json_count(json, "total", report->rows.total);
	json_space(json, "\n");
	json_open(json, "binaries", '[');
	array_each(row, &report->binaries.list) {
		json_space(json, "\n");
		add_binary(json, report, row, "name");
		end_row(json, row, report->binaries.total);
	}
	json_close(json, "]");
	json_space(json, "\n");
	json_open(json, "rows", '[');
	for (size_t i = 0; i < MIN(report->rows.list.count, top) && outfile_drain(file); i++) {
		json_space(json, "\n");
		add_row(json, report, &report->rows.list.items[i]);
	}
	json_close(json, "]}\n");
}
