/* Folded stacks for flame graph tools: "comm;main;work;leaf 1200", sorted. */
#include "base/io/outfile.h"
#include "output/stacks/stacks_internal.h"
#include "output/writer.h"
#include "symbol/symbols.h"

/* A stack of names. Node n is entry n - 1 of its table; 0 is the empty stack. */
struct name_node {
	uint32_t parent, name;
	uint64_t value;
};

/* The names at a place, outermost first: a part of `frame_names`. */
struct named_place {
	place_t place;
	uint32_t first, count;
};

struct event_total {
	uint64_t value, samples;
	bool exact; /* it counts the instructions of full trace */
};

struct folded {
	const struct output *output;
	struct outfile *file;
	struct partial_stacks partial;
	struct stacks samples;
	struct names names;
	struct table nodes, places;
	ARRAY(uint32_t) frame_names;
	ARRAY(place_t) path;
	ARRAY(uint32_t) line;
	bool failed; /* memory ran out */
};

static void close_writer(void *writer)
{
	struct folded *folded = writer;

	outfile_close(folded->file);
	stacks_free(&folded->samples);
	names_free(&folded->names);
	table_free(&folded->nodes);
	table_free(&folded->places);
	array_free(&folded->frame_names);
	array_free(&folded->path);
	array_free(&folded->line);
	free(folded);
}

static void *open_writer(const struct output *output)
{
	struct folded *folded = calloc(1, sizeof(*folded));

	if (!folded) {
		(void)fail_memory(output->error);
		return NULL;
	}
	folded->output = output;
	stacks_init(&folded->samples);
	folded->nodes = TABLE_OF(struct name_node, value);
	folded->places = TABLE_OF(struct named_place, first);
	folded->file = outfile_open(output->path, 0, output->error);
	if (folded->file)
		return folded;
	close_writer(folded);
	return NULL;
}

static bool add_sample(void *writer, const struct sample *sample)
{
	struct folded *folded = writer;
	struct stacks *stacks = &folded->samples;
	/* Only its name is written, so threads that share one share their entries. */
	struct thread_name thread = { .comm = sample->thread.comm };
	struct stack_entry entry = { .leaf = sample->leaf.place,
				     .instructions = 1,
				     .event = sample->event->index,
				     .thread = stacks_thread(stacks, &thread),
				     .value = MAX(sample->period, 1),
				     .samples = 1 };

	partial_stacks_count(&folded->partial, sample, true);
	for (size_t i = sample->caller_count; i-- > 0;)
		entry.node = stacks_child(stacks, entry.node, sample->callers[i].place);
	stacks_add(stacks, &entry);
	return !stacks->failed || fail_memory(folded->output->error);
}

static uint32_t name_index(struct folded *folded, const char *name)
{
	struct text safe = { 0 };
	uint32_t index = 0;

	text_add_name(&safe, name, ";");
	folded->failed |= safe.failed || !names_index(&folded->names, text_string(&safe), &index);
	text_free(&safe);
	return index;
}

static void add_frame_name(struct folded *folded, const char *name)
{
	uint32_t index = name_index(folded, name);

	folded->failed |= !array_push(&folded->frame_names, index);
}

static struct named_place names_of(struct folded *folded, place_t place)
{
	struct image *image = images_at(folded->output->profile->images, place_image(place));
	struct named_place *named = table_intern(&folded->places, &place);
	const struct source_frame *frames = NULL;
	char buffer[256];
	size_t count;

	folded->failed |= !named;
	if (!named || named->count)
		return named ? *named : (struct named_place){ 0 };
	named->first = (uint32_t)folded->frame_names.count;
	count = image ? image_frames(image, place_offset(place), &frames) : 0;
	if (!count)
		add_frame_name(folded, image_placeholder(image, buffer));
	while (count--)
		add_frame_name(folded, frames[count].name);
	named->count = (uint32_t)folded->frame_names.count - named->first;
	return *named;
}

static uint32_t child(struct folded *folded, uint32_t parent, uint32_t name)
{
	const void *node = table_intern(&folded->nodes, &(struct name_node){ parent, name, 0 });

	folded->failed |= !node;
	return node ? table_index(&folded->nodes, node) + 1 : 0;
}

static uint32_t extend(struct folded *folded, uint32_t node, place_t place)
{
	struct named_place named = names_of(folded, place);

	for (uint32_t i = 0; i < named.count; i++)
		node = child(folded, node, folded->frame_names.items[named.first + i]);
	return node;
}

static struct name_node *node_at(const struct folded *folded, uint32_t number)
{
	return table_at(&folded->nodes, number - 1);
}

static void fold_entry(struct folded *folded, const struct stacks *stacks,
		       const struct stack_entry *entry)
{
	const struct thread_name *thread =
		entry->thread ? table_at(&stacks->threads, entry->thread - 1) : NULL;
	place_t place = entry->leaf;
	uint32_t callers = 0;

	folded->path.count = 0;
	for (uint32_t number = entry->node, left = stacks_depth(stacks, number); left; left--) {
		const struct stack_node *node = stacks_node(stacks, number);

		place = place_of_call(folded->output->profile->images, node->return_place, place);
		folded->failed |= !array_push(&folded->path, place);
		number = node->parent;
	}
	if (thread && thread->comm && *thread->comm)
		callers = child(folded, 0, name_index(folded, thread->comm));
	for (size_t i = folded->path.count; i-- > 0;)
		callers = extend(folded, callers, folded->path.items[i]);
	for (uint64_t i = 0, step = stack_entry_step(entry, folded->output->profile->images);
	     i < entry->instructions && !folded->failed; i++) {
		uint32_t leaf = extend(folded, callers, entry->leaf + step * i);

		if (leaf)
			node_at(folded, leaf)->value += entry->value;
	}
}

static void fold_stacks(struct folded *folded, const struct stacks *stacks, uint32_t event)
{
	for (size_t i = 0; i < stacks->entries.count && !folded->failed; i++) {
		const struct stack_entry *entry = table_at(&stacks->entries, i);

		if (entry->event == event && entry->value)
			fold_entry(folded, stacks, entry);
	}
}

static void total_events(const struct stacks *stacks, struct event_total *totals)
{
	for (size_t i = 0; i < stacks->entries.count; i++) {
		const struct stack_entry *entry = table_at(&stacks->entries, i);

		totals[entry->event].value += entry->value;
		totals[entry->event].samples += entry->samples;
		totals[entry->event].exact |= entry->value && !entry->samples;
	}
}

/* A line has one number, so one event is written: full trace, or else the most sampled. */
static bool choose_event(const struct folded *folded, uint32_t *chosen)
{
	const struct output *output = folded->output;
	const struct profile *profile = output->profile;
	struct event_total *totals = calloc(profile->events.count + 1, sizeof(*totals));
	const struct event_total *best = totals;
	bool found;

	if (!totals)
		return fail_memory(output->error);
	total_events(&profile->stacks, totals);
	total_events(&folded->samples, totals);
	for (const struct event_total *own = totals; own < totals + profile->events.count; own++)
		if (own->exact != best->exact ? own->exact : own->samples > best->samples)
			best = own;
	*chosen = (uint32_t)(best - totals);
	found = best->value > 0;
	for (size_t i = 0; found && i < profile->events.count; i++)
		if (i != *chosen && totals[i].value)
			notes_add(
				output->notes, NOTE_WARNING, "event-left-out",
				"folded stacks hold one event, here %s; to see %s, select it with "
				"--event, or use -f pprof",
				profile->events.items[*chosen]->name,
				profile->events.items[i]->name);
	free(totals);
	return found || fail(output->error, ERROR_EMPTY,
			     "there are no samples and no decoded instructions to write");
}

static void add_line(struct folded *folded, uint32_t leaf, struct text *text)
{
	folded->line.count = 0;
	for (uint32_t number = leaf; number; number = node_at(folded, number)->parent)
		folded->failed |= !array_push(&folded->line, node_at(folded, number)->name);
	for (size_t i = folded->line.count; i-- > 0;) {
		text_add(text, names_at(&folded->names, folded->line.items[i]));
		text_add(text, i ? ";" : " ");
	}
	text_add_decimal(text, node_at(folded, leaf)->value);
	text_add_bytes(text, "\n", sizeof("\n"));
}

static int by_text(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool write_lines(struct folded *folded)
{
	ARRAY(const char *) lines = { 0 };
	struct text text = { 0 };
	bool written;

	for (uint32_t number = 1; number <= folded->nodes.count && !folded->failed; number++)
		if (node_at(folded, number)->value)
			add_line(folded, number, &text);
	folded->failed |= text.failed;
	for (size_t at = 0; at < text.count && !folded->failed; at += strlen(text.items + at) + 1)
		folded->failed |= !array_push(&lines, text.items + at);
	array_sort(&lines, by_text);
	written = !folded->failed || fail_memory(folded->output->error);
	for (size_t i = 0; written && i < lines.count; i++) {
		text_add(outfile_text(folded->file), lines.items[i]);
		written = outfile_drain(folded->file);
	}
	array_free(&lines);
	text_free(&text);
	return written;
}

static bool finish(void *writer)
{
	struct folded *folded = writer;
	const struct output *output = folded->output;
	uint32_t event;

	if (!choose_event(folded, &event))
		return false;
	fold_stacks(folded, &output->profile->stacks, event);
	fold_stacks(folded, &folded->samples, event);
	partial_stacks_tell(&folded->partial, output->notes);
	return write_lines(folded) && images_check(output->profile->images, output->error) &&
	       outfile_commit(folded->file);
}

const struct format folded_format = {
	.name = "folded",
	.extension = ".folded",
	.variant = &folded_trace_format,
	.needs = NEEDS_TRACE_STACKS | NEEDS_CALLERS | NEEDS_DEEP_CALLERS,
	.open = open_writer,
	.sample = add_sample,
	.finish = finish,
	.close = close_writer,
};
