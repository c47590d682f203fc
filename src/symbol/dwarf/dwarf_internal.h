/* What the files of this folder share. */
#pragma once

#include "base/reader.h"
#include "symbol/dwarf/debug_elf.h"
#include "symbol/dwarf/unit_rows.h"
#include "symbol/symbol_internal.h"

#include <elfutils/libdw.h>

/* line_table.c */

struct line_sections {
	struct reader lines, strings, line_strings;
};

struct line_file {
	const char *name; /* NULL for a number that is not in use */
	uint64_t directory;
};

/* Of several at one address, the last is the instruction's. */
struct line_row {
	uint64_t address;
	uint32_t file; /* a number in `files` plus 1, or 0 where code ends */
	uint32_t line, discriminator;
	uint16_t column;
	bool is_statement;
};

/* Rows [first, end) are of one unbroken piece of code. */
struct row_sequence {
	uint64_t address;
	uint64_t rank; /* of several at one address, the lowest is kept */
	uint64_t first, end;
};

/* A zeroed one is empty. Its strings lie in the sections. */
struct line_table {
	ARRAY(struct line_file)
	directories, files; /* the first directory may be the unit's, as NULL */
	ARRAY(struct line_row) rows;
	ARRAY(struct row_sequence) sequences;
	bool failed; /* memory ran out */
};

/* Addresses come out less `bias`. Returns why the rest could not be read, or NULL. */
const char *line_table_read(struct line_table *table, const struct line_sections *sections,
			    uint64_t offset, uint64_t bias);
/* Only its directories and files. */
const char *line_table_read_files(struct line_table *table, const struct line_sections *sections,
				  uint64_t offset);
/* Puts the rows in order of address, and drops the sequences that overlap an earlier one. */
void line_table_order(struct line_table *table);
void line_table_free(struct line_table *table);

/* dwarf_files.c */

struct split_package {
	struct debug_elf file;
	struct reader index; /* empty if there is no package */
};

struct dwarf_files {
	struct image *image;
	const struct file_stamp *stamp;
	struct debug_elf main, shared; /* dwz moves what binaries have in common to the second */
	struct line_sections line_sections, shared_line_sections;
	struct split_package package;
	struct reader addresses, ranges; /* of `main`, which split units refer to */
	bool detailed;			 /* units are read with their details */
};

struct dwarf_reader {
	Dwarf *main, *shared;
	size_t units; /* read so far: libdw keeps their abbreviations */
};

/*
 * These run inside call_libdw(). False if there is no DWARF, or it is unreadable, which is noted.
 */
bool dwarf_files_open(struct dwarf_files *files, struct image *image, struct dwarf_reader *first);
void dwarf_files_finish_opening(struct dwarf_files *files);
/* One thread at a time may open a reader. */
bool dwarf_reader_open(struct dwarf_reader *reader, const struct dwarf_files *files);
/* NULL on failure. */
Dwarf *dwarf_begin_guarded(Elf *elf);

void dwarf_reader_close(struct dwarf_reader *reader);
void dwarf_files_close(struct dwarf_files *files);
/* Every use of libdw starts here. False if memory ran out, maybe in the middle of `task`. */
bool call_libdw(struct images *images, void (*task)(void *context), void *context);

/* NULL if the attribute is NULL, or no reference. */
Dwarf_Die *die_referred_to(Dwarf_Attribute *attribute, Dwarf_Die *result);
/* An attribute of the entry, or of those that it completes. NULL or 0 if there is none. */
Dwarf_Attribute *die_attribute(Dwarf_Die *die, unsigned name, Dwarf_Attribute *result);
const char *die_string(Dwarf_Die *die, unsigned name);
uint32_t die_number(Dwarf_Die *die, unsigned name);

/* split_unit.c. The opening runs inside call_libdw(). */

/* A zeroed one is closed. */
struct split_unit {
	struct debug_elf file; /* unless the unit is in the package */
	struct section_stand_in *stand_in;
	Elf *view;
	Dwarf *dwarf;
	Dwarf_Die die; /* its ranges lack the skeleton's base address */
};

/* Opens the binary's .dwp file, if there is one with any of these units. */
void split_package_open(struct dwarf_files *files, const uint64_t *ids, size_t count);
/* False if it was not found. It is to be closed all the same. */
bool split_unit_open(struct split_unit *split, const struct dwarf_files *files,
		     Dwarf_Die *skeleton);
void split_unit_close(struct split_unit *split);
const char *die_split_file(Dwarf_Die *skeleton);

/* gcc_marks.c. The line table is in order. */

/* The row that marks the entry of an inlined call. */
struct entry_mark {
	uint64_t address;
	uint64_t view;	/* which of the rows at that address */
	uint64_t scope; /* an index plus 1 */
};

struct scope_marks {
	ARRAY(struct entry_mark) entries;
	struct spans empty; /* the ranges of inlined calls that hold only marks */
};

/* Gives a file and a line to the functions that lack them. */
void marks_find_declarations(struct scope_marks *marks, struct source_unit *unit,
			     const struct line_table *lines);
/* The next steps, once the unit has its rows. */
void declare_coroutine_bodies(struct source_unit *unit);
/* False when memory runs out. */
bool marks_find_statements(struct scope_marks *marks, struct source_unit *unit,
			   const struct line_table *lines);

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
