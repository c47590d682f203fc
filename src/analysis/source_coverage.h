/* How often each line, function and branch of the source ran, including those that never did. */
#pragma once

#include "analysis/coverage.h"
#include "base/names.h"

/* Counts are in units of COUNT_ONE. A file is an index in `files`. */
struct covered_line {
	uint64_t file, line;
	uint64_t count;
};

struct covered_function {
	uint64_t file;
	uint64_t name; /* in the debug information, as an index in `symbols` */
	uint64_t line, calls;
	uint64_t symbol; /* the same plus 1, if it has one: a static function's name is not mangled
			  */
};

/* One conditional branch instruction. */
struct covered_branch {
	uint64_t file, line;
	uint64_t order;
	uint64_t not_taken, taken;
};

/* A zeroed one is empty. Once it is finished, each list is sorted, and has no key twice. */
struct source_coverage {
	struct names files; /* with no "." or ".." in them */
	struct names symbols;
	ARRAY(struct covered_line) lines;
	ARRAY(struct covered_function) functions;
	ARRAY(struct covered_branch) branches;
	bool failed; /* memory ran out */
};

/* Adds all the code of a binary that has line tables. `spans` are those of the counts. */
void source_coverage_add(struct source_coverage *covered, struct images *images,
			 struct image *image, const struct counts *counts,
			 const struct coverage *spans, size_t threads);
/* Adds up what several binaries, or several copies of a function, say of one line. */
void source_coverage_finish(struct source_coverage *covered);
void source_coverage_free(struct source_coverage *covered);
