/* For formats that fall back on the samples themselves when a recording has no branches. */
#pragma once

#include "analysis/compiler/sampled_counts.h"
#include "output/binary_files.h"

/* The samples are gathered in the profile's stacks. */
struct plain_samples {
	const struct output *output;
	uint64_t count;
	bool any_branches;
};

#define PLAIN_SAMPLES_WRITER                                                                       \
	.writer_size = sizeof(struct plain_samples), .open = plain_samples_open,                   \
	.sample = plain_samples_add

void plain_samples_open(void *writer, const struct output *output);
bool plain_samples_add(void *writer, const struct sample *sample);
/* Whether there is nothing else to write. Otherwise it reports any that are left out. */
bool plain_samples_are_all(const struct plain_samples *writer);
/* The event of them all. NULL, with the error set, if there are several or memory ran out. */
const struct event *plain_samples_event(const struct output *output);
/* Gathers their places, which the caller frees, and adds each binary that has any. */
bool offer_sampled_binaries(struct binary_files *files, struct weighted_places *places);
