/* Which perf-PID.map names a process's generated code. These are for the reader alone. */
#pragma once

#include "image/image.h"

struct perf_maps;

/* Whether there is a file under that very ID. */
bool images_have_perf_map(struct images *images, int32_t pid);
/*
 * In a container, a process names its map after an ID that no record has. If it has none under its
 * own, this is the only other map with code in the memory at [start, end); or else NULL.
 */
const char *images_guess_perf_map(struct images *images, int32_t pid, uint64_t start, uint64_t end);

/* For the image's own files. */
void image_find_perf_map(struct image *image);
void perf_maps_free(struct perf_maps *maps);
