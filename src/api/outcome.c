/* The entry points that read a report, and the one that gives up all outputs. */
#include "base/io/drafts.h"
#include "conversion/conversion.h"

int auxprof_abandon_outputs(int even_if_written)
{
	return drafts_abandon(even_if_written);
}

void auxprof_report_free(struct auxprof_report *report)
{
	if (!report)
		return;
	summary_free(&report->summary);
	summary_texts_free(&report->texts);
	free(report);
}

const char *auxprof_report_error(const struct auxprof_report *report)
{
	return report->summary.error.kind == ERROR_NONE ? NULL
	       : report->texts.error.failed		? "out of memory"
							: report->texts.error.items;
}

enum auxprof_error_kind auxprof_report_error_kind(const struct auxprof_report *report)
{
	return (enum auxprof_error_kind)report->summary.error.kind;
}

size_t auxprof_report_note_count(const struct auxprof_report *report)
{
	return report->summary.notes.list.count;
}

static struct note note_at(const struct auxprof_report *report, size_t index)
{
	return index < auxprof_report_note_count(report) ? report->summary.notes.list.items[index]
							 : (struct note){ 0 };
}

enum auxprof_note_level auxprof_report_note_level(const struct auxprof_report *report, size_t index)
{
	return (enum auxprof_note_level)note_at(report, index).level;
}

const char *auxprof_report_note_code(const struct auxprof_report *report, size_t index)
{
	return note_at(report, index).code;
}

const char *auxprof_report_note_message(const struct auxprof_report *report, size_t index)
{
	return note_at(report, index).message;
}

const char *auxprof_report_summary(const struct auxprof_report *report, enum auxprof_detail detail)
{
	const struct text *text = &report->texts.lines[MIN((unsigned)detail, AUXPROF_DETAIL_FULL)];

	return text->failed ? "auxprof: error: out of memory\n" : text->items ? text->items : "";
}

const char *auxprof_report_json(const struct auxprof_report *report)
{
	return report->texts.json.failed ? "{}\n" : report->texts.json.items;
}

uint64_t auxprof_report_count(const struct auxprof_report *report, const char *name)
{
#define MATCH(stat)                                                                                \
	if (strcmp(name, #stat) == 0)                                                              \
		return report->summary.totals.stat;
	FOR_EACH_STAT(MATCH)
#undef MATCH
	return 0;
}
