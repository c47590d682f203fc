/* What a recording's header does not say, and its first trace does. */
#include "pipeline/feed/feed_internal.h"
#include "profile/counts/strobing.h"

enum {
	/* Some thirty bursts, of which one in three ends where no address filter could end it. */
	SURVEYED_BYTES = 32 << 10,
	BYTES_PER_TIMESTAMP = 64 /* or fewer, for them to be worth decoding */
};

static bool survey_timestamps(struct feed *feed, const struct window *window)
{
	struct survey survey = { 0 };
	bool surveyed;

	if (!window->perf_clock || !unit_has_timestamps(window->unit) ||
	    !plan_may_time_by_timestamps(feed->plan, &feed->pipeline->sink))
		return true;
	surveyed = survey_window(window, &survey);
	if (survey.timestamps.count * BYTES_PER_TIMESTAMP >= window->size)
		plan_for_timestamps(&feed->input->reading.plan);
	array_free(&survey.timestamps);
	return surveyed;
}

/* Drivers from before the kernel had configurations strobe with no word of it in the event. */
static bool survey_strobing(struct feed *feed, struct window *window)
{
	struct decoder *decoder = &feed->worker->decoder;
	struct flow *flow = &feed->batch->flow;
	struct decoded decoded = { 0 };
	struct error error = { 0 };

	window->tasks = feed->input->tasks;
	flow_clear(flow);
	patching_believe(&decoder->patching, &feed->input->kernel_facts.shared);
	graph_enter(&feed->pipeline->graph);
	if (decoder_decode(decoder, window, false, flow, &decoded, &error) &&
	    flow_shows_strobing(flow, &decoded))
		plan_for_strobing(&feed->input->reading.plan);
	graph_leave(&feed->pipeline->graph);
	return error.kind != ERROR_MEMORY;
}

bool feed_survey_trace(struct feed *feed, const struct window *window)
{
	struct input_reading *reading = &feed->input->reading;
	struct window part = *window;
	bool is_first = !reading->surveyed_bytes;

	part.size = MIN(window->handover ? window->handover : window->size,
			SURVEYED_BYTES - reading->surveyed_bytes);
	part.handover = 0;
	reading->surveyed_bytes += part.size;
	return !part.size ||
	       ((!is_first || survey_timestamps(feed, &part)) &&
		(feed->plan->mode != RECORDING_FULL_TRACE ||
		 feed->plan->trace.windows.detail == DETAIL_NONE ||
		 survey_strobing(feed, &part))) ||
	       fail_memory(&reading->error);
}
