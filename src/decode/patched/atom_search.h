/*
 * Follows a string of atoms through code that may have been patched. At a site whose fact is not
 * known it tries both versions. The version that ran always fits the trace, and the other seldom
 * does: it takes a jump as not taken, or meets an indirect branch too early or too late. So what
 * all the ways that fit have in common is true.
 */
#pragma once

#include "decode/flow.h"

enum {
	MAX_ASSUMPTIONS = 32,
	OPEN_CALLS = 16,
};

enum string_end {
	STRING_CUT,	     /* the trace stops, or says no more about it */
	STRING_TO_ADDRESS,   /* the target of its last branch, or else where the flow then is */
	STRING_TO_EXCEPTION, /* which comes at the address, before any other branch */
	STRING_LISTED,	     /* most likely with an indirect branch, whose target is not known */
};

/* The atoms from one address of the trace to the next. */
struct atom_string {
	uint64_t start, end_address;
	uint64_t returns_to;  /* from a call that it ends with, if later trace has shown that */
	const uint8_t *atoms; /* the oldest is bit 0 of the first byte */
	size_t count;
	uint64_t repeats; /* of a listed one, if the list's other addresses are to vouch for it */
	enum string_end end;
};

/* The trace unit's return stack if it has one, and else the calls that have not returned. */
struct open_calls {
	uint64_t returns[OPEN_CALLS];
	unsigned top, count;
	bool complete; /* there are none below these */
};

/* In place of a return address that is not known. The rest of it is the caller's. */
enum {
	UNKNOWN_RETURN = 1
};

enum link_kind {
	LINK_UNRESOLVED,
	LINK_NEAR,
	LINK_BY_STUB,
	LINK_NEAR_OR_BY_STUB,
};

/* Where a module's branch to another image goes. */
struct import_link {
	enum link_kind kind;
	uint64_t target;
};

struct code_source {
	/* False where there is no code. */
	bool (*locate)(void *context, uint64_t address, struct image **image, uint64_t *offset);
	struct import_link (*link)(void *context, uint64_t address, uint64_t import);
	/* How often the trace gives the address. */
	uint64_t (*times_seen)(void *context, uint64_t address);
	void *context;
};

struct fact_list {
	struct known_fact items[MAX_ASSUMPTIONS];
	size_t count;
};

enum way_end {
	WAY_FITS,
	WAY_FITS_OUT_OF_CODE, /* as far as there is code */
	WAY_UNDECIDED,
	WAY_REFUTED,
};

struct findings {
	size_t ways;		    /* that fit */
	size_t likely_ways;	    /* those of them with the fewest surprises */
	struct fact_list certain;   /* what all of them assume */
	struct fact_list likely;    /* what the likely ones do */
	struct fact_list consulted; /* the facts that were known, and were used */
	struct open_calls calls;    /* afterwards */
	struct fact_list first;	    /* of the likely ways, the one that is patched least */
	uint64_t unknown_return;    /* the one that they all end with, or 0 */
	bool ends_in_call;	    /* all of them, with an indirect one */
	bool calls_differ;	    /* that they leave open */
	bool branches_differ;	    /* between those, and not only barriers */
};

/* The code from an address on, or one site. */
struct code_step {
	uint64_t address, target;
	const struct patch *site;
	uint32_t instructions;
	uint8_t kind;
};

/* Set the members up to `waits`, and zero the rest. */
struct atom_search {
	struct code_source source;
	struct table *long_blocks;
	struct code_step *steps; /* a cache of 2^`step_bits`, which starts zeroed */
	unsigned step_bits;
	struct facts *facts; /* it is left as it was */
	bool has_return_stack;
	enum fact_value waits; /* whether WFI and WFE have atoms */

	struct findings findings;
	ARRAY(struct run) runs; /* of atom_search_follow() */
	bool failed;		/* memory ran out */
};

/* Call it when addresses may have come to mean other code. */
void atom_search_forget(struct atom_search *search);
/* The result lasts until the next search. */
const struct findings *atom_search_explain(struct atom_search *search,
					   const struct atom_string *string,
					   const struct open_calls *calls);
/*
 * For a string that the trace has `repeats` times, and that several ways fit when all else is
 * learnt. Adds to the facts what the code's purpose and the trace's other addresses tell.
 */
void atom_search_break_tie(struct atom_search *search, const struct atom_string *string,
			   uint64_t repeats);
void atom_search_believe(struct atom_search *search, const struct fact_list *list);
/*
 * After a string has not been explained: the known facts that may be wrong. One that must
 * be wrong has its right value, and the others are unknown. None if nothing explains the string.
 */
struct fact_list atom_search_suspects(struct atom_search *search, const struct atom_string *string,
				      const struct open_calls *calls);
/*
 * Fills in `runs` as far as the known facts decide the way, and says how many atoms are in them.
 * Addresses must be places.
 */
enum way_end atom_search_follow(struct atom_search *search, const struct atom_string *string,
				size_t *atoms);
