/* Takes inputs through the pipeline into measurements: one of them all, or one for each of two. */
#pragma once

#include "analysis/report/measurement.h"
#include "conversion/conversion.h"

struct measuring {
	struct conversion conversion;
	struct auxprof_options options;
	struct target targets[2];
	struct measurement measurements[2];
	size_t count, given;
};

/* Call measuring_end() even if this fails. `command` is for messages. */
bool measuring_begin(struct measuring *measuring, const struct auxprof_options *options,
		     const char *command, size_t groups);
/* `count` is 1, or 2 if there are two inputs. Fails if a measurement would be empty. */
bool measuring_read(struct measuring *measuring, size_t count);
enum auxprof_status measuring_end(struct measuring *measuring, struct auxprof_report **report);
