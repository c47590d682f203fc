#include "analysis/report/measurement.h"
#include "output/report/naming.h"
#include "output/report/report.h"

static void add_place(struct json *json, const struct naming *naming, bool with_line)
{
	json_open(json, NULL, '{');
	json_string(json, "binary", naming->binary);
	json_string(json, "function", naming->function);
	if (naming->has_address)
		json_address(json, "address", naming->address);
	else
		json_null(json, "address");
	if (!with_line)
		return;
	json_string(json, "file", naming->file);
	if (naming->file)
		json_unsigned(json, "line", naming->line);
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
	json_string(json, name_key,
		    image		       ? image_short_name(image)
		    : row->kind == ROW_OF_CODE ? "[unknown]"
					       : CUT_FRAME_NAME);
	json_string(json, "path", image ? image_name(image) : NULL);
	json_string(json, "build_id", id.size ? build_id_format(&id, buffer) : NULL);
	if (windows)
		json_count(json, "windows", (double)windows);
	else
		json_null(json, "windows");
	json_ratio(json, "estimated_overlap", overlap.estimate, overlap.known);
	if (overlap.known && !overlap.is_biased)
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
		struct naming naming;

		naming_find(&naming, hot->images, targets[i].to, NAME_FUNCTION);
		add_place(json, &naming, false);
		json_count(json, "count", count_value(targets[i].count));
		json_ratio(json, "share", count_value(targets[i].count), row->count);
		json_close(json, "}");
	}
	json_close(json, "]");
	free(targets);
}

void report_add_counts(struct json *json, const struct measurement *measurement,
		       const struct hot_rows *rows, const struct hot_row *row)
{
	double factor = measurement_cpi_factor(measurement);

	json_count(json, "count", row->count);
	json_ratio(json, "share", row->count, rows->total);
	if (rows->inclusive_total > 0) {
		json_count(json, "inclusive", row->inclusive);
		json_ratio(json, "inclusive_share", row->inclusive, rows->inclusive_total);
	}
	if (!measured_beside(measurement) || (row->executions <= 0 && row->cost <= 0))
		return;
	json_count(json, "instructions", row->executions);
	if (measurement->cost.unit != UNIT_OTHER)
		json_count(json, measurement->cost.unit_name, row->cost);
	if (factor > 0)
		json_ratio(json, "cycles_per_instruction", row->cost * factor, row->executions);
}

void report_add_measure(struct json *json, const struct measurement *measurement,
			const struct measured *shown)
{
	const struct evidence *evidence = &measurement->profile->evidence;
	double share = measurement->executions.all ? evidence_share(evidence) : 0;

	json_string(json, "measure", measure_name(profile_measure(measurement->profile)));
	json_ratio(json, "traced_share", share, share > 0);
	json_string(json, "unit", shown->unit_name);
	json_string(json, "unit_measure", measure_name(shown->measure));
	json_string(json, "other_events",
		    measurement->others.count ? measurement->others.items : NULL);
}

static void add_row(struct json *json, const struct hot_report *report, const struct hot_row *row)
{
	enum view_by by = report->style.by;
	struct naming naming;

	if (by == VIEW_BINARY) {
		add_binary(json, report, row, "binary");
	} else if (by == VIEW_THREAD) {
		json_open(json, NULL, '{');
		json_string(json, "comm", row->thread.comm);
		json_signed(json, "pid", row->thread.pid);
		json_signed(json, "tid", row->thread.tid);
	} else {
		naming_of_row(&naming, &report->hot, by, row, NAME_DECLARATION);
		add_place(json, &naming, true);
	}
	if (by == VIEW_FUNCTION && report->hot.measurement->executions.all) {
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
	report_add_counts(json, report->hot.measurement, &report->rows, row);
	json_close(json, "}");
}

void report_write_json(const struct hot_report *report, struct outfile *file)
{
	const struct measurement *measurement = report->hot.measurement;
	uint64_t top = report->style.top ? report->style.top : UINT64_MAX;
	struct json *json = &(struct json){ .text = outfile_text(file) };

	json_open(json, NULL, '{');
	json_string(json, "by", view_name(report->style.by));
	report_add_measure(json, measurement,
			   report->style.by == VIEW_BRANCH || report->style.by == VIEW_CALL
				   ? &measurement->executions
				   : measurement->shown);
	json_count(json, "total", report->rows.total);
	json_space(json, "\n");
	json_open(json, "binaries", '[');
	array_each(row, &report->binaries.list) {
		json_space(json, "\n");
		add_binary(json, report, row, "name");
		report_add_counts(json, measurement, &report->binaries, row);
		json_close(json, "}");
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

static void add_relatives(struct json *json, const struct focus_report *report, const char *key,
			  const struct related_functions *functions)
{
	json_space(json, "\n");
	json_open(json, key, '[');
	array_each(own, functions) {
		struct naming naming;

		naming_find(&naming, report->hot.images, own->place, NAME_FUNCTION);
		json_space(json, "\n");
		add_place(json, &naming, false);
		if (report->hot.measurement->executions.all)
			json_count(json, "calls", own->calls);
		else
			json_null(json, "calls");
		json_count(json, "inclusive", own->inclusive);
		json_ratio(json, "inclusive_share", own->inclusive,
			   report->focus.all.inclusive_total);
		json_close(json, "}");
	}
	json_close(json, "]");
}

static void add_line(struct json *json, const struct focus_report *report,
		     const struct focused_line *line)
{
	size_t start = report->source.starts[line - report->focus.lines.items];

	json_space(json, "\n");
	json_open(json, NULL, '{');
	json_string(json, "file", *line->file ? line->file : NULL);
	if (*line->file)
		json_unsigned(json, "line", line->line);
	else
		json_null(json, "line");
	json_string(json, "source", start ? report->source.texts.items + start - 1 : NULL);
	report_add_counts(json, report->hot.measurement,
			  &(struct hot_rows){ .total = report->focus.all.total }, &line->row);
	if (report->hot.measurement->executions.all)
		json_count(json, "runs", line->runs);
	json_open(json, "branches", '[');
	for (size_t i = 0; i < line->branch_count; i++) {
		const struct hot_row *branch =
			&report->focus.branches.items[line->first_branch + i];
		struct naming naming;

		naming_find(&naming, report->hot.images, branch->place, NAME_FUNCTION);
		json_open(json, NULL, '{');
		json_address(json, "address",
			     naming.has_address ? naming.address : place_offset(branch->place));
		json_count(json, "count", branch->count);
		json_count(json, "taken", branch->taken);
		json_ratio(json, "bias", branch->taken, branch->count);
		json_close(json, "}");
	}
	json_close(json, "]}");
}

static void add_means(struct json *json, const struct focus_report *report, const char *key,
		      double executions, double cost)
{
	const struct measurement *measurement = report->hot.measurement;
	double calls = focus_calls(&report->focus, measurement);

	json_open(json, key, '{');
	if (executions > 0 && measurement->executions.unit != UNIT_OTHER)
		json_ratio(json, measurement->executions.unit_name, executions, calls);
	if (cost * measurement_cost_factor(measurement) > 0 && measurement->cost.unit != UNIT_OTHER)
		json_ratio(json, measurement->cost.unit_name,
			   cost * measurement_cost_factor(measurement), calls);
	json_close(json, "}");
}

void focus_write_json(const struct focus_report *report, struct outfile *file)
{
	const struct measurement *measurement = report->hot.measurement;
	struct json *json = &(struct json){ .text = outfile_text(file) };
	const struct focus *focus = &report->focus;
	struct naming naming;

	naming_find(&naming, report->hot.images, focus->row.place, NAME_DECLARATION);
	add_place(json, &naming, true);
	report_add_measure(json, measurement, measurement->shown);
	json_count(json, "total", focus->all.total);
	report_add_counts(json, measurement, &focus->all, &focus->row);
	if (measurement->executions.all)
		json_count(json, "calls", focus->row.entries);
	else
		json_null(json, "calls");
	add_means(json, report, "self_per_call", focus->row.executions, focus->row.cost);
	add_means(json, report, "inclusive_per_call", focus->inclusive_executions,
		  focus->inclusive_cost);
	json_string(json, "other_matches", focus->namesakes.count ? focus->namesakes.items : NULL);
	json_string(json, "missing_sources",
		    report->source.missing.count ? report->source.missing.items : NULL);
	json_string(json, "changed_sources",
		    report->source.changed.count ? report->source.changed.items : NULL);
	add_relatives(json, report, "callers", &focus->callers);
	add_relatives(json, report, "callees", &focus->callees);
	json_space(json, "\n");
	json_open(json, "lines", '[');
	array_each(line, &focus->lines)
		add_line(json, report, line);
	json_close(json, "]}\n");
}
