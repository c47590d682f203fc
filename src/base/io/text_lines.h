/* The lines of a text file, however its editor ended and padded them. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

enum {
	TEXT_LINE_LIMIT = 1 << 16 /* the rest of a longer line is dropped */
};

/* Set the first two members, and zero the rest. */
struct text_lines {
	FILE *file;
	char *line;    /* room for TEXT_LINE_LIMIT bytes */
	size_t breaks; /* the line feeds so far */
	bool has_nul;  /* the latest line is cut short by a NUL byte */
};

/* The next line that is not blank, without blanks at its ends. NULL at the end or on an error. */
char *text_lines_next(struct text_lines *lines);
