/* The summary as text and as JSON. */
#pragma once

#include "auxprof.h"
#include "base/json.h"
#include "summary/summary.h"

/* A zeroed one is empty. */
struct summary_texts {
	struct text error, json, lines[AUXPROF_DETAIL_FULL + 1];
};

/* `images` may be NULL. False when memory runs out. */
bool summary_render(struct summary_texts *texts, const struct summary *summary,
		    enum auxprof_status status, struct images *images);
void summary_texts_free(struct summary_texts *texts);
void stats_add_json(struct json *json, const struct stats *stats);
void stats_add_text(struct text *text, const struct stats *stats);
/* Lists the binaries that ran, or `all` that were mapped: as JSON, unless that is NULL. */
void summary_list_binaries(struct text *text, struct json *json, const struct summary *summary,
			   struct images *images, bool all);

/* How much of the run was traced, such as "about 6.3% of the run". */
void evidence_add_text(struct text *text, const struct evidence *evidence);
