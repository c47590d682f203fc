/* The strings, mappings, locations and functions that a pprof file's samples refer to. */
#pragma once

#include "base/io/outfile.h"
#include "base/names.h"
#include "image/image.h"
#include "profile.pb-c.h"

/* The place of the frame that begins a cut stack. */
#define CUT_PLACE UINT64_MAX

/* Everything is numbered in the order of its first use, which no worker's timing affects. */
struct pprof_tables {
	struct images *images;
	struct names strings;
	struct table string_cache, locations, functions, mappings;
	bool failed; /* memory ran out */
};

void pprof_tables_init(struct pprof_tables *tables, struct images *images);
void pprof_tables_free(struct pprof_tables *tables);
/* The index of a name, which must stay in place as long as the tables do. */
uint32_t pprof_string(struct pprof_tables *tables, const char *name);
uint32_t pprof_location(struct pprof_tables *tables, place_t place);

/* Symbolizes the locations and writes all four tables. False if the file failed. */
bool pprof_tables_write(struct pprof_tables *tables, struct outfile *file);
/* Adds some fields of the profile to the file. */
bool pprof_write_piece(struct outfile *file, const Pprof__Profile *piece);
/* Adds a kind of value to the samples. */
bool pprof_write_type(struct pprof_tables *tables, struct outfile *file, const char *name,
		      const char *unit, bool is_period);
