/* What the files of this folder share. */
#pragma once

#include "base/reader.h"
#include "symbol/dwarf/debug_elf.h"
#include "symbol/dwarf/unit_rows.h"
#include "symbol/spans.h"

#include <elfutils/libdw.h>

/* line_table.c */

struct line_sections {
	struct reader lines, strings, line_strings;
};

struct line_file {
	const char *name; /* NULL for a number that is not in use */
	uint64_t directory;
};

/* A zeroed one is empty. Its strings lie in the sections. */
struct line_table {
	ARRAY(struct line_file)
	directories, files; /* the first directory may be the unit's, as NULL */
	/* In order of address. A file is a number in `files` plus 1, or 0 where code ends. */
	ARRAY(struct source_row) rows;
	bool failed; /* memory ran out */
};

/* Addresses come out less `bias`. Returns why the rest could not be read, or NULL. */
const char *line_table_read(struct line_table *table, const struct line_sections *sections,
			    uint64_t offset, uint64_t bias);
void line_table_free(struct line_table *table);

/* dwarf_files.c */

struct dwarf_files {
	struct image *image;
	const struct file_stamp *stamp;
	struct debug_elf main, shared; /* dwz moves what binaries have in common to the second */
	struct line_sections line_sections;
};

struct dwarf_reader {
	Dwarf *main, *shared;
	size_t units; /* read so far: libdw keeps their abbreviations, and their .dwo files */
};

/* These run inside call_libdw(). False if there is no DWARF, or it is unreadable, which is noted.
 */
bool dwarf_files_open(struct dwarf_files *files, struct image *image, struct dwarf_reader *first);
/* Ends the opening. The descriptor is kept only for split DWARF, which libdw finds by its path. */
void dwarf_files_finish_opening(struct dwarf_files *files, bool split);
/* One thread at a time may open a reader. */
bool dwarf_reader_open(struct dwarf_reader *reader, const struct dwarf_files *files);
/* The unit of a skeleton's .dwo file. False if it was not found. */
bool dwarf_split_unit(const struct dwarf_files *files, Dwarf_Die *skeleton, Dwarf_Die *unit);

void dwarf_reader_close(struct dwarf_reader *reader);
void dwarf_files_close(struct dwarf_files *files);
/* Every use of libdw starts here. False if memory ran out, maybe in the middle of `task`. */
bool call_libdw(struct images *images, void (*task)(void *context), void *context);

/* An attribute of the entry, or of those that it completes. NULL or 0 if there is none. */
const char *die_string(Dwarf_Die *die, unsigned name);
uint32_t die_number(Dwarf_Die *die, unsigned name);
const char *die_split_file(Dwarf_Die *skeleton);

/* compile_unit.c */

/*
 * `unit` is zeroed, and `offset` is that of the unit's entry. What cannot be read is noted and left
 * out. False if memory ran out, after which the reader is only fit to be closed.
 */
bool source_unit_read(struct source_unit *unit, const struct dwarf_files *files,
		      struct dwarf_reader *reader, Dwarf_Off offset);
void source_unit_free(struct source_unit *unit);

/* Adds the code of an entry. False when memory runs out. */
bool die_add_spans(Dwarf_Die *die, const struct image *image, struct spans *spans, uint32_t value);
/* From a unit's entry: the major version, or 0 if another compiler made it. */
unsigned die_gcc_version(Dwarf_Die *unit);
