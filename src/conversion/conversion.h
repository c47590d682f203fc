/* What every entry point of the library sets up, and how it ends. */
#pragma once

#include "base/io/outfile.h"
#include "batch/overwrite.h"
#include "pipeline/pipeline.h"
#include "summary/render.h"

/* What a caller gets back. */
struct auxprof_report {
	struct summary summary;
	struct summary_texts texts;
};

struct conversion {
	const struct auxprof_options *options;
	struct auxprof_report *report;
	struct summary *summary; /* the report's, as is the error */
	struct error *error;
	struct paths inputs;
	struct total_lock lock;
	struct overwrite_check overwrite;
	uint64_t total_bytes;
	struct image_search search;
	struct images *images;
	struct pipeline pipeline;
};

/* Call conversion_end() even if this fails. */
bool conversion_begin(struct conversion *conversion, const struct auxprof_options *options,
		      struct sink sink);
/* A target for all the inputs, without its writer. Free it with target_free(). */
struct target conversion_target(struct conversion *conversion);
/* Takes the inputs through the pipeline, once. Fails, in the target's error, if all are skipped. */
bool conversion_read(struct conversion *conversion, struct target *target);
/* The last step of that, for a target that has been delivered. */
bool conversion_collect(struct conversion *conversion, struct target *target);
/* Asks the caller's function of progress. Not while the pipeline runs. */
bool conversion_check_not_cancelled(struct conversion *conversion, struct error *error);
/* For the commands but convert: checks the options and the name, and opens the output. */
struct outfile *conversion_open_text(struct conversion *conversion, const char *command);
/* Diagnoses, writes --stats and frees everything but the report. */
enum auxprof_status conversion_end(struct conversion *conversion, struct auxprof_report **report);
