/*
 * An image's DWARF, reduced to what profiles need: for each stretch of code, its line and its chain
 * of inlined calls. A compile unit is read when it is first needed, and is constant from then on.
 * Addresses are ELF virtual addresses. Every function may be called from any thread.
 */
#pragma once

#include "image/image.h"
#include "symbol/dwarf/unit_rows.h"

struct debug_info;

/* NULL if the image has no line tables. */
struct debug_info *image_source(struct image *image);
/* The units that are read from now on get their columns and statements. */
void source_keep_details(struct debug_info *source);
/* Reads the units that hold these addresses on several threads, which makes lookups fast. */
void source_read_ahead(struct debug_info *source, const uint64_t *addresses, size_t count,
		       size_t threads);
/* The row around an address, and its unit. NULL if there is none. */
const struct source_row *source_row_at(struct debug_info *source, uint64_t address,
				       const struct source_unit **unit);
/* The newest GCC among the compilers of its units, by major version, or 0. */
unsigned source_gcc_version(const struct debug_info *source);
/* Why some of the image's debug information could not be read so far, or NULL. */
const char *image_debug_fault(struct image *image);
/* Whether a unit that has been read has only line tables. */
bool source_has_only_lines(const struct debug_info *source);
bool source_has_rust(const struct debug_info *source);
