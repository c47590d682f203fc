/* What a caller gets back from a conversion. */
#pragma once

#include "summary/render.h"

struct auxprof_report {
	struct summary summary;
	struct summary_texts texts;
};

/* NULL when memory runs out. */
struct auxprof_report *outcome_new(void);
