/* A file for each binary, made in memory, since only then is it known to hold anything. */
#pragma once

#include "analysis/compiler/binary_counts.h"
#include "analysis/compiler/count_summary.h"
#include "analysis/compiler/listing.h"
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

/* For the formats of a source profile. */
const char *source_profile_why_empty(struct image *image);
/*
 * Reports what it could not hold, and has `write` add it unless it is empty. Frees it. False with
 * the output's error set.
 */
bool source_profile_write(const struct output *output, struct image *image,
			  struct source_profile *profile, struct text *bytes,
			  void (*write)(const void *context, const struct source_listing *listing,
					const struct source_summary *summary, struct text *bytes),
			  const void *context);
/* Little-endian. */
void add_u32(struct text *bytes, uint32_t value);
void add_u64(struct text *bytes, uint64_t value);
