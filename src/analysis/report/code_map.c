#include "analysis/report/code_map.h"

#include "base/names.h"
#include "base/parallel.h"

enum {
	SPANS_PER_TASK = 4096
};

/* Code that belongs to one row. */
struct finding {
	place_t start, end;
	struct code_row row;
};

struct naming_task {
	ARRAY(struct finding) findings;
	bool failed;
};

struct name_search {
	const struct coverage *coverage;
	struct images *images;
	struct code_division division;
	struct naming_task *tasks;
};

struct row_key {
	uint32_t image, line;
	const void *file, *function;
};

struct known_name {
	const char *given, *interned;
};

struct row_finder {
	struct table keys, known;
	struct names names;
};

bool place_is_selected(struct images *images, place_t place)
{
	struct image *image = images_at(images, place_image(place));

	return !image || image_selected(image);
}

static void add_finding(struct naming_task *task, struct finding found)
{
	struct finding *last = task->findings.count ? array_last(&task->findings) : NULL;

	if (last && last->row.function == found.row.function &&
	    last->row.frame == found.row.frame &&
	    place_image(last->start) == place_image(found.start)) {
		last->end = found.end;
		if (found.row.frame && found.row.peak > last->row.peak)
			last->row = found.row;
	} else {
		task->failed |= !array_push(&task->findings, found);
	}
}

/* Narrows it to its first function or line. */
static void narrow(const struct name_search *search, struct image *image, struct finding *found)
{
	uint64_t offset = place_offset(found->start);
	const struct function *function = found->row.function = image_function(image, offset);
	bool by_line = search->division.by == VIEW_LINE;
	const struct source_frame *frames;

	if (function) {
		found->row.place = found->start - (offset - function->start);
		found->end =
			MIN(found->end, found->start + (MAX(function->end, offset + 1) - offset));
	}
	if ((function && !by_line) || !image_code(image, offset).size)
		return;
	found->end = MIN(found->end, found->start + image_isa(image)->size);
	if (by_line && image_frames(image, offset, &frames) && *frames->file) {
		found->row.frame = frames;
		found->row.place = found->start;
	}
}

static void search_spans(void *context, size_t index)
{
	const struct name_search *search = context;
	size_t end = MIN((index + 1) * SPANS_PER_TASK, search->coverage->spans.count);
	struct naming_task task = { 0 };
	struct image *image = NULL;
	uint32_t id = UINT32_MAX;
	bool selected = false;

	for (size_t i = index * SPANS_PER_TASK; i < end; i++) {
		const struct counted_span *span = &search->coverage->spans.items[i];

		if (place_image(span->start) != id) {
			id = place_image(span->start);
			image = images_at(search->images, id);
			selected = place_is_selected(search->images, span->start);
		}
		for (place_t at = span->start; selected && at < span->end;) {
			struct finding found = { at,
						 span->end,
						 { .place = at, .peak = span->count } };

			if (image && search->division.by != VIEW_BINARY)
				narrow(search, image, &found);
			add_finding(&task, found);
			at = found.end;
		}
	}
	search->tasks[index] = task;
}

/* Each compile unit has its own copy of a name. NULL when memory runs out. */
static const char *one_copy(struct row_finder *finder, const char *name)
{
	struct known_name *known = table_intern(&finder->known, &name);

	if (known && !known->interned)
		known->interned = names_intern(&finder->names, name);
	return known ? known->interned : NULL;
}

static bool add_part(struct code_map *map, struct row_finder *finder, const struct finding *found,
		     bool lines_by_function)
{
	const struct source_frame *frame = found->row.frame;
	struct row_key key = { place_image(found->start), .function = found->row.function };
	const void *entry;
	uint32_t row;

	if (frame) {
		key.line = frame->line;
		key.file = one_copy(finder, frame->file);
		key.function = lines_by_function ? one_copy(finder, frame->name) : key.file;
	}
	if ((frame && !(key.file && key.function)) || !(entry = table_intern(&finder->keys, &key)))
		return false;
	row = table_index(&finder->keys, entry);
	if (row == map->rows.count && !array_push(&map->rows, found->row))
		return false;
	if (frame && found->row.peak > map->rows.items[row].peak)
		map->rows.items[row] = found->row;
	return array_push(&map->parts, (struct code_part){ found->start, found->end, row });
}

bool code_map_build(struct code_map *map, const struct coverage *coverage, struct images *images,
		    struct code_division division)
{
	size_t count = coverage->spans.count / SPANS_PER_TASK + 1;
	struct name_search search = { coverage, images, division,
				      calloc(count, sizeof(struct naming_task)) };
	struct row_finder finder = { SET_OF(struct row_key), TABLE_OF(struct known_name, interned),
				     .names = { .table = { 0 } } };
	bool built = true;

	if (!search.tasks)
		return false;
	parallel_for(division.threads, count, search_spans, &search);
	for (struct naming_task *task = search.tasks; task < search.tasks + count; task++) {
		built = built && !task->failed;
		array_each(found, &task->findings)
			built = built && add_part(map, &finder, found, division.lines_by_function);
		array_free(&task->findings);
	}
	free(search.tasks);
	table_free(&finder.keys);
	table_free(&finder.known);
	names_free(&finder.names);
	return built;
}

double *code_map_sum(const struct code_map *map, const struct coverage *coverage)
{
	double *sums = calloc(map->rows.count + 1, sizeof(*sums));
	size_t at = 0;

	for (size_t i = 0; sums && i < map->parts.count; i++) {
		const struct code_part *part = &map->parts.items[i];

		sums[part->row] += coverage_sum(coverage, &at, part->start, part->end);
	}
	return sums;
}

uint32_t code_map_row(const struct code_map *map, place_t place)
{
	size_t at = array_search(part, &map->parts, part->end <= place);

	return at < map->parts.count && map->parts.items[at].start <= place
		       ? map->parts.items[at].row
		       : UINT32_MAX;
}

void code_map_free(struct code_map *map)
{
	array_free(&map->parts);
	array_free(&map->rows);
}

int place_compare(struct images *images, place_t a, place_t b)
{
	if (place_image(a) && place_image(b) && place_image(a) != place_image(b))
		return image_compare(images_at(images, place_image(a)),
				     images_at(images, place_image(b)));
	return ORDER(a, b);
}
