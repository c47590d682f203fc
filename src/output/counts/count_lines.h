/* The counts of each binary as sorted lines of text: what bolt, autofdo and llvm share. */
#pragma once

#include "analysis/compiler/binary_counts.h"
#include "output/advice.h"

enum line_kind {
	LINE_BRANCH,
	LINE_RANGE,
	LINE_ENTERED_RANGE, /* entered by a return or from another binary */
	LINE_KINDS
};

struct count_line {
	uint64_t from, to;	      /* 0 is outside the binary */
	uint64_t count, mispredicted; /* whole numbers, once they reach a format */
};

enum {
	PREFIX_SIZE = 130, /* a build ID of 64 bytes, a colon and a NUL */
	LONGEST_LINE = 96 + 2 * PREFIX_SIZE
};

/* What goes before each address of a binary. */
struct address_prefix {
	char text[PREFIX_SIZE];
	size_t length;
};

/* The lines of one kind for one binary, in the order of their addresses. */
struct line_section {
	const struct line_format *format;
	const struct address_prefix *prefix;
	enum line_kind kind;
	ARRAY(struct count_line) lines;
};

enum address_base {
	BASE_VIRTUAL,
	BASE_FILE_OFFSET,
	BASE_FIRST_LOAD,
};

struct line_format {
	const struct consumer *consumer;
	enum address_base base;
	/* Returns get no line, and the ranges that follow them are told from the others. */
	bool implicit_returns;
	void (*find_prefix)(struct image *image, struct address_prefix *prefix); /* optional */
	/* Writes a line into reserved room, and returns its end. */
	char *(*put)(char *at, enum line_kind kind, const struct count_line *line,
		     const struct address_prefix *prefix);
	bool (*write)(struct outfile *file, const struct line_section sections[LINE_KINDS]);
	const struct obstacle *caveat; /* an optional warning that rules no binary out */
};

bool count_lines_finish(const struct output *output, const struct line_format *format);

bool count_lines_write(struct outfile *file, const struct line_section *section);
/* AutoFDO's layout: the number of ranges, the ranges, `between`, and the same for branches. */
bool count_lines_write_sections(struct outfile *file,
				const struct line_section sections[LINE_KINDS],
				const char *between);
/* A line of that layout. */
char *count_lines_put(char *at, enum line_kind kind, const struct count_line *line,
		      const struct address_prefix *prefix);
/* Adds each binary that has counts. */
bool offer_counted_binaries(struct binary_files *files);
/* Fails if the profile's counts are incomplete or have overflowed. */
bool counts_are_sound(const struct output *output);

/* made_files.c */

struct made_format {
	const struct consumer *consumer;
	/* Adds nothing to `bytes` if there is nothing to write. False with the output's error set.
	 */
	bool (*make)(void *writer, struct image *image, const struct binary_counts *counts,
		     struct text *bytes);
	const char *(*why_empty)(struct image *image);
};

bool made_files_finish(const struct output *output, const struct made_format *format, void *writer);
