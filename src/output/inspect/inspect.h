/* `info` and `dump`: writers that look at the pipeline's stages rather than at a profile. */
#pragma once

#include "base/io/outfile.h"
#include "pipeline/pipeline.h"

struct inspection {
	struct outfile *file;
	struct target *target;
	const struct filter *filter;
	bool json;
	/* Takes the inputs through the pipeline, to the target's writer. */
	bool (*read)(void *context, struct target *target);
	void *context;
};

struct inspector {
	struct sink sink;
	bool (*write)(const struct inspection *inspection);
};

extern const struct inspector info_inspector, dump_inspector;
