/* A file for each binary, made in memory, since only then is it known to hold anything. */
#pragma once

#include "analysis/compiler/binary_counts.h"
#include "output/advice.h"

struct made_format {
	const struct format *format;
	const struct consumer *consumer;
	/* Adds nothing to `bytes` if there is nothing to write. False with the output's error set.
	 */
	bool (*make)(void *writer, struct image *image, const struct binary_counts *counts,
		     struct text *bytes);
	const char *(*why_empty)(struct image *image);
};

bool made_files_finish(const struct output *output, const struct made_format *format, void *writer);
