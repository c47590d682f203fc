/* What the files of this folder share. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* progress.c */

struct progress {
	bool visible, drawn;
	double start, last_drawn; /* in seconds */
};

void progress_start(struct progress *progress, bool visible);
int progress_update(void *context, uint64_t done, uint64_t total);
void progress_clear(struct progress *progress);

/* signals.c */

struct signal_policy {
	bool lets_input_end;   /* at the first interrupt: whoever writes to the pipe got it too */
	bool has_many_outputs; /* those that are in place stay, and the rest are abandoned */
	bool writes_to_file;
};

/* Call it before any thread is started. */
void signals_start(struct signal_policy policy);
/* Does not return if a signal is ending the process, which is why the run may have failed. */
void signals_yield(void);
