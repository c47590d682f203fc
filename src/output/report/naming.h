/* What the rows of a report are called, and what its counts mean. */
#pragma once

#include "analysis/report/hot.h"
#include "output/report/numbers.h"

struct naming {
	const char *binary, *function;
	const char *file; /* or NULL */
	uint32_t line;
	bool has_address;
	uint64_t address;
	char placeholder[256];
};

enum naming_depth {
	NAME_FUNCTION,	  /* without reading any debug information */
	NAME_DECLARATION, /* and where the function is declared */
	NAME_LINE,	  /* the real function, but the innermost line */
	NAME_INLINED,	  /* the innermost function and line */
};

void naming_find(struct naming *naming, struct images *images, place_t place,
		 enum naming_depth depth);
const char *view_name(enum view_by by);
/* "instructions", unless the counts are in the unit of another event. */
const char *unit_name(const struct measurement *measurement);
/* A call's targets with the most frequent first, which the caller frees; or NULL. */
struct branch_count *targets_in_order(const struct hot *hot, const struct hot_row *row);
