/* The progress bar, and Ctrl-C: both reach the library through its progress callback. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress {
	bool visible, drawn;
	double start, last_drawn; /* in seconds */
};

/* Also catches the signals that should end a conversion without leaving a partial output. */
void progress_start(struct progress *progress, bool visible);
int progress_update(void *context, uint64_t done, uint64_t total);
void progress_clear(struct progress *progress);
/* If a signal was caught, ends the process with it, so that a shell loop ends too. */
void progress_pass_signal_on(void);
