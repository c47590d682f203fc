/* --list-inputs: what a program needs to share a conversion out among several. */
#pragma once

#include "base/io/outfile.h"
#include "batch/input_paths.h"

/* An input that cannot be read has no recordings: converting it says why. */
bool paths_list(const struct paths *paths, enum input_listing listing, struct error *error);
