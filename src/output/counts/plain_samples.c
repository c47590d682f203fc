#include "output/counts/plain_samples.h"

#include <inttypes.h>

void plain_samples_open(void *writer, const struct output *output)
{
	((struct plain_samples *)writer)->output = output;
}

bool plain_samples_add(void *opaque, const struct sample *sample)
{
	struct plain_samples *writer = opaque;

	writer->any_branches |= sample->branch_count > 0;
	writer->count++;
	if (!writer->any_branches)
		stacks_add_sample(&writer->output->profile->stacks, sample);
	return true;
}

bool plain_samples_are_all(const struct plain_samples *writer)
{
	const struct profile *profile = writer->output->profile;

	if (!profile->counts.ranges.count && !profile->counts.branches.count &&
	    !profile->counts.failed)
		return profile->stacks.entries.count || profile->stacks.failed;
	if (writer->count && !writer->any_branches)
		notes_add(writer->output->notes, NOTE_LOSS, "plain-samples",
			  "%" PRIu64 " samples of recordings with no branches were left out, since "
			  "they do not add up with the branches of the others",
			  writer->count);
	return false;
}

const struct event *plain_samples_event(const struct output *output)
{
	const struct profile *profile = output->profile;
	const struct table *entries = &profile->stacks.entries;
	const struct event *event = NULL;

	if (profile->stacks.failed)
		return (void)fail_memory(output->error), NULL;
	for (size_t i = 0; i < entries->count; i++) {
		const struct event *own =
			profile->events
				.items[((const struct stack_entry *)table_at(entries, i))->event];

		if (event && own->index != event->index) {
			error_set(output->error, ERROR_USAGE,
				  "the samples of %s and of %s do not add up; choose one with "
				  "--event",
				  event->name, own->name);
			return NULL;
		}
		event = own;
	}
	return event;
}

bool offer_sampled_binaries(struct binary_files *files, struct weighted_places *places)
{
	const struct profile *profile = files->output->profile;

	if (!weighted_places_gather(places, &profile->stacks))
		return fail_memory(files->output->error);
	array_each(own, places) {
		struct image *image = images_at(profile->images, place_image(own->place));

		if ((!files->list.count || array_last(&files->list)->image != image) &&
		    !binary_files_add(files, image, 0))
			return false;
		array_last(&files->list)->heat += own->samples;
	}
	return true;
}
