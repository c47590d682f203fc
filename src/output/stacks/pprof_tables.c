#include "output/stacks/pprof_tables.h"

#include "analysis/stacks/stack_rows.h"

enum {
	PAGE_SIZE = 4096,
	NO_SEGMENT = -1,
};

struct cached_string {
	uint64_t pointer;
	uint32_t index;
};

struct function_key {
	uint32_t name, symbol, file, start_line;
};

struct listed_mapping {
	uint32_t image;
	int32_t segment;
	bool has_functions, has_lines;
};

/* Room for the lines of one location. */
struct line_buffer {
	ARRAY(Pprof__Line) lines;
	ARRAY(Pprof__Line *) pointers;
};

static uint32_t copy_string(struct pprof_tables *tables, const char *name)
{
	struct text safe = { 0 };
	uint32_t index = 0;

	text_add_name(&safe, name, "");
	tables->failed |= safe.failed || !names_index(&tables->strings, text_string(&safe), &index);
	text_free(&safe);
	return index;
}

void pprof_tables_init(struct pprof_tables *tables, struct images *images)
{
	*tables =
		(struct pprof_tables){ .images = images,
				       .string_cache = TABLE_OF(struct cached_string, index),
				       .locations = SET_OF(place_t),
				       .functions = SET_OF(struct function_key),
				       .mappings = TABLE_OF(struct listed_mapping, has_functions) };
	copy_string(tables, "");
}

void pprof_tables_free(struct pprof_tables *tables)
{
	names_free(&tables->strings);
	table_free(&tables->string_cache);
	table_free(&tables->locations);
	table_free(&tables->functions);
	table_free(&tables->mappings);
}

uint32_t pprof_string(struct pprof_tables *tables, const char *name)
{
	struct cached_string *cached;

	if (!name || !*name)
		return 0;
	cached = table_add(&tables->string_cache, &(uint64_t){ (uintptr_t)name }, &tables->failed);
	if (cached && !cached->index)
		cached->index = copy_string(tables, name);
	return cached ? cached->index : 0;
}

uint32_t pprof_location(struct pprof_tables *tables, place_t place)
{
	return table_number(&tables->locations, &place, &tables->failed);
}

bool pprof_write_piece(struct outfile *file, const Pprof__Profile *piece)
{
	struct text *text = outfile_text(file);
	char *at = text_reserve(text, pprof__profile__get_packed_size(piece));

	if (at)
		text->count += pprof__profile__pack(piece, (uint8_t *)at);
	return outfile_drain(file);
}

/*
 * Addresses are the ELF file's, and a mapping is one of its segments, so that both are the same in
 * every recording and pprof can merge them. Without the file, addresses are offsets.
 */
static struct listed_mapping *locate(struct pprof_tables *tables, struct image *image,
				     uint64_t offset, Pprof__Location *location)
{
	struct listed_mapping key = { .image = image_id(image), .segment = NO_SEGMENT };
	const struct image_segment *segments;
	size_t count = image_segments(image, &segments);

	location->address = offset;
	for (size_t i = 0; i < count; i++) {
		if (offset - segments[i].offset < segments[i].size) {
			key.segment = (int32_t)i;
			location->address = segments[i].address + (offset - segments[i].offset);
		}
	}
	location->mapping_id = table_number(&tables->mappings, &key, &tables->failed);
	return location->mapping_id ? table_at(&tables->mappings, location->mapping_id - 1) : NULL;
}

static void set_lines(struct pprof_tables *tables, const struct source_frame *frames, size_t count,
		      struct line_buffer *buffer, Pprof__Location *location)
{
	if (!array_reserve(&buffer->lines, count) || !array_reserve(&buffer->pointers, count)) {
		tables->failed = true;
		return;
	}
	for (size_t i = 0; i < count; i++) {
		Pprof__Line *line = buffer->pointers.items[i] = &buffer->lines.items[i];
		struct function_key key;

		key.name = pprof_string(tables, frames[i].name);
		key.symbol = pprof_string(tables, frames[i].symbol);
		key.file = pprof_string(tables, frames[i].file);
		key.start_line = frames[i].function_line;
		*line = (Pprof__Line)PPROF__LINE__INIT;
		line->function_id = table_number(&tables->functions, &key, &tables->failed);
		line->line = frames[i].line;
	}
	location->lines = buffer->pointers.items;
	location->n_lines = count;
}

static bool write_location(struct pprof_tables *tables, uint32_t id, struct line_buffer *buffer,
			   struct outfile *file)
{
	static const struct source_frame unknown = { .name = "[unknown]" },
					 cut = { .name = CUT_FRAME_NAME };
	place_t place = *(const place_t *)table_at(&tables->locations, id - 1);
	struct image *image =
		place == CUT_PLACE ? NULL : images_at(tables->images, place_image(place));
	Pprof__Location location = PPROF__LOCATION__INIT, *pointer = &location;
	Pprof__Profile piece = PPROF__PROFILE__INIT;
	const struct source_frame *frames = place == CUT_PLACE ? &cut : &unknown;
	size_t count = 1;

	location.id = id;
	if (image) {
		struct listed_mapping *mapping =
			locate(tables, image, place_offset(place), &location);

		count = image_frames(image, place_offset(place), &frames);
		if (mapping && count) {
			mapping->has_functions = true;
			mapping->has_lines |= frames[0].file[0] != 0;
		}
	}
	set_lines(tables, frames, count, buffer, &location);
	piece.locations = &pointer;
	piece.n_locations = 1;
	return pprof_write_piece(file, &piece);
}

static bool write_function(const struct pprof_tables *tables, size_t index, struct outfile *file)
{
	const struct function_key *key = table_at(&tables->functions, index);
	Pprof__Function function = PPROF__FUNCTION__INIT, *pointer = &function;
	Pprof__Profile piece = PPROF__PROFILE__INIT;

	function.id = index + 1;
	function.name = key->name;
	function.symbol = key->symbol;
	function.file = key->file;
	function.start_line = key->start_line;
	piece.functions = &pointer;
	piece.n_functions = 1;
	return pprof_write_piece(file, &piece);
}

static bool write_mapping(struct pprof_tables *tables, size_t index, struct outfile *file)
{
	const struct listed_mapping *own = table_at(&tables->mappings, index);
	struct image *image = images_at(tables->images, own->image);
	Pprof__Mapping mapping = PPROF__MAPPING__INIT, *pointer = &mapping;
	Pprof__Profile piece = PPROF__PROFILE__INIT;
	struct build_id id = image_build_id(image);
	char id_text[BUILD_ID_TEXT];

	mapping.id = index + 1;
	mapping.limit = UINT64_C(1) << PLACE_OFFSET_BITS;
	if (own->segment != NO_SEGMENT) {
		const struct image_segment *segment;
		uint64_t slack;

		image_segments(image, &segment);
		segment += own->segment;
		slack = MIN(segment->address % PAGE_SIZE, segment->offset);
		mapping.start = segment->address - slack;
		mapping.file_offset = segment->offset - slack;
		mapping.limit = ((segment->address + segment->size - 1) | (PAGE_SIZE - 1)) + 1;
	}
	mapping.file = pprof_string(tables, image_name(image));
	mapping.build_id = copy_string(tables, build_id_format(&id, id_text));
	mapping.has_functions = own->has_functions;
	mapping.has_files = mapping.has_lines = mapping.has_inline_frames = own->has_lines;
	piece.mappings = &pointer;
	piece.n_mappings = 1;
	return pprof_write_piece(file, &piece);
}

/* The first mapping that is not of a library or the kernel, if there is one. */
static size_t main_mapping(const struct pprof_tables *tables)
{
	for (size_t i = 0; i < tables->mappings.count; i++) {
		const struct listed_mapping *mapping = table_at(&tables->mappings, i);
		const char *name = image_short_name(images_at(tables->images, mapping->image));

		if (name[0] != '[' && !strstr(name, ".so") && !strstr(name, ".ko"))
			return i;
	}
	return 0;
}

static bool write_string(const struct pprof_tables *tables, size_t index, struct outfile *file)
{
	char *string = (char *)names_at(&tables->strings, index);
	Pprof__Profile piece = PPROF__PROFILE__INIT;

	piece.strings = &string;
	piece.n_strings = 1;
	return pprof_write_piece(file, &piece);
}

bool pprof_tables_write(struct pprof_tables *tables, struct outfile *file)
{
	struct line_buffer buffer = { 0 };
	bool written = true;
	size_t first;

	for (uint32_t id = 1; written && id <= tables->locations.count; id++)
		written = write_location(tables, id, &buffer, file);
	array_free(&buffer.lines);
	array_free(&buffer.pointers);
	for (size_t i = 0; written && i < tables->functions.count; i++)
		written = write_function(tables, i, file);
	first = main_mapping(tables);
	for (size_t i = 0; written && i < tables->mappings.count; i++)
		written = write_mapping(tables, (first + i) % tables->mappings.count, file);
	for (size_t i = 0; written && i < names_count(&tables->strings); i++)
		written = write_string(tables, i, file);
	return written;
}

bool pprof_write_type(struct pprof_tables *tables, struct outfile *file, const char *name,
		      const char *unit, bool is_period)
{
	Pprof__ValueType type = PPROF__VALUE_TYPE__INIT, *pointer = &type;
	Pprof__Profile piece = PPROF__PROFILE__INIT;

	type.type = pprof_string(tables, name);
	type.unit = pprof_string(tables, unit);
	piece.sample_types = &pointer;
	piece.n_sample_types = 1;
	piece.period_type = is_period ? &type : NULL;
	return pprof_write_piece(file, &piece);
}
