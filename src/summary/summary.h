/* The account of a conversion: what was read, what was lost and why. Delivery fills it. */
#pragma once

#include "base/notes.h"
#include "decode/listed/listed_flow.h"
#include "summary/stats.h"
#include "window/window.h"

/* A fleet can have thousands of inputs or binaries with one fault. */
enum {
	NOTES_SHOWN_PER_CODE = 10
};

struct input_row {
	const char *name;
	const char *error;  /* why it was skipped, or NULL */
	const char *output; /* under --each */
	uint64_t rank;	    /* for summary_sort_inputs() */
	struct stats stats;
};

/* What was lost for one cause, in one binary or in none. */
struct loss_total {
	uint32_t cause, image;
	uint64_t bytes, windows;
	uint64_t listed_branches;
	uint64_t last_window;
	const char *input; /* where it was first seen */
	uint64_t position, offset, address;
};

struct image_use {
	uint64_t samples;
	bool traced;
	bool stored;	       /* a counts file's stacks need its names */
	bool stored_undecoded; /* it was missing when a counts file was made */
};

struct summary {
	struct error error;

	struct stats totals;
	ARRAY(struct input_row) inputs;
	struct notes notes;
	struct names strings;
	struct table losses;
	ARRAY(struct image_use) images; /* by ID */
	uint64_t windows, windows_over_work_limit;
	const char *opencsd_bug;
	bool has_trace_info, has_untimed_pauses, has_untimed_samples;
};

void summary_init(struct summary *summary);
void summary_free(struct summary *summary);
/* These are false when memory runs out. */
bool summary_add_sample(struct summary *summary, uint32_t image);
bool summary_add_stored(struct summary *summary, uint32_t image, bool needs_names, bool undecoded);
bool summary_add_traced(struct summary *summary, uint32_t image);
bool summary_add_listed_loss(struct summary *summary, const char *input,
			     const struct listed_loss *loss);
bool summary_add_window(struct summary *summary, struct stats *stats, const char *input,
			const struct window *window, const struct flow *flow,
			const struct decoded *decoded);
/* For strobed trace, after summary_add_window(): each burst counts as a window. */
void summary_add_bursts(struct stats *stats, const struct decoded *decoded, size_t bursts);
/* `error` says why the input was skipped, if it was. */
bool summary_add_input(struct summary *summary, const char *name, const struct stats *stats,
		       const struct notes *notes, const struct error *error);
/* As if `part`'s inputs had been added to `summary`. Its hints are taken only if asked for. */
bool summary_merge(struct summary *summary, const struct summary *part, bool hints);
/* Adds a row whose strings it copies. */
bool summary_add_row(struct summary *summary, struct input_row row);
/* Marks the latest input as skipped, for a cause that showed after it was read. */
bool summary_skip_input(struct summary *summary, const char *cause);
/* Puts the rows in the order in which the inputs were named, which is not that of reading. */
void summary_sort_inputs(struct summary *summary);
struct image_use summary_image_use(const struct summary *summary, uint32_t image);
