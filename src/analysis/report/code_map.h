/* Divides the code that ran among rows: binaries, functions or source lines. */
#pragma once

#include "analysis/coverage.h"
#include "analysis/report/view.h"
#include "symbol/symbols.h"

struct code_part {
	place_t start, end;
	uint32_t row;
};

struct code_row {
	/* A function's start, or the hottest instruction of a line. Else the first that ran. */
	place_t place;
	uint64_t peak;			  /* the count of that hottest instruction */
	const struct function *function;  /* or NULL */
	const struct source_frame *frame; /* the innermost one of a line, or NULL */
};

/* A zeroed one is empty. */
struct code_map {
	ARRAY(struct code_part) parts; /* in order, and only in the binaries that are selected */
	ARRAY(struct code_row) rows;
};

struct code_division {
	enum view_by by;	/* function, line or binary */
	bool lines_by_function; /* a line that several functions share has a row for each */
	size_t threads;
};

/* False when memory runs out. */
bool code_map_build(struct code_map *map, const struct coverage *coverage, struct images *images,
		    struct code_division division);
/* The instructions in each row, which the caller frees; NULL when memory runs out. */
double *code_map_sum(const struct code_map *map, const struct coverage *coverage);
/* The row that holds a place, or UINT32_MAX. */
uint32_t code_map_row(const struct code_map *map, place_t place);
void code_map_free(struct code_map *map);

/* An order that does not depend on the order of inputs. */
int place_compare(struct images *images, place_t a, place_t b);
/* Whether --binary leaves the place in. */
bool place_is_selected(struct images *images, place_t place);
