/* Folded stacks for flame graph tools: "comm;main;work;leaf 1200", sorted. */
#include "base/sort.h"
#include "output/stacks/stacks_internal.h"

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

/* A node's own line, or the lines that extend it. They sort apart, as ' ' and ';' do. */
struct line_group {
	uint32_t rank, parent;
	uint32_t node, extends;
};

struct folded {
	struct stack_view view;
	struct outfile *file;
	struct names names;
	struct table nodes, places;
	ARRAY(uint32_t) frame_names;
	ARRAY(place_t) path;
	ARRAY(struct line_group) groups;
	uint32_t *first_groups; /* by node; plus 1, or 0 */
	bool failed;		/* memory ran out */
};

static void close_writer(void *writer)
{
	struct folded *folded = writer;

	stack_view_free(&folded->view);
	names_free(&folded->names);
	table_free(&folded->nodes);
	table_free(&folded->places);
	array_free(&folded->frame_names);
	array_free(&folded->path);
	array_free(&folded->groups);
	free(folded->first_groups);
}

static void open_writer(void *opaque, const struct output *output)
{
	struct folded *folded = opaque;

	folded->view.output = output;
	folded->file = output->file;
	folded->nodes = TABLE_OF(struct name_node, value);
	folded->places = TABLE_OF(struct named_place, first);
}

static bool add_sample(void *writer, const struct sample *sample)
{
	return stack_view_add(&((struct folded *)writer)->view, sample, &(uint32_t){ 0 });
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
	struct image *image = images_at(folded->view.output->profile->images, place_image(place));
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
	const void *node =
		table_add(&folded->nodes, &(struct name_node){ parent, name, 0 }, &folded->failed);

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

/* The node of the names above the leaf. */
static uint32_t fold_callers(struct folded *folded, const struct stack_row *row)
{
	const struct profile *profile = folded->view.output->profile;
	const struct thread_name *thread =
		row->thread ? table_at(&profile->stacks.threads, row->thread - 1U) : NULL;
	struct caller_cursor cursor = callers_of(&folded->view.rows, row);
	place_t callee = row->leaf;
	uint32_t node = 0;

	folded->path.count = 0;
	for (uint32_t number; (number = next_caller(&cursor));) {
		place_t return_place = stacks_node(cursor.stacks, number)->return_place;

		folded->failed |= !array_push(&folded->path,
					      place_of_call(profile->images, return_place, callee));
		callee = return_place;
	}
	if (thread && thread->comm && *thread->comm)
		node = child(folded, 0, name_index(folded, thread->comm));
	if (row->cut)
		node = child(folded, node, name_index(folded, CUT_FRAME_NAME));
	for (size_t i = folded->path.count; i-- > 0;)
		node = extend(folded, node, folded->path.items[i]);
	return node;
}

static void fold_rows(struct folded *folded)
{
	const struct stack_rows *rows = &folded->view.rows;
	uint32_t callers = 0, leaf;

	array_each(row, &rows->list) {
		if (row == rows->list.items || row->thread != row[-1].thread ||
		    !rows_share_callers(rows, row, row - 1))
			callers = fold_callers(folded, row);
		if (!(leaf = extend(folded, callers, row->leaf)))
			return;
		/* Samples with no period weigh the same. */
		node_at(folded, leaf)->value += MAX(row->value, row->samples);
	}
}

/* A line has one number, so one event is written. */
static void leave_out_other_events(struct stack_view *view)
{
	array_each(event, &view->output->profile->events) {
		struct event_amount *amount = &view->amounts[(*event)->index];

		if (*event == view->shown || !amount->present)
			continue;
		amount->present = false;
		notes_add(
			view->output->notes, amount->samples ? NOTE_WARNING : NOTE_HINT,
			"event-left-out",
			"folded stacks hold one event, here %s; to see %s, select it with --event, "
			"or use -f pprof",
			view->shown->name, (*event)->name);
	}
}

/* The numbers are twice a name's index, plus 1 if a ';' follows it and not a ' '. */
static int by_spelling(const void *a, const void *b, void *names)
{
	uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;
	const char *p = names_at(names, x / 2), *q = names_at(names, y / 2);
	int order;

	for (; *p && *p == *q; p++)
		q++;
	order = (uint8_t)(*p ? *p : " ;"[x % 2]) - (uint8_t)(*q ? *q : " ;"[y % 2]);
	return order ? order : (*p != 0) - (*q != 0);
}

/* Sorting the lines themselves would need them all in memory. */
static void sort_groups(struct folded *folded)
{
	size_t count = 2 * names_count(&folded->names);
	uint32_t *order = calloc(2 * count + 1, sizeof(*order)), *ranks = order + count;

	folded->first_groups = calloc(folded->nodes.count + 1, sizeof(uint32_t));
	folded->failed |= !order || !folded->first_groups;
	for (uint32_t i = 0; !folded->failed && i < count; i++)
		order[i] = i;
	if (!folded->failed)
		qsort_r(order, count, sizeof(*order), by_spelling, &folded->names);
	for (uint32_t i = 0; !folded->failed && i < count; i++)
		ranks[order[i]] = i;
	for (uint32_t number = (uint32_t)folded->nodes.count; number && !folded->failed; number--) {
		const struct name_node *node = node_at(folded, number);

		folded->first_groups[node->parent] = 1;
		for (uint32_t extends = 0; extends < 2; extends++)
			if (extends ? folded->first_groups[number] : node->value)
				folded->failed |= !array_push(
					&folded->groups,
					(struct line_group){ ranks[2 * node->name + extends],
							     node->parent, number, extends });
	}
	free(order);
	array_sort_by_key(&folded->groups, node);
	for (size_t i = folded->groups.count; !folded->failed && i > 0; i--)
		folded->first_groups[folded->groups.items[i - 1].parent] = (uint32_t)i;
}

static bool is_last_of_parent(const struct folded *folded, size_t index)
{
	const struct line_group *group = &folded->groups.items[index];

	return group == array_last(&folded->groups) || group[1].parent != group->parent;
}

static bool write_lines(struct folded *folded)
{
	struct open_group {
		size_t index, prefix_size;
	} at = { 0, 0 };
	ARRAY(struct open_group) open = { 0 };
	const struct line_group *groups = folded->groups.items;
	struct text line = { 0 };
	bool written = true;

	while (written && !line.failed && at.index < folded->groups.count) {
		const struct line_group *group = &groups[at.index];

		line.count = at.prefix_size;
		text_add(&line, names_at(&folded->names, node_at(folded, group->node)->name));
		text_add(&line, group->extends ? ";" : " ");
		if (group->extends) {
			line.failed |= !array_push(&open, at);
			at = (struct open_group){ folded->first_groups[group->node] - 1,
						  line.count };
			continue;
		}
		text_add_decimal(&line, node_at(folded, group->node)->value);
		text_add(&line, "\n");
		text_add_bytes(outfile_text(folded->file), text_string(&line), line.count);
		written = outfile_drain(folded->file);
		while (is_last_of_parent(folded, at.index) && open.count)
			at = open.items[--open.count];
		at.index = is_last_of_parent(folded, at.index) ? SIZE_MAX : at.index + 1;
	}
	folded->failed |= line.failed;
	array_free(&open);
	text_free(&line);
	return written;
}

static bool finish(void *writer)
{
	struct folded *folded = writer;
	const struct output *output = folded->view.output;

	if (!stack_view_choose(&folded->view))
		return false;
	leave_out_other_events(&folded->view);
	folded->view.rows.by_line = true;
	if (!stack_view_build_rows(&folded->view))
		return false;
	fold_rows(folded);
	sort_groups(folded);
	return (folded->failed || write_lines(folded)) &&
	       (!folded->failed || fail_memory(output->error)) &&
	       images_check(output->profile->images, output->error) && outfile_commit(folded->file);
}

#define FOLDED_WRITER                                                                              \
	.extension = ".folded", .writer_size = sizeof(struct folded), .one_file = true,            \
	.open = open_writer, .sample = add_sample, .finish = finish, .close = close_writer

const struct format folded_format = { "folded", .needs = STACK_VIEW_NEEDS,
				      .variant = &folded_trace_format, FOLDED_WRITER };
const struct format folded_trace_format = { "folded --basis trace",
					    .needs = STACK_VIEW_NEEDS | NEEDS_WINDOW_STACKS,
					    FOLDED_WRITER };
