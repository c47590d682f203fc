/* Unpacks zstd that is all in memory, and need not state its size. */
#pragma once

#include "base/reader.h"
#include "base/text.h"

bool is_zstd(struct reader bytes);
/*
 * Replaces `out` with as much as can be unpacked. Returns what is wrong with the rest, as a phrase,
 * or NULL. If memory runs out, `out` has failed.
 */
const char *unzstd(struct reader packed, size_t limit, struct text *out);
