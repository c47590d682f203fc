/* The progress bar. */
#include "cli/cli_internal.h"

#include <stdio.h>
#include <time.h>

enum {
	BAR_WIDTH = 30
};

static const double redraw_interval = 0.1;

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

void progress_start(struct progress *progress, bool visible)
{
	*progress = (struct progress){ .visible = visible, .start = now(), .last_drawn = now() };
}

int progress_update(void *context, uint64_t done, uint64_t total)
{
	struct progress *progress = context;
	double time = progress->visible ? now() : 0;

	if (progress->visible && done && time - progress->last_drawn >= redraw_interval) {
		double share = (double)done / (double)total,
		       rate = (double)done / (time - progress->start);
		unsigned long left = (unsigned long)((double)(total - done) / rate + 0.5);

		fprintf(stderr, "\r[%-*.*s] %3.0f%%  %.0f MB/s  %lu:%02lu left\033[K", BAR_WIDTH,
			(int)(share * BAR_WIDTH), "##############################", share * 100,
			rate / 1e6, left / 60, left % 60);
		progress->last_drawn = time;
		progress->drawn = true;
	}
	return 0;
}

void progress_clear(struct progress *progress)
{
	if (progress->drawn)
		fputs("\r\033[K", stderr);
	progress->drawn = false;
}
