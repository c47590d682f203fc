/* auxprof_read_samples(): a sink whose writer is the caller's function. */
#include "api/location.h"
#include "conversion/conversion.h"
#include "summary/diagnosis.h"
#include "symbol/symbols.h"

struct auxprof_sample {
	const struct sample *inner;
	struct images *images;
	/* Room for those of the IP, the callers and both ends of the branches. */
	struct auxprof_location *locations;
};

struct listener {
	auxprof_sample_fn *function;
	void *context;
	struct images *images;
	ARRAY(struct auxprof_location) locations;
	struct error error;
	bool stopped;
};

static bool pass_sample(void *writer, const struct sample *sample)
{
	struct listener *listener = writer;

	if (!array_reserve(&listener->locations,
			   1 + sample->caller_count + 2 * sample->branch_count))
		return fail_memory(&listener->error);
	listener->stopped = listener->function(
		listener->context,
		&(struct auxprof_sample){ sample, listener->images, listener->locations.items });
	return !listener->stopped ||
	       fail(&listener->error, ERROR_CANCELLED, "stopped by the caller");
}

enum auxprof_status auxprof_read_samples(const struct auxprof_options *options,
					 auxprof_sample_fn *function, void *context,
					 struct auxprof_report **report)
{
	static const struct sink sink = { .name = "samples",
					  .needs = NEEDS_CALLERS | NEEDS_BRANCHES |
						   NEEDS_TRACE_SAMPLES | NEEDS_TIME_ORDER,
					  .sample = pass_sample };
	struct listener listener = { .function = function, .context = context };
	struct conversion conversion;

	if (conversion_begin(&conversion, options, sink)) {
		struct target target = conversion_target(&conversion);
		const char *cause;

		listener.images = conversion.images;
		target.writer = &listener;
		target.error = &listener.error;
		if (conversion_read(&conversion, &target) &&
		    (cause = summary_explain_empty(conversion.summary, &options->settings,
						   sink.needs)))
			error_set(&listener.error, ERROR_EMPTY, "there are no samples: %s", cause);
		if (!listener.stopped)
			*conversion.error = listener.error;
		target_free(&target);
		array_free(&listener.locations);
	}
	return conversion_end(&conversion, report);
}

const char *auxprof_sample_comm(const struct auxprof_sample *sample)
{
	return sample->inner->thread.comm;
}

const char *auxprof_sample_event(const struct auxprof_sample *sample)
{
	return sample->inner->event->name;
}

int32_t auxprof_sample_pid(const struct auxprof_sample *sample)
{
	return sample->inner->thread.pid;
}

int32_t auxprof_sample_tid(const struct auxprof_sample *sample)
{
	return sample->inner->thread.tid;
}

int32_t auxprof_sample_cpu(const struct auxprof_sample *sample)
{
	return sample->inner->cpu;
}

int auxprof_sample_time(const struct auxprof_sample *sample, uint64_t *nanoseconds)
{
	if (sample->inner->has_time)
		*nanoseconds = sample->inner->time;
	return sample->inner->has_time;
}

uint64_t auxprof_sample_period(const struct auxprof_sample *sample)
{
	return sample->inner->period;
}

uint64_t auxprof_sample_ip(const struct auxprof_sample *sample)
{
	return sample->inner->ip.runtime;
}

size_t auxprof_sample_caller_count(const struct auxprof_sample *sample)
{
	return sample->inner->caller_count;
}

uint64_t auxprof_sample_caller(const struct auxprof_sample *sample, size_t index)
{
	return index < sample->inner->caller_count ? sample->inner->callers[index].runtime : 0;
}

size_t auxprof_sample_branch_count(const struct auxprof_sample *sample)
{
	return sample->inner->branch_count;
}

uint64_t auxprof_sample_branch_from(const struct auxprof_sample *sample, size_t index)
{
	return index < sample->inner->branch_count ? sample->inner->branches[index].from.runtime
						   : 0;
}

uint64_t auxprof_sample_branch_to(const struct auxprof_sample *sample, size_t index)
{
	return index < sample->inner->branch_count ? sample->inner->branches[index].to.runtime : 0;
}

static const struct auxprof_location *locate(const struct auxprof_sample *sample, size_t slot,
					     place_t place)
{
	sample->locations[slot] = location_of(sample->images, place);
	return location_or_null(&sample->locations[slot]);
}

const struct auxprof_location *auxprof_sample_ip_location(const struct auxprof_sample *sample)
{
	return locate(sample, 0, sample->inner->ip.place);
}

const struct auxprof_location *auxprof_sample_caller_location(const struct auxprof_sample *sample,
							      size_t index)
{
	const struct sample *inner = sample->inner;

	if (index >= inner->caller_count)
		return NULL;
	return locate(sample, 1 + index,
		      place_of_call(sample->images, inner->callers[index].place,
				    index ? inner->callers[index - 1].place : inner->leaf.place));
}

const struct auxprof_location *
auxprof_sample_branch_from_location(const struct auxprof_sample *sample, size_t index)
{
	const struct sample *inner = sample->inner;

	return index < inner->branch_count ? locate(sample, 1 + inner->caller_count + 2 * index,
						    inner->branches[index].from.place)
					   : NULL;
}

const struct auxprof_location *
auxprof_sample_branch_to_location(const struct auxprof_sample *sample, size_t index)
{
	const struct sample *inner = sample->inner;

	return index < inner->branch_count ? locate(sample, 2 + inner->caller_count + 2 * index,
						    inner->branches[index].to.place)
					   : NULL;
}
