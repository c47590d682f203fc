/* A compile unit's lines and inlined calls. Addresses are ELF virtual addresses. */
#pragma once

#include "base/array.h"
#include "base/names.h"

/* A function with code of its own, or an inlined call of one. */
struct source_scope {
	const char *name;    /* the linkage name if there is one, else the plain name, else NULL */
	uint32_t caller;     /* the scope that it is inlined into, as an index plus 1, or 0 */
	uint32_t root;	     /* the index of the outermost scope around it */
	uint32_t file, line; /* of the function's declaration */
	uint32_t origin;     /* with `name`, it is the same in all copies and inlined calls of a
				function */
	uint32_t call_file, call_line, call_discriminator;
	uint32_t first_range, range_count; /* of an outermost scope */
	bool is_implicit;		   /* nobody wrote it, as with a default constructor */
	bool line_is_inferred;
};

/* GCC gives no line to these and to closures. Nor to implicit constructors, which have only one. */
static inline bool scope_is_gcc_coroutine(const struct source_scope *scope)
{
	return scope->line_is_inferred && scope->name && strncmp(scope->name, "operator", 8) != 0 &&
	       strncmp(scope->name, "_Z", 2) != 0;
}

/* It holds up to the next row's address. A unit's last row has neither scope nor file. */
struct source_row {
	uint64_t address;
	uint32_t scope; /* the innermost, as an index plus 1, or 0 */
	uint32_t file, line, discriminator;
};

/* Where GCC says that a statement begins. It need not have any code there. */
struct source_statement {
	uint64_t address;
	uint32_t scope, line, discriminator, column;
};

struct source_range {
	uint64_t start, end;
};

struct source_unit {
	ARRAY(struct source_scope) scopes;
	ARRAY(struct source_row) rows;
	ARRAY(struct source_range) ranges;
	/* The details, which only compilers' profiles need. No row then spans two of the table's.
	 */
	ARRAY(uint16_t) columns;		   /* by row */
	ARRAY(struct source_statement) statements; /* by address */
	struct names files;			   /* the first is "" */
	struct names split_names;
	unsigned gcc_version; /* the major one, or 0 if another compiler made it */
	bool has_discriminators;
	bool only_lines; /* it does not say where its functions are declared */
	bool is_go, is_cxx;
};
