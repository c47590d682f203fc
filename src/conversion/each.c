/* --each: one output for each input. Small ones are finished on several threads at once. */
#include "conversion/destination.h"

#include "batch/resume.h"
#include "pipeline/pipeline.h"

#include <errno.h>
#include <sys/stat.h>

/* One input and its output, from when the reader comes to it until it is in the summary. */
struct item {
	struct destination destination;
	size_t index;
	uint64_t last_change; /* as in a resumable */
	struct summary summary;
	bool ended;
};

struct each {
	struct conversion *conversion;
	const struct format *format;
	struct paths outputs;
	pthread_mutex_t lock; /* for the rest, and the conversion's summary */
	struct item **items;
	size_t begun, summarised;
};

static struct item *item_of(struct target *target)
{
	return (struct item *)((char *)target - offsetof(struct item, destination.target));
}

static struct resumable resumable_of(const struct each *each, const struct item *item)
{
	return (struct resumable){ item->destination.target.paths[0],
				   each->outputs.list.items[item->index],
				   writes_directory(each->format, each->conversion->options),
				   each->conversion->images, item->last_change };
}

static bool is_done_already(const struct each *each, const struct item *item)
{
	struct resumable resumable = resumable_of(each, item);

	return each->conversion->options->resume && resume_is_up_to_date(&resumable);
}

static bool finish_writing(void *destination)
{
	return destination_finish(destination);
}

/* Moves the items that have ended into the conversion's summary, in the order of the inputs. */
static bool summarise(struct each *each, struct item *ended, struct error *error)
{
	bool merged = true;

	pthread_mutex_lock(&each->lock);
	ended->ended = true;
	for (struct item *item;
	     each->summarised < each->begun && (item = each->items[each->summarised])->ended;
	     each->summarised++) {
		/* One example of the next step is enough. */
		merged &= summary_merge(each->conversion->summary, &item->summary, !item->index);
		summary_free(&item->summary);
		free(item);
	}
	pthread_mutex_unlock(&each->lock);
	return merged || fail_memory(error);
}

static struct item *begin_item(struct each *each)
{
	struct item *item = calloc(1, sizeof(*item));

	if (!item)
		return NULL;
	item->index = each->begun;
	summary_init(&item->summary);
	item->destination = (struct destination){ each->conversion, each->format,
						  .target = conversion_target(each->conversion) };
	item->destination.target.paths += item->index;
	item->destination.target.path_count = 1;
	item->last_change = resume_last_change(item->destination.target.paths[0]);
	item->destination.target.summary = &item->summary;
	item->destination.target.error = &item->summary.error;
	pthread_mutex_lock(&each->lock);
	each->items[each->begun++] = item;
	pthread_mutex_unlock(&each->lock);
	return item;
}

static struct target *next_target(void *context, struct error *error)
{
	struct each *each = context;

	while (each->begun < each->outputs.list.count) {
		struct item *item = begin_item(each);

		if (item && !is_done_already(each, item))
			return &item->destination.target;
		if (!item ||
		    !summary_add_row(
			    &item->summary,
			    (struct input_row){ .name = item->destination.target.paths[0],
						.output = each->outputs.list.items[item->index],
						.stats = { .inputs = 1, .inputs_resumed = 1 } }))
			(void)fail_memory(error);
		if (error->kind != ERROR_NONE || !summarise(each, item, error))
			break;
	}
	return NULL;
}

static bool begin_target(void *context, struct target *target)
{
	const struct each *each = context;
	struct item *item = item_of(target);

	return destination_open(&item->destination, each->outputs.list.items[item->index]);
}

static bool note_output(struct summary *summary, const char *output)
{
	array_each(row, &summary->inputs)
		if (!(row->output = names_intern(&summary->strings, output)))
			return false;
	return true;
}

static bool note_skipped(struct summary *summary, const char *input)
{
	const char *message = summary->error.message;
	char cause[2 * sizeof(summary->error.message)];
	bool is_named = strstr(message, input);

	snprintf(cause, sizeof(cause), "%s%s%s", is_named ? "" : input, is_named ? "" : ": ",
		 message);
	return array_last(&summary->inputs)->error || summary_skip_input(summary, cause);
}

/* An input that gives nothing is skipped. Any other failure would befall the rest too. */
static bool end_target(void *context, struct target *target, struct error *error)
{
	struct each *each = context;
	struct item *item = item_of(target);
	const struct error *cause = target->error;
	struct resumable resumable = resumable_of(each, item);
	bool written = conversion_collect(each->conversion, target) &&
		       resume_write(&resumable, target, finish_writing, &item->destination);

	destination_close(&item->destination);
	if (!written && cause->kind != ERROR_INPUT && cause->kind != ERROR_EMPTY)
		error_set(error, cause->kind, "%s", cause->message);
	else if (written ? !note_output(&item->summary, each->outputs.list.items[item->index])
			 : !note_skipped(&item->summary, target->paths[0]))
		(void)fail_memory(error);
	return summarise(each, item, error) && error->kind == ERROR_NONE;
}

static bool prepare_outputs(struct each *each)
{
	const struct conversion *conversion = each->conversion;
	const char *directory = conversion->options->output;

	if (!paths_name_outputs(&conversion->inputs, directory,
				writes_directory(each->format, conversion->options)
					? ""
					: each->format->extension,
				&each->outputs, conversion->error))
		return false;
	if (!check_writable(directory, true, conversion->error) ||
	    !overwrite_check_output(&conversion->overwrite, directory, NULL, false,
				    conversion->error))
		return false;
	if (mkdir(directory, 0777) != 0 && errno != EEXIST)
		return fail(conversion->error, ERROR_OUTPUT, "cannot make the directory %s: %m",
			    directory);
	array_each(output, &each->outputs.list)
		if (!overwrite_check_output(&conversion->overwrite, *output,
					    writes_directory(each->format, conversion->options)
						    ? each->format->extension
						    : NULL,
					    false, conversion->error))
			return false;
	each->items = calloc(each->outputs.list.count, sizeof(struct item *));
	return each->items || fail_memory(conversion->error);
}

bool convert_each(struct conversion *conversion, const struct format *format)
{
	struct each each = { conversion, format, .lock = PTHREAD_MUTEX_INITIALIZER };
	const struct stats *totals = &conversion->summary->totals;
	bool converted;

	images_hold_names(conversion->images);
	conversion->pipeline.targets =
		(struct targets){ next_target, begin_target, end_target, &each };
	converted =
		prepare_outputs(&each) && schedule_run(&conversion->pipeline, conversion->error);
	conversion->pipeline.targets = (struct targets){ 0 };
	/* After a failure, some have not ended. */
	while (each.summarised < each.begun) {
		destination_close(&each.items[each.summarised]->destination);
		summarise(&each, each.items[each.summarised], conversion->error);
	}
	free(each.items);
	paths_free(&each.outputs);
	return converted && (totals->inputs_skipped < totals->inputs ||
			     fail(conversion->error, ERROR_INPUT, "no input could be converted"));
}
