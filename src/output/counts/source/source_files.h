/* What the formats of a source profile share: -f clang and -f gcc. */
#pragma once

#include "analysis/compiler/count_summary.h"
#include "analysis/compiler/listing.h"
#include "output/counts/count_lines.h"
#include "output/counts/plain_samples.h"

/* Like made_files_finish(), with counts that are estimated if there are only plain samples. */
bool source_files_finish(struct plain_samples *writer, const struct made_format *format);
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
