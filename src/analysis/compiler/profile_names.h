/* The name under which a compiler looks a function up in a profile. */
#pragma once

#include "analysis/compiler/source_profile.h"
#include "symbol/dwarf/debug_info.h"

struct profile_names {
	struct source_profile *profile;
	struct image *image;
	bool for_gcc;
	struct table numbers, homes, symbols;
};

void profile_names_init(struct profile_names *names, struct source_profile *profile,
			struct image *image, bool for_gcc);
void profile_names_free(struct profile_names *names);
/* Finds the local functions of different files that share a name. All come before any is named. */
void profile_names_meet(struct profile_names *names, const struct source_unit *unit,
			const struct source_scope *function);
/* These return a number among the profile's names. */
uint32_t profile_name_of_scope(struct profile_names *names, const struct source_unit *unit,
			       const struct source_scope *scope);
uint32_t profile_name_of_symbol(struct profile_names *names, const struct source_unit *unit,
				const char *symbol);
/* The same, for a call's target that keeps its suffix. */
uint32_t profile_name_as_it_is(struct profile_names *names, const char *name);
/* Whether Clang split it off a coroutine, which it does after it has read the profile. */
bool scope_resumes_coroutine(const struct source_scope *scope);
