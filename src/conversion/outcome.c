#include "conversion/outcome.h"

struct auxprof_report *outcome_new(void)
{
	struct auxprof_report *report = calloc(1, sizeof(*report));

	if (report)
		summary_init(&report->summary);
	return report;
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
