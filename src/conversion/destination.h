/* A format's writer for one target, from its opening to the file in place. */
#pragma once

#include "conversion/conversion.h"

struct destination {
	struct conversion *conversion;
	const struct format *format;
	struct target target;
	struct output output;
	bool must_not_change; /* as in the output */
};

/* Set the first three members before. A failure of any of these is in the target's error. */
bool destination_open(struct destination *destination, const char *path);
/* After conversion_collect(). */
bool destination_finish(struct destination *destination);
/* Discards what was not finished, and frees the profile. */
void destination_close(struct destination *destination);

static inline bool writes_directory(const struct format *format,
				    const struct auxprof_options *options)
{
	return format->per_binary && !options->images.binary;
}

/* In each.c. */
bool convert_each(struct conversion *conversion, const struct format *format);
