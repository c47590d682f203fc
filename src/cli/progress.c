#include "cli/progress.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

enum {
	BAR_WIDTH = 30
};

static const double redraw_interval = 0.1;
static atomic_int caught_signal;

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void catch_signal(int number)
{
	caught_signal = number;
}

void progress_start(struct progress *progress, bool visible)
{
	static const int signals[] = { SIGINT, SIGTERM, SIGHUP };

	*progress = (struct progress){ .visible = visible, .start = now(), .last_drawn = now() };
	for (size_t i = 0; i < sizeof(signals) / sizeof(signals[0]); i++) {
		struct sigaction old;

		/* Under nohup, SIGHUP stays ignored. A second signal ends the process at once. */
		if (sigaction(signals[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
			sigaction(signals[i],
				  &(struct sigaction){ .sa_handler = catch_signal,
						       .sa_flags = (int)SA_RESETHAND },
				  NULL);
	}
	/* A file size limit is then an error like a full disk. */
	signal(SIGXFSZ, SIG_IGN);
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
	return caught_signal;
}

void progress_clear(struct progress *progress)
{
	if (progress->drawn)
		fputs("\r\033[K", stderr);
	progress->drawn = false;
}

void progress_pass_signal_on(void)
{
	if (caught_signal)
		raise(caught_signal);
}
