#include "summary/render.h"

#include <inttypes.h>

static const char *const state_names[] = {
	[IMAGE_FOUND] = "found",
	[IMAGE_MISSING] = "missing",
	[IMAGE_WRONG_BUILD] = "wrong-build-id",
	[IMAGE_UNUSABLE] = "unusable",
	[IMAGE_ANONYMOUS] = "anonymous",
	[IMAGE_STAND_IN] = "unconfirmed",
};

static uint64_t undecoded_bytes(const struct summary *summary, uint32_t image)
{
	const struct loss_total *loss =
		table_find(&summary->losses,
			   &(struct loss_total){ .cause = LOSS_MISSING_CODE, .image = image });

	return loss ? MAX(loss->bytes, 1) : 0;
}

/* A binary that nothing ran in is not looked for. */
static bool is_used(const struct summary *summary, uint32_t image)
{
	struct image_use use = summary_image_use(summary, image);

	return use.samples || use.traced || use.stored || undecoded_bytes(summary, image) ||
	       table_find(&summary->losses,
			  &(struct loss_total){ .cause = LOSS_DISAGREEMENT, .image = image });
}

static bool holds_whole_run(const struct evidence *evidence)
{
	return evidence->traced &&
	       !(evidence->flags & (EVIDENCE_PARTIAL | EVIDENCE_RAW | EVIDENCE_SHARE_ESTIMATED));
}

void stats_add_json(struct json *json, const struct stats *stats)
{
#define ADD(name) json_unsigned(json, #name, stats->name);
	FOR_EACH_STAT(ADD)
#undef ADD
	json_bool(json, "whole_run", holds_whole_run(&stats->evidence));
	if (evidence_share(&stats->evidence) > 0)
		json_unsigned(json, "instructions_of_run", stats->evidence.whole);
	else
		json_null(json, "instructions_of_run");
}

static void add_binary_json(struct json *json, const struct summary *summary, struct image *image,
			    const char *build_id)
{
	struct image_status status = image_status(image);
	uint32_t id = image_id(image);

	json_space(json, "\n ");
	json_open(json, NULL, '{');
	json_string(json, "state", state_names[status.state]);
	json_string(json, "name", image_name(image));
	json_string(json, "build_id", build_id);
	json_string(json, "path", status.path);
	json_string(json, "reason", status.reason);
	json_string(json, "cure", status.state == IMAGE_FOUND ? NULL : status.cure);
	json_bool(json, "verified", status.verified);
	json_bool(json, "used", is_used(summary, id));
	json_unsigned(json, "samples", summary_image_use(summary, id).samples);
	json_unsigned(json, "undecoded_bytes", undecoded_bytes(summary, id));
	json_close(json, "}");
}

static void add_binary_line(struct text *text, const struct summary *summary, struct image *image,
			    const char *build_id)
{
	struct image_status status = image_status(image);

	text_add(text, "  ");
	text_add_name(text, image_name(image), "");
	text_printf(text, " (%s%s): %s", build_id ? build_id : "no build ID",
		    is_used(summary, image_id(image)) ? "" : ", not needed",
		    state_names[status.state]);
	text_add(text, status.path ? " at " : "");
	text_add_name(text, status.path ? status.path : "", "");
	text_add(text, "\n");
}

void summary_list_binaries(struct text *text, struct json *json, const struct summary *summary,
			   struct images *images, bool all)
{
	if (json)
		json_open(json, "binaries", '[');
	for (uint32_t id = 1; images && id <= images_count(images); id++) {
		struct image *image = images_at(images, id);
		struct build_id build_id = image_build_id(image);
		char buffer[BUILD_ID_TEXT];
		const char *id_text = build_id.size ? build_id_format(&build_id, buffer) : NULL;

		if (!all && !is_used(summary, id))
			continue;
		if (json)
			add_binary_json(json, summary, image, id_text);
		else
			add_binary_line(text, summary, image, id_text);
	}
	if (json)
		json_close(json, "]");
}

static void add_json(struct json *json, const struct summary *summary, enum auxprof_status status,
		     struct images *images)
{
	static const char *const levels[] = {
		[NOTE_HINT] = "hint", [NOTE_WARNING] = "warning", [NOTE_LOSS] = "loss"
	};

	json_open(json, NULL, '{');
	json_string(json, "version", auxprof_version());
	json_unsigned(json, "status", status);
	json_string(json, "error",
		    summary->error.kind == ERROR_NONE ? NULL : summary->error.message);
	json_space(json, "\n");
	stats_add_json(json, &summary->totals);
	json_space(json, "\n");
	summary_list_binaries(NULL, json, summary, images, false);
	json_space(json, "\n");
	json_open(json, "notes", '[');
	array_each(note, &summary->notes.list) {
		json_space(json, "\n ");
		json_open(json, NULL, '{');
		json_string(json, "level", levels[note->level]);
		json_string(json, "code", note->code);
		json_string(json, "message", note->message);
		json_close(json, "}");
	}
	json_close(json, "]");
	json_space(json, "\n");
	json_open(json, "per_input", '[');
	array_each(row, &summary->inputs) {
		json_space(json, "\n ");
		json_open(json, NULL, '{');
		stats_add_json(json, &row->stats);
		json_string(json, "path", row->name);
		json_string(json, "output", row->output);
		json_string(json, "error", row->error);
		json_close(json, "}");
	}
	json_close(json, "]}\n");
}

void evidence_add_text(struct text *text, const struct evidence *evidence)
{
	char percent[EVIDENCE_PERCENT_SIZE];
	double share = evidence_share(evidence);

	if (holds_whole_run(evidence))
		text_add(text, "all of the run");
	else if (share > 0)
		text_printf(text, "about %s of the run", spell_share(share, percent));
	else
		text_add(text, "an unknown part of the run");
}

void stats_add_text(struct text *text, const struct stats *stats)
{
	bool is_partial = stats->evidence.traced && stats->evidence.flags & EVIDENCE_PARTIAL;
	size_t start;

	if (is_partial) {
		text_add(text, "trace of ");
		evidence_add_text(text, &stats->evidence);
		text_add(text, "; ");
	}
	start = text->count;
	if (stats->samples)
		text_printf(text, "%" PRIu64 " samples", stats->samples);
	else if (!stats->evidence.traced && !stats->samples_filtered && !stats->branch_lists)
		text_add(text, "no samples");
	if (stats->samples_filtered)
		text_printf(text,
			    stats->samples ? " (%" PRIu64 " more filtered out)"
					   : "%" PRIu64 " samples filtered out",
			    stats->samples_filtered);
	if (stats->samples_made)
		text_printf(text,
			    text->count > start ? ", and %" PRIu64 " made from trace"
						: "%" PRIu64 " samples made from trace",
			    stats->samples_made);
	if (stats->branch_lists)
		text_printf(text, "%s%" PRIu64 " listed branches, taken or not",
			    text->count > start ? "; " : "", stats->listed_branches);
	if (stats->windows && text->count > start)
		text_add(text, "; ");
	if (stats->windows && !stats->instructions && stats->windows_decoded &&
	    stats->bytes_missing_code + stats->bytes_unmapped + stats->bytes_ambiguous)
		text_printf(text,
			    "%" PRIu64
			    " windows, of which none could be followed without the code that ran",
			    stats->windows);
	else if (stats->windows)
		text_printf(text,
			    "%" PRIu64 " windows: %" PRIu64 " decoded, %" PRIu64 " blank, %" PRIu64
			    " with no sync point, %" PRIu64 " damaged; %" PRIu64
			    " by the native decoder, %" PRIu64 " by OpenCSD",
			    stats->windows, stats->windows_decoded, stats->windows_blank,
			    stats->windows_unsynced, stats->windows_damaged, stats->windows_native,
			    stats->windows_opencsd);
	if (stats->windows_verified)
		text_printf(text, ", %" PRIu64 " verified", stats->windows_verified);
	if (stats->windows || stats->instructions)
		text_printf(text, "; %" PRIu64 " instructions, %" PRIu64 " branches",
			    stats->instructions, stats->branches);
	if (stats->recorded_branches)
		text_printf(text, "; %" PRIu64 " recorded branches", stats->recorded_branches);
	if (stats->evidence.traced && !is_partial) {
		text_add(text, text->count > start ? "; trace of " : "trace of ");
		evidence_add_text(text, &stats->evidence);
	}
	text_add(text, "\n");
}

static void add_line(struct text *text, const char *label, const char *message)
{
	text_printf(text, "auxprof: %s: ", label);
	text_add_name(text, message, "");
	text_add(text, "\n");
}

/* Either the hints or the rest. */
static void add_notes(struct text *text, const struct notes *notes, bool hints,
		      enum auxprof_detail detail)
{
	const char *label = hints ? "note" : "warning";
	ARRAY(size_t) counts = { 0 };
	struct names codes = { 0 };

	array_each(note, &notes->list) {
		uint32_t code;

		if ((note->level == NOTE_HINT) != hints)
			continue;
		if (!names_index(&codes, note->code, &code) ||
		    (code == counts.count && !array_push(&counts, 0))) {
			text->failed = true;
			break;
		}
		if (++counts.items[code] <= NOTES_SHOWN_PER_CODE || detail == AUXPROF_DETAIL_FULL)
			add_line(text, label, note->message);
	}
	for (size_t i = 0; i < counts.count && detail != AUXPROF_DETAIL_FULL; i++)
		if (counts.items[i] > NOTES_SHOWN_PER_CODE)
			text_printf(
				text, "auxprof: %s: %zu more with the code %s; -v prints them\n",
				label, counts.items[i] - NOTES_SHOWN_PER_CODE, names_at(&codes, i));
	array_free(&counts);
	names_free(&codes);
}

static void add_totals(struct text *text, const struct stats *totals)
{
	text_add(text, "auxprof: ");
	if (totals->inputs > 1)
		text_printf(text, "%" PRIu64 " inputs, %" PRIu64 " skipped", totals->inputs,
			    totals->inputs_skipped);
	if (totals->inputs_repeated)
		text_printf(text, ", %" PRIu64 " already counted", totals->inputs_repeated);
	if (totals->inputs > 1 && totals->inputs_resumed)
		text_printf(text, ", %" PRIu64 " already done", totals->inputs_resumed);
	text_add(text, totals->inputs > 1 ? "; " : totals->inputs_resumed ? "already done; " : "");
	stats_add_text(text, totals);
}

static void add_lines(struct text *text, const struct summary *summary, struct images *images,
		      enum auxprof_detail detail)
{

	bool failed = summary->error.kind != ERROR_NONE;

	array_each(row, &summary->inputs) {
		if (row->error && strcmp(row->error, summary->error.message) != 0) {
			add_line(text, "skipped", row->error);
		} else if (!row->error && detail == AUXPROF_DETAIL_FULL) {
			text_add(text, "auxprof: ");
			text_add_name(text, row->name, "");
			text_add(text, ": ");
			stats_add_text(text, &row->stats);
		}
	}
	if (detail == AUXPROF_DETAIL_FULL && images) {
		text_add(text, "auxprof: binaries:\n");
		summary_list_binaries(text, NULL, summary, images, false);
	}
	if (detail >= AUXPROF_DETAIL_NORMAL &&
	    (summary->totals.records || summary->totals.inputs > 1 ||
	     summary->totals.inputs_resumed))
		add_totals(text, &summary->totals);
	add_notes(text, &summary->notes, false, detail);
	if (detail >= AUXPROF_DETAIL_NORMAL && !failed)
		add_notes(text, &summary->notes, true, detail);
	if (failed)
		add_line(text, "error", summary->error.message);
}

void summary_texts_free(struct summary_texts *texts)
{
	text_free(&texts->error);
	text_free(&texts->json);
	for (size_t i = 0; i < COUNT_OF(texts->lines); i++)
		text_free(&texts->lines[i]);
}

static bool end_text(struct text *text)
{
	text_string(text);
	return !text->failed;
}

bool summary_render(struct summary_texts *texts, const struct summary *summary,
		    enum auxprof_status status, struct images *images)
{
	bool rendered;

	summary_texts_free(texts);
	text_add_name(&texts->error, summary->error.message, "");
	add_json(&(struct json){ .text = &texts->json }, summary, status, images);
	rendered = end_text(&texts->error);
	rendered &= end_text(&texts->json);
	for (enum auxprof_detail detail = AUXPROF_DETAIL_PROBLEMS; detail <= AUXPROF_DETAIL_FULL;
	     detail++) {
		add_lines(&texts->lines[detail], summary, images, detail);
		rendered &= end_text(&texts->lines[detail]);
	}
	return rendered;
}
