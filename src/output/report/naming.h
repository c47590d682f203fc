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
	NAME_OWN_LINE,	  /* the real function, and its own line */
	NAME_LINE,	  /* the real function, but the innermost line */
	NAME_INLINED,	  /* the innermost function and line */
};

void naming_find(struct naming *naming, struct images *images, place_t place,
		 enum naming_depth depth);
const char *view_name(enum view_by by);
/* Where a row of that view is, and what it is called. */
void naming_of_row(struct naming *naming, const struct hot *hot, enum view_by by,
		   const struct hot_row *row, enum naming_depth function_depth);
/* Of its column: "Count", unless the report has two. It accepts NULL. */
const char *heading_of(const struct measurement *measurement, const struct measured *measured);
/* Such as "counted in full trace". */
const char *source_of(const struct measurement *measurement, const struct measured *measured,
		      char buffer[static 2 * NUMBER_SIZE]);
/* A call's targets with the most frequent first, which the caller frees; or NULL. */
struct branch_count *targets_in_order(const struct hot *hot, const struct hot_row *row);
