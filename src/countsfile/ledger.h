/*
 * Which recordings a result holds, so that each is counted once. An input offers all of its
 * recordings, and is counted only if none of them is held already. Counts cannot be taken apart
 * again, so an input that has both held and new ones fails the result, unless later inputs bring
 * all the new ones.
 */
#pragma once

#include "base/notes.h"
#include "perf/input/fingerprint.h"

struct recording_id {
	struct fingerprint bytes;
	/* The hash of the filters that chose from it, above that of --binary. Each is 0 if unset.
	 */
	uint64_t selection;
};

/* No file has this selection. In the ledger it says that some part of the recording is held. */
#define SELECTION_ANY_PART UINT64_MAX

/* Inputs go by their index plus 1. */
struct holding {
	struct recording_id id;
	uint32_t input;
	uint32_t awaited_by; /* an earlier input that was left out although it has this one */
};

struct ledger_input {
	const char *name;
	enum {
		INPUT_UNUSED,
		INPUT_COUNTED,
		INPUT_REPEATED,
		INPUT_OVERLAPPING
	} state;
	uint32_t shares_with; /* the input that holds one of its recordings */
	uint32_t parts_with;  /* one that holds another part of one */
	bool has_new, is_counts_file, is_old_file;
};

/* A zeroed one is empty. It is the reader's, and delivery's while a counts file is delivered. */
struct ledger {
	bool takes_repeats; /* for those who look at inputs, and add nothing up */
	const char *binary; /* --binary, or NULL */

	struct table holdings;
	ARRAY(struct ledger_input) inputs;
	struct names names;
	uint8_t *beginnings; /* a bit for each of the first `indexed` holdings */
	size_t indexed;
	struct error failure; /* for ledger_close() to report */

	ARRAY(uint32_t) empty_inputs; /* delivery's: they gave nothing, and may be added again */
};

/* The functions after this one are about the input that it begins. */
bool ledger_begin(struct ledger *ledger, const char *name, struct error *error);
bool ledger_offer(struct ledger *ledger, const struct recording_id *id, struct error *error);
/* After its last offer. True if the input is to be left out. */
bool ledger_is_repeat(struct ledger *ledger);
/* Its counts have been added. */
void ledger_accept(struct ledger *ledger);

/* False only if no recording that is held begins so. */
bool ledger_may_hold(struct ledger *ledger, uint64_t beginning);
/* After the last input: says what was left out, and fails if that has lost a recording. */
bool ledger_close(struct ledger *ledger, struct notes *notes, struct error *error);
/* What a counts file of the result holds, in order. The ledger can then only be freed. */
size_t ledger_list(struct ledger *ledger, const struct holding **list);
void ledger_free(struct ledger *ledger);
